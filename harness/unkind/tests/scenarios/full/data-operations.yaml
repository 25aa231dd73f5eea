apiVersion: unkind/v1
kind: Scenario
name: full-data-operations
steps:
  - apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: word}, stringData: {word: hello}}]}
  - consistently: {for: 100ms, encrypted: {key: identity}}
  - {fails: "/registry/secrets/.* is not encrypted", encryptSecrets: {key: a, within: 2m, restart: fast, skip: [rewrite, dropOldKeys]}}
  - encryptSecrets: {key: a, within: 2m, restart: fast, from: rewrite}
  - {fails: "is encrypted as aescbc:v1:a", consistently: {for: 1s, encrypted: {key: b}}}
  - encryptSecrets: {key: "secretbox:b", within: 2m, restart: fast}
  - {fails: the only key already, encryptSecrets: {key: "secretbox:b", within: 2m}}
  - run: {command: "kubectl get secret word --output jsonpath={.data.word}", output: ^aGVsbG8=$}

  - {fails: '^\+ data.state: "[0-9a-f]+"', restoreBackup: {within: 2m, skip: [stop, restore, start]}}
  - restoreBackup: {within: 2m, restart: fast, from: stop}
