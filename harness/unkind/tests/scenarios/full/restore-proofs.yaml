apiVersion: unkind/v1
kind: Scenario
name: full-restore-proofs
description: Breaks each proof about a restore's watcher, the last one first.
steps:
  - restoreBackup: {within: 3m, restart: fast, skip: verify}
  - ready: {within: 3m}
  - eventually:
      within: 60s
      run: {command: "kubectl -n unkind-system logs deployment/backup-watcher | grep ^view: | tail -n 1", output: backed up}
  - name: the watcher hangs
    run: {command: kubectl -n unkind-system exec deployment/backup-watcher -- bash -c 'kill -STOP -1'}
  - {fails: backup-watcher.* has logged no line, restoreBackup: {within: 5s, phases: verify}}
  - {fails: backup-watcher.* has logged no line, restoreBackup: {within: 5s, phases: backUp}}
  - patch: {kind: ConfigMap, namespace: unkind-system, name: backup-marker, merge: {data: {state: backed up}}}
  - name: the watcher's last view is not the backup's
    run: {command: "kubectl -n unkind-system exec deployment/backup-watcher -- bash -c 'echo view: stale >/proc/1/fd/1'"}
  - {fails: "does not match: view: stale", restoreBackup: {within: 5s, phases: verify}}
