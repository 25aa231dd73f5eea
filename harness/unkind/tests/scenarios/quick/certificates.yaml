apiVersion: unkind/v1
kind: Scenario
name: certificates
steps:
  - consistently: {for: 100ms, request: {username: kubernetes-admin}}
  - consistently: {for: 100ms, request: {path: /api/v1/nodes, credential: anonymous, status: 403}}
  - consistently: {for: 100ms, request: {path: /version, node: control-plane, matches: {major: "1"}, output: gitVersion}}
  - {fails: "got 404, expected success", consistently: {for: 1s, request: {path: /api/v1/nodes/none}}}
  - {fails: "got 401", consistently: {for: 1s, request: {token: nonsense}}}

  - makeCertificate: {path: /etc/alice, commonName: alice, groups: [one, two]}
  - consistently: {for: 100ms, request: {certificate: /etc/alice, username: alice, groups: [two, one]}}
  - {fails: '\+ status.userInfo.username: "alice"', consistently: {for: 1s, request: {certificate: /etc/alice, username: bob}}}
  - makeKubeconfig: {path: /etc/alice.conf, certificate: /etc/alice}
  - exec: {node: all, command: kubectl --kubeconfig /etc/alice.conf auth whoami, output: alice}
  - {fails: needs a `certificate`, makeKubeconfig: {path: /etc/none.conf, server: "https://x"}}
  - makeCertificate: {path: /etc/alice.conf, expiredFor: 1h}
  - consistently: {for: 100ms, request: {kubeconfig: /etc/alice.conf, status: 401}}
  - makeCertificate: {path: /etc/alice, validAfter: 1h}
  - consistently: {for: 100ms, request: {certificate: /etc/alice, status: 401}}
  - {fails: No such file, makeCertificate: {path: /etc/nobody}}

  - makeCa: {path: /etc/other-ca}
  - {fails: Not a directory|File exists, makeCa: {path: /etc/passwd/ca}}
  - makeCertificate: {path: /etc/alice, ca: /etc/other-ca}
  - consistently: {for: 100ms, request: {certificate: /etc/alice, status: 401}}
  - makeBundle: {path: /etc/kubernetes/pki/ca.crt, of: [/etc/kubernetes/pki/ca.crt, /etc/other-ca.crt]}
  - eventually: {within: 70s, request: {certificate: /etc/alice, username: alice}}
  - {fails: holds no certificate, makeBundle: {path: /etc/bundle, of: [/etc/passwd]}}
  - makeSigningKey: {path: /etc/signer}
  - exec: {node: all, command: openssl pkey -in /etc/signer.key -pubout | diff - /etc/signer.pub}
  - {fails: Not a directory|File exists, makeSigningKey: {path: /etc/passwd/signer}}

  - exec: {node: control-plane, command: openssl req -new -key /etc/signer.key -subj /CN=carol | base64 -w 0, into: REQUEST}
  - apply:
      objects:
        - apiVersion: certificates.k8s.io/v1
          kind: CertificateSigningRequest
          metadata: {name: carol}
          spec: {request: "${REQUEST}", signerName: kubernetes.io/kube-apiserver-client, usages: [client auth]}
  - {fails: aborted after, abortAfter: 500ms, approveCsr: {requester: somebody-else}}
  - approveCsr: {name: carol}
  - eventually: {within: 10s, object: {kind: CertificateSigningRequest, name: carol, matches: {status: {conditions: [{type: Approved}]}}}}

  - apiClient: {}
  - consistently: {for: 100ms, logs: {pod: api-client-*, pattern: unknown authority, absent: true}}
  - {fails: "logged: ok", consistently: {for: 1s, logs: {pod: api-client-*, pattern: ^ok$, absent: true}}}
  - {fails: has no logs, consistently: {for: 1s, logs: {pod: typo-*, pattern: x, absent: true}}}
  - {fails: not found, apiClient: {namespace: none}}
  - name: the harness follows the cluster to another CA, and a pod that loaded its CA once does not
    group:
      steps:
        - makeCertificate: {path: /etc/kubernetes/admin.conf, ca: /etc/other-ca}
        - makeKubeconfig: {path: /etc/kubernetes/admin.conf, trust: /etc/other-ca.crt}
        - makeCertificate: {path: /etc/kubernetes/pki/apiserver, ca: /etc/other-ca}
        - eventually: {within: 70s, logs: {pod: api-client-*, pattern: certificate signed by unknown authority}}
        - eventually: {within: 10s, request: {path: /api/v1/nodes}}
        - run: {command: kubectl get nodes}
