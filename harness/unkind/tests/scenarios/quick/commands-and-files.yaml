apiVersion: unkind/v1
kind: Scenario
name: commands-and-files
services:
  - {name: sidecar, image: "unkind.local/toolbox:v1", command: [serve, "8080"], port: 8080}
steps:
  - run: {command: kubectl version, output: Server Version}
  - run: {command: exit 3, exitCode: 3}
  - {fails: "exited with 1, expected 0: before", run: {command: "echo before; false; echo after"}}
  - {fails: "does not match: hello", run: {command: echo hello, output: goodbye}}
  - {fails: did not end in 0.2 s, run: {command: sleep 30, timeout: 200ms}}
  - run: {command: "head -c 300000000 /dev/zero | tr '\\0' x; echo; echo end", output: ^end$}
  - exec: {node: control-plane, command: kubectl get nodes -o name, into: NODES}
  - run: {command: test "$NODES" = node/unkind-control-plane}
  - {fails: "node control-plane: the command exited with 2", exec: {node: all, command: exit 2}}
  - {fails: aborted after 0.5 s, abortAfter: 500ms, exec: {node: all, command: sleep 12345}}
  - exec: {node: all, command: pgrep -f 'sleep 12345', exitCode: 1}
  - {fails: not true within 0.5 s, eventually: {within: 500ms, exec: {node: all, command: "false"}}}

  - {fails: "exited with 1.*NotFound", run: {command: kubectl get secret missing | base64 -d}}
  - {fails: does not match, run: {command: kubectl get namespaces -o name, output: ^$}}
  - run: {command: kubectl get secrets, output: ^$}
  - exec: {node: all, command: 'test "$(yes | head -n 1)" = y'}
  - {fails: exited with 1, exec: {node: all, command: "! yes | grep -q y\ntrue"}}
  - {fails: exited with 1, exec: {node: all, command: false | cat}}
  - exec: {node: all, command: no-such-command, exitCode: 127}

  - run: {command: "setsid timeout 600 sleep 600 & echo $!", into: CHILD}
  - run: {command: 'test ! -e "/proc/$CHILD/fd/1"'}
  - name: background processes hold the output pipe, and are killed at exit
    exec:
      node: all
      timeout: 60s
      command: |
        trap '' TERM
        timeout 600 sleep 12346 &
        env -i setsid -f sleep 12346
        systemd-run --quiet --unit survivor sleep 12347
        until [[ $(pgrep -c -x -f 'sleep 12346') = 2 ]]; do :; done
  - exec: {node: all, command: "! pgrep -f 'sleep 12346'; systemctl stop survivor"}
  - {fails: did not end, exec: {node: all, command: env -i setsid -f sleep 12348; sleep 12348, timeout: 2s}}
  - exec: {node: all, command: pgrep -f 'sleep 12348', exitCode: 1}
  - name: a step does not kill the processes of a parallel step
    parallel:
      steps:
        - exec: {node: all, command: "sleep 600 & touch /run/started; until [[ -e /run/ended ]]; do sleep 0.05; done; kill $!"}
        - group:
            steps:
              - eventually: {within: 30s, exec: {node: all, command: sleep 600 & test -e /run/started}}
              - exec: {node: all, command: touch /run/ended}

  - parallel:
      steps:
        - eventually: {within: 10s, run: {command: test -e "$SCRATCH/flag"}}
        - run: {command: touch "$SCRATCH/flag"}
  - fails: exited with 4
    parallel: {steps: [{run: {command: sleep 30}}, {run: {command: exit 4}}]}
  - group: {within: 5s, steps: [{run: {command: "true"}}]}
  - fails: not done within 0.5 s
    group: {within: 500ms, steps: [{run: {command: sleep 30}}]}
  - fails: should have failed
    group: {steps: [{fails: anything, run: {command: "true"}}]}
  - fails: but not as `fails` says
    group: {steps: [{fails: two, run: {command: "echo one; false"}}]}
  - {fails: "not true within 0.2 s, nor after 0.6 s", eventually: {within: 200ms, giveUp: 600ms, run: {command: "false"}}}

  - writeFile: {node: all, path: /etc/a b/one, content: "first\n", mode: 0600}
  - writeFile: {node: all, path: /etc/a b/one, content: "${NODE_CONTROL_PLANE}", append: true}
  - copyFile: {node: all, from: /etc/a b/one, to: /var/two}
  - moveFile: {node: all, from: /var/two, to: /etc/three}
  - readFile: {node: control-plane, path: /etc/three, into: TEXT}
  - exec: {node: all, command: 'test "$TEXT" = "$(printf "first\nunkind-control-plane")"; stat -c %a /etc/three', output: ^600$}
  - run: {command: head -c 3000000 /dev/urandom | tee "$SCRATCH/big" | sha256sum | cut -c 1-64, into: SUM}
  - writeFile: {node: all, path: /var/big, file: "${SCRATCH}/big"}
  - exec: {node: all, command: sha256sum /var/big, output: "${SUM}"}
  - removeFile: {node: all, path: /etc/a b}
  - {fails: No such file, readFile: {node: control-plane, path: /etc/a b/one, into: TEXT}}
  - {fails: No such file, removeFile: {node: all, path: /var/two}}
  - {fails: No such file, copyFile: {node: all, from: /var/two, to: /var/four}}
  - {fails: No such file, moveFile: {node: all, from: /var/two, to: /var/four}}
  - {fails: mounted from outside, removeFile: {node: all, path: /lib/modules}}
  - {fails: /etc is a directory, writeFile: {node: all, path: /etc, content: x}}

  - exec: {node: all, command: curl -fsS http://sidecar:8080/}
  - fails: "broken exited before it listened: no luck"
    service: {name: broken, image: "unkind.local/toolbox:v1", command: [sh, -c, echo no luck], port: 80}
  - exec: {node: all, command: ctr -n k8s.io images rm unkind.local/toolbox:v1}
  - {fails: ErrImageNeverPull, ready: {within: 12s}}
  - loadImage: {image: "unkind.local/toolbox:v1"}
  - ready: {within: 60s}
  - stop: {component: containerd}
  - {fails: loading unkind.local/toolbox, loadImage: {image: "unkind.local/toolbox:v1"}}
