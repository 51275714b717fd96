# helm install eu deploy/helm/dunlin -f region.yaml --set image=YOUR-IMAGE
region: eu
homeRegion: eu

storage:
  settings:
    cassandra: [cassandra.storage.svc:9042]
    s3-endpoint: https://s3.example.com
    s3-bucket: dunlin-eu
    s3-region: us-east-1
  secrets:
    s3-access-key: dunlin-storage
    s3-secret-key: dunlin-storage

core:
  replicas: 3
  secrets:
    redis: dunlin-storage

tiering:
  replicas: 1

edge:
  replicas: 2
  domain: chat.example.com
  tlsSecret: dunlin-tls
  secrets:
    token-secret: dunlin-tokens
    previous-token-secret: dunlin-tokens
