# An operator that copies the ConfigMap `wish` to `result`. It never opens its watch again, and its pod stays Ready.
apiVersion: v1
kind: ConfigMap
metadata: {name: wish}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: result}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: operator
          image: unkind.local/toolbox:v1
          command:
            - bash
            - -c
            - |
              kubectl get configmap wish --watch --output 'jsonpath={.data}{"\n"}' | while read -r data; do
                [[ -z $data ]] || kubectl patch configmap result --patch "{\"data\": $data}"
              done
              echo error: the watch has ended
              sleep infinity
