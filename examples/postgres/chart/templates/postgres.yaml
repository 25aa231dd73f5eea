apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: postgres
          image: {{ .Values.image }}
          command: [sh, -ec, '[ -f $PGDATA/PG_VERSION ] || initdb --no-sync; exec postgres -h "*" -k /data']
          env: [{name: PGDATA, value: /data/db}, {name: PGHOST, value: localhost}]
          resources: {requests: {cpu: 100m}}
          readinessProbe: {exec: {command: [pg_isready]}, periodSeconds: 2}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Values.storage }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
