apiVersion: unkind/v1
kind: Scenario
name: clients
# The store is a file in the client's own container, which `exec` reaches through /proc.
steps:
  - monitor:
      name: healthy
      clientWrites: &client
        image: unkind.local/toolbox:v1
        write: [sh, -c, 'test ! -e /hang || sleep 600; test ! -e /refuse || { echo refused >&2; exit 7; }; echo ${SEQUENCE} >>/store']
        read: [cat, /store]
        timeout: 2s
  - stop: {component: kube-apiserver, mode: fast}
  - name: it samples while the API is down
    exec:
      node: control-plane
      command: 'cd "/proc/$(pgrep --newest --full "^/.unkind-pause")/root"; count=$(wc -l <store); until (($(wc -l <store) > count + 5)); do sleep 0.1; done'
      timeout: 30s
  - start: {component: kube-apiserver}
  - ready: {within: 2m}
  - verify: {}

  - monitor: {name: lost, clientWrites: *client}
  - exec: {node: control-plane, command: 'sed -i 1d "/proc/$(pgrep --newest --full "^/.unkind-pause")/root/store"'}
  - {fails: "1 of \\d+ acknowledged writes are lost", verify: {}}

  - monitor: {name: refused, clientWrites: *client}
  - exec: {node: control-plane, command: 'touch "/proc/$(pgrep --newest --full "^/.unkind-pause")/root/refuse"'}
  - {fails: "unavailable for .* exit 7: refused", verify: {}}

  - monitor: {name: hung, clientWrites: *client}
  - exec: {node: control-plane, command: 'touch "/proc/$(pgrep --newest --full "^/.unkind-pause")/root/hang"'}
  - {fails: "unavailable for .* no result within 2 s", verify: {}}

  - monitor: {name: present, always: {command: kubectl get namespace default}}
  - monitor: {name: absent, never: {command: kubectl get configmaps -o name, output: intruder}}
  - verify: {}
  - monitor: {name: always, always: {command: 'test ! -e "$SCRATCH/flag"'}}
  - monitor: {name: never, never: {command: 'test -e "$SCRATCH/flag"'}}
  - run: {command: 'touch "$SCRATCH/flag"'}
  - {fails: the command exited with 1, verify: {monitor: always}}
  - {fails: the command is true, verify: {monitor: never}}

  - run:
      command: |
        kubectl create secret generic key --from-literal key=saved-$((6 * 7))-secret
        mkdir "$SCRATCH/notes"
        echo key saved-$((6 * 7))-secret >"$SCRATCH/notes/a.txt"
  - save: {path: "${SCRATCH}/notes"}
  - save: {node: control-plane, path: /etc/hostname}
