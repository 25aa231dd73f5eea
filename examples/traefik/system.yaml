apiVersion: unkind/v1
kind: System
name: traefik
install: {path: deploy}
budgets: {default: 3m}
monitors:
  - service: {name: traefik, path: /index.html, longestOutage: 3m}
# A new route works only if Traefik still follows the API.
probe:
  - apply:
      objects:
        - apiVersion: networking.k8s.io/v1
          kind: Ingress
          metadata: {name: "${ROUND}"}
          spec:
            rules:
              - http: {paths: [{path: "/${ROUND}", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}]}
  - capture: {into: TRAEFIK, object: {kind: Service, name: traefik, cel: object.spec.clusterIP}}
  - name: a new route is served
    eventually:
      within: 90s
      exec: {node: control-plane, command: 'curl -fsS --max-time 2 "http://$TRAEFIK/$ROUND"', output: hello}
