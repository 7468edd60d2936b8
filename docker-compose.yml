# Tickline with each service in its own container, for trying it out on one machine:
#
#   echo "TICKLINE_MYSQL_PASSWORD=$(openssl rand -hex 16)" > .env
#   docker compose up --build --detach
#   docker compose exec mysql sh -c 'MYSQL_PWD=$MYSQL_PASSWORD mysql -utickline tickline'
#   mysql> INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('demo', 'hello', 'echo', '@every 5s');
#   docker compose logs --follow worker
#
# Grafana is at http://127.0.0.1:3000, Jaeger at http://127.0.0.1:16686 and Prometheus at http://127.0.0.1:9090.
# The password goes into a URL, so keep to letters and digits.
name: tickline

x-telemetry: &telemetry
  OTEL_EXPORTER_OTLP_ENDPOINT: http://otel-collector:4318
  # Prometheus scrapes these containers itself, and would count exported metrics a second time.
  OTEL_METRICS_EXPORTER: none

x-tickline: &tickline
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  environment:
    <<: *telemetry
    TICKLINE_LISTEN: 0.0.0.0:8080
    TICKLINE_DATABASE_URL: mysql://tickline:${TICKLINE_MYSQL_PASSWORD:?set it to letters and digits, such as the output of openssl rand -hex 16}@mysql:3306/tickline
    TICKLINE_KAFKA_BROKERS: kafka:19092
  depends_on:
    migrate:
      condition: service_completed_successfully
    kafka:
      condition: service_healthy

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: tickline
      MYSQL_USER: tickline
      MYSQL_PASSWORD: ${TICKLINE_MYSQL_PASSWORD:?set it to letters and digits, such as the output of openssl rand -hex 16}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    ports:
      - 127.0.0.1:${TICKLINE_MYSQL_PORT:-3306}:3306
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket.
      test: [CMD-SHELL, 'MYSQL_PWD="$$MYSQL_PASSWORD" mysql -h127.0.0.1 -utickline tickline -e "SELECT 1"']
      interval: 5s
      start_period: 2m

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers use INTERNAL, and programs on the host use HOST.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:${TICKLINE_KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_GROUP_COORDINATOR_APPEND_LINGER_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:${TICKLINE_KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      start_period: 2m

  migrate:
    <<: *tickline
    command: [migrate]
    restart: "no"
    depends_on:
      mysql:
        condition: service_healthy

  scanner:
    <<: *tickline
    command: [serve, --role, scanner]

  dispatcher:
    <<: *tickline
    command: [serve, --role, dispatcher]

  tracker:
    <<: *tickline
    command: [serve, --role, tracker]

  # The console. Sign in with a token from: docker compose exec admin tickline token create me
  admin:
    <<: *tickline
    command: [serve, --role, admin, --listen, "0.0.0.0:8080"]
    ports:
      - 127.0.0.1:${TICKLINE_CONSOLE_PORT:-8080}:8080

  worker:
    <<: *tickline
    command: [worker, --line, demo, --command, 'echo=echo "$$TICKLINE_RUN_KEY $$(cat)"']
    # A worker needs Kafka alone, so it gets no database password.
    environment:
      <<: *telemetry
      TICKLINE_WORKER_LISTEN: 0.0.0.0:8080
      TICKLINE_KAFKA_BROKERS: kafka:19092

  otel-collector:
    image: otel/opentelemetry-collector-contrib:0.115.1
    restart: unless-stopped
    command: [--config, /etc/otel-collector.yml]
    ports:
      - 127.0.0.1:${TICKLINE_OTLP_PORT:-4318}:4318
    volumes:
      - ./deploy/otel-collector.yml:/etc/otel-collector.yml:ro

  jaeger:
    image: jaegertracing/all-in-one:1.75.0
    restart: unless-stopped
    command: [--memory.max-traces, "100000"]
    ports:
      - 127.0.0.1:${TICKLINE_JAEGER_PORT:-16686}:16686

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:${TICKLINE_PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/tickline/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      # Anyone on this machine may look, and there is no account, so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tickline.json
    ports:
      - 127.0.0.1:${TICKLINE_GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  mysql:
  kafka:
  prometheus:
