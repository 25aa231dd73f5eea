image: unkind.local/postgres:v1
storage: 1Gi
