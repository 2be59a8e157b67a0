# One of everything, for development. The default secrets are public, and every port is bound to
# localhost. See docs/containers.md.
name: cashout

x-cashout: &cashout
  build: .
  environment:
    CASHOUT_KAFKA_BOOTSTRAP: kafka:19092
    CASHOUT_DATABASE_URL: postgresql://cashout:${POSTGRES_PASSWORD:-cashout}@postgres:5432/cashout
    CASHOUT_OFFER_KEYS: ${CASHOUT_OFFER_KEYS:-a-public-key-for-development-only}
    CASHOUT_JWT_KEY: ${CASHOUT_JWT_KEY:-a-public-jwt-key-for-development-only}
    CASHOUT_TOPIC_PARTITIONS: "4"
    CASHOUT_TOPIC_REPLICATION: "1"
    # Taken from your shell when they are set there.
    CASHOUT_WEBHOOK_URL:
    CASHOUT_WEBHOOK_SECRET:
  read_only: true
  cap_drop: [ALL]

x-service: &service
  <<: *cashout
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    # A string, since Podman 4.3 splits a list's items at their spaces.
    test: >-
      python -c 'import urllib.request as r;
      r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8080/readyz")'
    interval: 5s
    timeout: 5s
    start_period: 30s

services:
  kafka:
    image: apache/kafka:4.2.2
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers connect to kafka:19092, and programs on the host to 127.0.0.1:9092.
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: "1000"
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - kafka:/var/lib/kafka/data
      # The image declares these two. Without names, each `down` would leave a pair behind.
      - kafka-config:/mnt/shared/config
      - kafka-secrets:/etc/kafka/secrets
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:18
    restart: unless-stopped
    stop_grace_period: 30s
    command:
      - postgres
      - --fsync=on
      - --max_connections=200
      - --max_locks_per_transaction=256
      - --shared_buffers=1GB
      - --max_wal_size=4GB
    # Parallel queries share memory in /dev/shm, and can fail in the default 64 MB.
    shm_size: 256mb
    environment:
      POSTGRES_USER: cashout
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-cashout}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: the image's first, temporary server listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cashout]
      interval: 2s
      timeout: 5s
      start_period: 30s

  migrate:
    <<: *cashout
    command: [migrate]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  gateway:
    <<: *service
    command: [serve, gateway, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]

  quote:
    <<: *service
    command: [serve, quote, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8081:8080"]

  commit:
    <<: *service
    command: [serve, commit, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8082:8080"]

  notifier:
    <<: *service
    command: [serve, notifier, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8083:8080"]

volumes:
  kafka:
  kafka-config:
  kafka-secrets:
  postgres:
