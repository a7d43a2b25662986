# A stack to try commitaudit on. See docs/guides/compose.md.
#   Grafana http://localhost:3000    The findings' page http://localhost:4380
name: commitaudit

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local

x-ours: &ours
  build: .
  read_only: true
  tmpfs: [/tmp]
  security_opt: ["no-new-privileges:true"]

services:
  # Runs first and ends. It makes the passwords once, and gives each server a volume with its own files.
  setup:
    <<: *ours
    # New volumes belong to root.
    user: "0:0"
    network_mode: none
    entrypoint: [sh, /compose/setup.sh]
    command: [/for/clickhouse, /for/collector, /for/grafana]
    environment:
      STORE_HOST: clickhouse
      STORE_PORT: "9000"
      GRAFANA_FOLDER: /etc/grafana/commitaudit/dashboards
    volumes:
      - ./deploy/compose:/compose:ro,z
      - clickhouse-users:/for/clickhouse
      - collector-config:/for/collector
      - grafana-files:/for/grafana
    healthcheck:
      disable: true

  kafka:
    <<: *lasting
    image: apache/kafka:4.3.1
    environment:
      CLUSTER_ID: Y29tbWl0YXVkaXQtZGVtbw
      KAFKA_HEAP_OPTS: -Xms256m -Xmx512m
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_CHECK_INTERVAL_MS: "30000"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka-data:/var/lib/kafka/data
    healthcheck:
      # Kafka's own tools would start a JVM for each check.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 2m

  clickhouse:
    <<: *lasting
    image: clickhouse/clickhouse-server:26.7.3.19
    # The image's own entry point, with a password in its environment.
    entrypoint: [sh, -ac, '. /etc/clickhouse-server/users.d/passwords.env && exec "$$0"', /entrypoint.sh]
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
    ulimits:
      nofile: 262144
    volumes:
      - clickhouse-data:/var/lib/clickhouse
      - clickhouse-users:/etc/clickhouse-server/users.d:ro,nocopy
    healthcheck:
      test: [CMD, clickhouse-client, --host=127.0.0.1, --port=9000, --query=SELECT 1]
      interval: 5s
      start_period: 2m
    depends_on:
      setup: {condition: service_completed_successfully}

  collector:
    <<: [*lasting, *ours]
    command:
      - serve
      - --otlp-grpc=0.0.0.0:4317
      - --otlp-http=0.0.0.0:4318
      - --http=0.0.0.0:4380
      # Open to this stack and, through the ports below, to loopback. Set tokens before you publish them wider.
      - --open=ingest,read
      - --allow-host=collector
      - --brokers=kafka:19092
      - --grace=10s
      - --keep-evidence=7d
    environment:
      # Holds the DSN, so that `docker compose exec collector commitaudit findings` finds the store too.
      COMMITAUDIT_CONFIG: /etc/commitaudit/config.yaml
    cap_drop: [ALL]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4380:4380
    volumes:
      - collector-config:/etc/commitaudit:ro,nocopy
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:4380/readyz"]
      interval: 5s
      start_period: 2m
    depends_on:
      setup: {condition: service_completed_successfully}
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  grafana:
    <<: *lasting
    image: grafana/grafana:12.4.12
    entrypoint: [sh, -ac, '. /etc/grafana/commitaudit/passwords.env && exec "$$0"', /run.sh]
    environment:
      GF_PATHS_PROVISIONING: /etc/grafana/commitaudit/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/commitaudit/dashboards/commitaudit-fleet.json
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # Otherwise a web site could point its own name at loopback, and read as that viewer.
      GF_SERVER_DOMAIN: localhost
      GF_SERVER_ENFORCE_DOMAIN: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana-data:/var/lib/grafana
      - grafana-files:/etc/grafana/commitaudit:ro,nocopy
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 5m
    depends_on:
      setup: {condition: service_completed_successfully}
      # The collector creates the tables that the panels read.
      collector: {condition: service_healthy}

  demo:
    <<: [*lasting, *ours]
    command: [demo, "--traffic-to=kafka:19092", "--spans-to=http://collector:4318", --heartbeat=/tmp/heartbeat]
    environment:
      # Docker may give every container the host's proxy.
      NO_PROXY: collector
    cap_drop: [ALL]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD-SHELL, find /tmp/heartbeat -mmin -1 | grep -q .]
      interval: 5s
      start_period: 2m
    depends_on:
      kafka: {condition: service_healthy}
      collector: {condition: service_healthy}

volumes:
  kafka-data:
  clickhouse-data:
  clickhouse-users:
  collector-config:
  grafana-data:
  grafana-files:
