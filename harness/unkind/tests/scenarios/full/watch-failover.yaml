apiVersion: unkind/v1
kind: Scenario
name: full-watch-failover
description: Each monitor observes a brief change, whichever apiserver its watch was connected to.
cluster: ha
steps:
  - apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: flag}, data: {state: good}}]}
  - monitor: {name: first, always: &invariant {kind: ConfigMap, name: flag, matches: {data: {state: good}}}}
  - monitor: {name: second, always: *invariant}
  - monitor: {name: third, always: *invariant}
  - monitor: {name: unaffected, never: {kind: ConfigMap, name: other}}
  - pause: {component: kube-apiserver, node: &paused [control-plane, control-plane2]}
  - eventually:
      within: 30s
      request: {node: control-plane3, method: PATCH, path: &path /api/v1/namespaces/default/configmaps/flag, body: {data: {state: bad}}}
  - eventually: {within: 30s, request: {node: control-plane3, method: PATCH, path: *path, body: {data: {state: good}}}}
  - name: the watches time out
    consistently: {for: 10s, request: {node: control-plane3, path: *path}}
  - resume: {component: kube-apiserver, node: *paused}
  - eventually: {within: 120s, request: {node: control-planes, path: /readyz}}
  - {fails: 'data.state: "bad"', verify: {monitor: first}}
  - {fails: 'data.state: "bad"', verify: {monitor: second}}
  - {fails: 'data.state: "bad"', verify: {monitor: third}}
  - verify: {monitor: unaffected}
