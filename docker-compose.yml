# A demonstration on one machine: generated patients, Kafka, stream-fs, Prometheus and Grafana.
# Nothing here asks for a password, so every port is bound to localhost. See docs/deployment.md.
name: stream-fs

x-stream-fs: &stream-fs
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    STREAM_FS_BROKERS: kafka:19092
    STREAM_FS_TOPIC: admissions
  depends_on:
    kafka: {condition: service_healthy}

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 12

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      CLUSTER_ID: c3RyZWFtLWZzLWRlbW8tMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_BYTES: 2147483648
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # One broker cannot hold the three replicas that these internal topics ask for by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *often
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      start_period: 30s

  stream-fs:
    <<: *stream-fs
    command:
      - run
      - --target=readmitted
      # A producer that restarts sends its patients again, and the key keeps each to one record.
      - --key=encounter_id
      - --window=200000
      - --state=/var/lib/stream-fs/state
      - --reevaluate-every=1m
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
      - --log-format=json
    stop_grace_period: 1m
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["state:/var/lib/stream-fs"]
    healthcheck:
      <<: *often
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9464/readyz")
      start_period: 5m # The first start compiles the kernels.

  producer:
    <<: *stream-fs
    command: [produce, --generated, --key=encounter_id, --rate=200]

  prometheus:
    image: prom/prometheus:v3.13.4
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *often
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    image: grafana/grafana:13.2.1
    restart: unless-stopped
    environment:
      # Visitors can only look, and there is no administrator whose password could be guessed.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/stream-fs.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      start_period: 1m

volumes:
  kafka:
  state:
  prometheus:
  grafana:
