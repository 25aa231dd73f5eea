#!/usr/bin/env bash
# Kubernetes' manual CA rotation on one node, with the proofs of `rotateCa`. The baseline sources this.
# shellcheck disable=SC2016 # the node's shell expands these

on_node() { on control-plane "cd /etc/kubernetes; $1"; }

# restart NAME...: as an operator does it, by asking the process to end and giving it the usual 30 s.
restart() {
  on_node 'for name in '"$*"'; do
    (pid=$(pgrep -x "${name:0:15}"); kill "$pid"; timeout 30 tail --pid "$pid" -s 0.1 -f /dev/null || kill -KILL "$pid") &
  done; wait'
}

embed_trust() {
  on_node 'for file in *.conf; do
    sed -i "s|certificate-authority-data: .*|certificate-authority-data: $(base64 -w 0 pki/ca.crt)|" "$file"
  done'
  local server
  server=$(kubectl config view --output 'jsonpath={.clusters[0].cluster.server}')
  on_node 'cat admin.conf' | sed "s|server: .*|server: $server|" >"$KUBECONFIG"
}

# sign_with NAME: editing the manifest restarts the controller-manager.
sign_with() {
  on_node "sed -E 's|(--cluster-signing-[a-z]+-file=.*/)[a-z-]+|\\1$1|' manifests/kube-controller-manager.yaml >edited
    mv edited manifests/kube-controller-manager.yaml"
}

restart_the_rest() {
  restart "$@"
  on_node 'systemctl restart kubelet'
  retry control_plane_is_up
  retry write_is_read_back
  retry nodes_are_ready
}

is_published() {
  local namespace
  for namespace in default kube-system kube-public kube-node-lease; do
    [[ $(kubectl --namespace "$namespace" get configmap kube-root-ca.crt --output 'jsonpath={.data.ca\.crt}') == "$1" ]] || return
  done
}

restart_pods() {
  retry is_published "$(on_node 'cat pki/ca.crt')"
  kubectl --namespace kube-system rollout restart deployment,daemonset >/dev/null
  retry workloads_are_rolled_out
}

rotate_ca() {
  on_node 'cp admin.conf old-admin; cp pki/ca.crt pki/old-ca.crt; mkdir new
    kubeadm init phase certs ca --cert-dir /etc/kubernetes/new --kubernetes-version "$(</kind/version)" >/dev/null
    cp new/ca.crt pki/new-ca.crt; cp new/ca.key pki/new-ca.key; cat pki/old-ca.crt pki/new-ca.crt >pki/ca.crt'
  embed_trust
  sign_with new-ca
  restart_the_rest kube-apiserver kube-scheduler
  restart_pods

  on_node 'cat pki/new-ca.crt pki/old-ca.crt >pki/ca.crt; cp pki/new-ca.key pki/ca.key
    for name in apiserver apiserver-kubelet-client {admin,super-admin,controller-manager,scheduler}.conf; do
      kubeadm certs renew "$name" --config /kind/kubeadm.conf >/dev/null 2>&1
    done
    kubeadm kubeconfig user --config /kind/kubeadm.conf --org system:nodes --client-name "system:node:$HOSTNAME" >kubelet.conf 2>/dev/null
    rm /var/lib/kubelet/pki/kubelet-client-*'
  embed_trust
  restart_the_rest kube-apiserver kube-controller-manager kube-scheduler

  on_node 'cp pki/new-ca.crt pki/ca.crt'
  embed_trust
  sign_with ca
  restart_the_rest kube-apiserver kube-scheduler
  kubectl --namespace kube-public get configmap cluster-info --output yaml |
    sed "s|certificate-authority-data: .*|certificate-authority-data: $(on_node 'base64 -w 0 pki/ca.crt')|" | kubectl replace --filename - >/dev/null
  kubectl --namespace kube-system patch configmap extension-apiserver-authentication \
    --patch "$(on_node 'jq -Rs "{data: {\"client-ca-file\": .}}" pki/ca.crt')" >/dev/null
  restart_pods

  on_node '! kubectl --kubeconfig old-admin --insecure-skip-tls-verify get nodes 2>/dev/null'
  retry kubectl --namespace kube-system exec daemonset/kube-proxy -- kube-proxy --version
  retry kubectl --namespace kube-system logs daemonset/kube-proxy --tail 1
}
