apiVersion: unkind/v1
kind: Scenario
name: encryption-status
tags: [core]
description: |
  The status of encryption goes blank during each apiserver rollout.
  kubeadm has no encryption operator, so the reporter is modelled: a loop on the node that watches real stages.
reproduces:
  report: https://bugzilla.redhat.com/show_bug.cgi?id=1982398
  failsAt: the status is never blank
  symptom: blank in [0-9]+ reports
  fix: Keep the last status while the apiservers have not converged.
steps:
  - {only: faulty, capture: {into: WHILE_ROLLING, value: blank}}
  - {only: fixed, capture: {into: WHILE_ROLLING, value: keep}}
  - parallel:
      steps:
        - name: the reporter
          exec:
            node: control-plane
            command: |
              cd /etc/kubernetes/pki
              ask() { curl -fsk --noproxy '*' --max-time 2 "$@"; }
              formats() {
                ask --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key https://localhost:2379/v3/kv/range \
                  --data "{\"key\": \"$(printf /registry/secrets/ | base64)\", \"range_end\": \"$(printf /registry/secrets0 | base64)\"}" |
                  jq -r '[.kvs[].value | if startswith("azhzOmVu") then "aescbc" else "identity" end] | unique | join(",")' # k8s:en
              }
              goal=Encryption status=EncryptionDisabled
              until [[ -e /run/finished ]]; do
                pod=$(grep -som 1 'pod[0-9a-f]\{32\}' "/proc/$(pgrep -nx kube-apiserver)/cgroup") || pod=-
                if ! ask https://localhost:6443/readyz >/dev/null; then
                  [[ $WHILE_ROLLING == keep ]] || status=
                elif [[ -f encryption.json ]]; then
                  providers=$(jq -r '[.resources[0].providers[] | keys[0]] | join(",")' encryption.json)
                  [[ $providers == aescbc || ! -e /run/encrypted ]] || goal=Decryption
                  [[ $providers == "$(formats)" ]] && status=${goal}Completed || status=${goal}InProgress
                fi
                echo "$pod $status" >>/run/reports
                sleep 0.3
              done
        - group:
            steps:
              - eventually: {within: 30s, exec: {node: control-plane, command: cat /run/reports, output: EncryptionDisabled}}
              # After so many restarts, an informer can back off for two minutes.
              - encryptSecrets: {key: first, within: 3m, restart: fast}
              - eventually: {within: 30s, exec: {node: control-plane, command: tail -n 1 /run/reports, output: EncryptionCompleted}}
              - writeFile: {node: control-plane, path: /run/encrypted, content: ""}
              - encryptSecrets: {key: identity, within: 3m, restart: fast}
              - eventually: {within: 30s, exec: {node: control-plane, command: tail -n 1 /run/reports, output: DecryptionCompleted}}
              - writeFile: {node: control-plane, path: /run/finished, content: ""}
  - name: there are three rollouts each way
    exec: {node: control-plane, command: "grep -oE '^pod\\w+' /run/reports | sort -u | wc -l", output: ^7$}
  - name: the status is never blank
    exec:
      node: control-plane
      command: if count=$(grep -c ' $' /run/reports); then echo "it was blank in $count reports"; false; fi
