# helm install ams deploy/helm/dunlin -f pop.yaml --set image=YOUR-IMAGE
region: eu
join: [gossip.eu.example.com:7946]

edge:
  replicas: 2
  domain: chat.example.com
  tlsSecret: dunlin-tls
  settings:
    allow-origin: [https://app.example.com]
  secrets:
    token-secret: dunlin-tokens
    previous-token-secret: dunlin-tokens
