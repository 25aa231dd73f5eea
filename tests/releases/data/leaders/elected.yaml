apiVersion: unkind/v1
kind: System
install: {path: scheduler.yaml}
probe:
  - apply:
      objects:
        - apiVersion: v1
          kind: Pod
          metadata: {name: "${ROUND}"}
          spec:
            schedulerName: elector
            containers: [{name: idle, image: "unkind.local/toolbox:v1", command: [sleep, infinity]}]
  - eventually: {within: 90s, object: {kind: Pod, name: "${ROUND}", matches: {status: {phase: Running}}}}
