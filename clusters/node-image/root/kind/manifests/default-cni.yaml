# kind fills in the subnet when it finds this phrase: would you kindly template this file
# It skips this file under disableDefaultCNI, and the node agent then leaves networking alone.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
data:
  subnets: "{{ .PodSubnet }}"
