apiVersion: unkind/v1
kind: Scenario
name: node-upgrade-csr
tags: [core]
cluster: three
kubernetes: "1.34"
description: |
  After a drain and a kubelet upgrade, the approver waits for a node's client request until it times out.
  The node asks for both certificates under its own name. The approver, modelled here, books both as serving ones.
reproduces:
  report: https://bugzilla.redhat.com/show_bug.cgi?id=1596818
  failsAt: both requests are approved
  symptom: no client request
  fix: Sort requests by their usages.
steps:
  - name: the worker runs the previous kubelet
    group:
      steps:
        - installVersion: {kubernetes: "1.33", node: worker, programs: [kubelet], images: false}
        - restart: {node: worker, component: kubelet}
        - eventually: {within: 60s, object: {kind: Node, name: "${NODE_WORKER}", cel: "object.status.nodeInfo.kubeletVersion.startsWith('v1.33')"}}
  - drain: {node: worker, within: 90s}
  # The request from the node's join would pass for its client request.
  - delete: {kind: CertificateSigningRequest, selector: ""}
  - stop: {node: worker, component: kubelet}
  - installVersion: {kubernetes: "1.34", node: worker, programs: [kubelet], images: false}
  - name: its old credential becomes its bootstrap one
    exec:
      node: worker
      command: |
        kubectl --kubeconfig /etc/kubernetes/kubelet.conf config view --flatten >/etc/kubernetes/bootstrap-kubelet.conf
        rm /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki/kubelet-*
        echo 'serverTLSBootstrap: true' >>/var/lib/kubelet/config.yaml
  - start: {node: worker, component: kubelet}
  - eventually: {within: 60s, object: {kind: CertificateSigningRequest, of: any, matches: {spec: {usages: [server auth]}}}}
  - {only: faulty, capture: {into: SORT_BY, value: requester}}
  - {only: fixed, capture: {into: SORT_BY, value: usage}}
  - name: both requests are approved
    eventually:
      within: 15s
      run:
        command: |
          requests=$(kubectl get csr --output 'jsonpath={range .items[*]}{.metadata.name} {.spec.username} {.spec.usages}{"\n"}{end}')
          while read -r name requester usages; do
            kubectl certificate approve "$name" >/dev/null
            case $SORT_BY in
              requester) [[ $requester == *"$NODE_WORKER" ]] && server=$name || client=$name ;;
              usage) [[ $usages == *'server auth'* ]] && server=$name || client=$name ;;
            esac
          done <<<"$requests"
          echo "${client:?no client request} ${server:?no serving request}"
  - uncordon: {node: worker}
  - ready: {within: 2m}
  - consistently: {for: 100ms, object: {kind: Node, cel: "object.status.nodeInfo.kubeletVersion.startsWith('v1.34')"}}
