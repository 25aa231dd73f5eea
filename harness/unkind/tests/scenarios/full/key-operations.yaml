apiVersion: unkind/v1
kind: Scenario
name: full-key-operations
steps:
  - {fails: "apiserver.crt was not renewed", renewCertificates: {within: 2m, skip: [renew, restart]}}
  - {fails: "etcd started before", renewCertificates: {within: 2m, replace: [{name: restart, run: {command: "true"}}]}}
  - renewCertificates: {within: 2m, restart: fast, from: restart}
  - {fails: does not present, consistently: {for: 1s, component: {name: etcd, presents: /etc/kubernetes/pki/apiserver.crt}}}

  - monitor: {writes: {}}
  - {fails: "SSL certificate problem", rotateEtcdCa: {within: 2m, phases: verify}}
  - {fails: "the `exec` condition is true", rotateEtcdCa: {within: 2m, restart: fast, from: trustBoth, skip: trustNew}}
  - rotateEtcdCa: {within: 2m, restart: fast, from: trustNew}
  - verify: {}

  - {fails: "old pods were not replaced: DaemonSet", rotateSigningKey: {within: 2m, phases: verify}}
  - {fails: "got 201", rotateSigningKey: {within: 2m, restart: fast, from: trustBoth, skip: trustNew}}
  - rotateSigningKey: {within: 2m, restart: fast, from: trustNew}
