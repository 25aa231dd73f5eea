apiVersion: v2
name: postgres
version: 0.1.0
