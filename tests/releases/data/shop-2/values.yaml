size: small
labels: {}
migration: "true"
test: "true"
