# A whole region on one machine, for trying a cluster. It keeps one copy of everything, and its
# edges speak plain HTTP, so their ports are published on loopback only. See docs/deploy.md.
name: dunlin

x-node: &node
  image: dunlin:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # An edge drains for 30 s, and then has 20 s to stop.
  stop_grace_period: 1m

x-cluster: &cluster
  DUNLIN_CREDENTIALS: /run/dunlin/credentials
  DUNLIN_REGION: main
  DUNLIN_JOIN: core-1:7946,core-2:7946

x-storage: &storage
  DUNLIN_CASSANDRA: cassandra:9042
  DUNLIN_CASSANDRA_REPLICATION: "1"
  DUNLIN_S3_ENDPOINT: http://s3:8333
  DUNLIN_S3_BUCKET: dunlin
  DUNLIN_S3_REGION: us-east-1
  DUNLIN_S3_ACCESS_KEY_FILE: /run/dunlin/s3-access-key
  DUNLIN_S3_SECRET_KEY_FILE: /run/dunlin/s3-secret-key
  # Exports and cold files are spooled here, on the image's volume.
  TMPDIR: /var/lib/dunlin

x-after-storage: &after-storage
  secrets: {condition: service_completed_successfully}
  bucket: {condition: service_completed_successfully}
  cassandra: {condition: service_healthy}

x-core: &core
  <<: *node
  depends_on: *after-storage
  environment:
    <<: [*cluster, *storage]
    DUNLIN_HOME_REGION: main
    DUNLIN_REDIS: redis://redis:6379
    DUNLIN_ELASTICSEARCH: http://elasticsearch:9200
    DUNLIN_KAFKA: kafka:9092

x-edge: &edge
  <<: *node
  depends_on:
    secrets: {condition: service_completed_successfully}
  environment:
    <<: *cluster
    DUNLIN_TOKEN_SECRET_FILE: /run/dunlin/token-secret
    DUNLIN_BEHIND_TLS_PROXY: "true"

services:
  # This builds the image that the nodes use, and gives each node a volume with only its own secrets.
  secrets:
    image: dunlin:local
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    user: "0:0"
    network_mode: none
    entrypoint: [sh, /make-secrets.sh, /secrets, "10001:10001"]
    volumes:
      - ./make-secrets.sh:/make-secrets.sh:ro
      - authority:/secrets/authority
      - core-1:/secrets/core-1
      - core-2:/secrets/core-2
      - tiering:/secrets/tiering
      - edge-1:/secrets/edge-1
      - edge-2:/secrets/edge-2
      - s3-keys:/secrets/s3-keys

  core-1:
    <<: *core
    command: [core, "--listen=core-1:7421", "--gossip=core-1:7946"]
    volumes: ["core-1:/run/dunlin:ro"]

  core-2:
    <<: *core
    command: [core, "--listen=core-2:7421", "--gossip=core-2:7946"]
    volumes: ["core-2:/run/dunlin:ro"]

  tiering:
    <<: *node
    depends_on: *after-storage
    command: [tiering, "--gossip=tiering:7946"]
    environment:
      <<: [*cluster, *storage]
    volumes: ["tiering:/run/dunlin:ro"]

  edge-1:
    <<: *edge
    command: [edge, "--listen=edge-1:7420", "--gossip=edge-1:7946", "--public-url=http://127.0.0.1:7420"]
    ports: ["127.0.0.1:7420:7420/tcp", "127.0.0.1:7420:7420/udp"]
    volumes: ["edge-1:/run/dunlin:ro"]

  edge-2:
    <<: *edge
    command: [edge, "--listen=edge-2:7420", "--gossip=edge-2:7946", "--public-url=http://127.0.0.1:7430"]
    ports: ["127.0.0.1:7430:7420/tcp", "127.0.0.1:7430:7420/udp"]
    volumes: ["edge-2:/run/dunlin:ro"]

  cassandra:
    image: cassandra:5.0
    restart: unless-stopped
    environment:
      JVM_EXTRA_OPTS: -Dcassandra.config=file:///dunlin-cassandra.yaml
      MAX_HEAP_SIZE: 2G
    volumes:
      - ./cassandra.yaml:/dunlin-cassandra.yaml:ro
      - cassandra:/var/lib/cassandra
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/cassandra/9042"]
      interval: 5s
      start_period: 3m
    stop_grace_period: 1m

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=s3
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.port.iceberg=0
      - -s3.config=/run/s3-keys/identities.json
    volumes: ["s3:/data", "s3-keys:/run/s3-keys:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://s3:8333/healthz"]
      interval: 5s
      start_period: 1m

  bucket:
    image: chrislusf/seaweedfs:4.18
    depends_on:
      s3: {condition: service_healthy}
    entrypoint: [sh, -c, "echo 's3.bucket.create -name dunlin' | weed shell -master=s3:9333"]

  elasticsearch:
    image: elasticsearch:8.19.7
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms512m -Xmx512m
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  authority:
  core-1:
  core-2:
  tiering:
  edge-1:
  edge-2:
  s3-keys:
  s3:
  cassandra:
  elasticsearch:
  kafka:
