resources: [traefik.yaml, web.yaml]
