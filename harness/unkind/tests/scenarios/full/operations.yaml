apiVersion: unkind/v1
kind: Steps
steps:
  - include: {file: ../quick/data/web-is-up.yaml}
  - monitor: {writes: {}}
  - rotateCa: {within: 4m, restart: fast}
  - rotateEtcdCa: {within: 4m, restart: fast}
  - renewCertificates: {within: 4m, restart: fast}
  - rotateSigningKey: {within: 4m, restart: fast}
  - encryptSecrets: {key: a, within: 4m, restart: fast}
  - verify: {}
  - restoreBackup: {within: 4m, restart: fast}
