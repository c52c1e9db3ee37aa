# The whole shop: `docker compose up`, then open http://127.0.0.1:8080. docs/compose.md lists the settings.

x-long-running: &long-running
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-probe: &probe
  interval: 3s
  timeout: 5s
  retries: 5
  start_period: 2m

# Built by `setup` alone. No registry is ever asked for it.
x-image: &image localhost/sagashop:${COMPOSE_PROJECT_NAME:-latest}

x-after-setup: &after-setup
  depends_on:
    setup: { condition: service_completed_successfully }

x-environment: &environment
  SAGASHOP_AMQP_URL: amqp://sagashop@rabbitmq:5672/%2F
  SAGASHOP_AMQP_PASSWORD_FILE: /etc/sagashop/rabbitmq-password
  SAGASHOP_DATABASE_PASSWORD_FILE: /etc/sagashop/service-password
  # Only `setup` reads the passwords. They are listed wherever a change must recreate the container.
  RABBITMQ_PASSWORD:
  SERVICE_PASSWORD:
  SAGASHOP_ORDER_URL: http://order:8080
  SAGASHOP_INVENTORY_URL: http://inventory:8080
  SAGASHOP_PAYMENT_URL: http://payment:8080
  SAGASHOP_ORCHESTRATOR_URL: http://orchestrator:8080
  SAGASHOP_WEB_URL: http://web:8080
  SAGASHOP_PROVIDER_URL: ${SAGASHOP_PROVIDER_URL:-http://provider:8080}
  SAGASHOP_PROVIDER_KEY: ${SAGASHOP_PROVIDER_KEY:-sk_test_sandbox}
  SAGASHOP_LAB: ${SAGASHOP_LAB:-false}
  FALLBACK_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
  DIRECT_HOSTS: web,order,inventory,payment,orchestrator,provider,jaeger
  # As a browser reaches them, for links.
  FALLBACK_PUBLIC_URL: http://${SAGASHOP_HOST:-127.0.0.1}:${SAGASHOP_PORT:-8080}
  SAGASHOP_JAEGER_URL: http://127.0.0.1:${JAEGER_PORT:-16686}
  # Passed through when you set them.
  SAGASHOP_OPERATOR_TOKEN:
  SAGASHOP_PUBLIC_URL:
  SAGASHOP_RELAY:
  SAGASHOP_TRACES_PER_SECOND:
  SAGASHOP_MAX_UNSETTLED:
  SAGASHOP_MAX_BATCH:
  SAGASHOP_WORKERS:
  SAGASHOP_RETENTION:
  RUST_LOG:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_TIMEOUT:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:
  OTEL_EXPORTER_OTLP_TRACES_HEADERS:
  OTEL_EXPORTER_OTLP_TRACES_TIMEOUT:
  OTEL_EXPORTER_OTLP_METRICS_ENDPOINT:
  OTEL_EXPORTER_OTLP_METRICS_PROTOCOL:
  OTEL_EXPORTER_OTLP_METRICS_HEADERS:
  OTEL_EXPORTER_OTLP_METRICS_TIMEOUT:
  OTEL_EXPORTER_OTLP_LOGS_ENDPOINT:
  OTEL_EXPORTER_OTLP_LOGS_PROTOCOL:
  OTEL_EXPORTER_OTLP_LOGS_HEADERS:
  OTEL_EXPORTER_OTLP_LOGS_TIMEOUT:
  OTEL_TRACES_EXPORTER:
  OTEL_METRICS_EXPORTER:
  OTEL_LOGS_EXPORTER:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:
  OTEL_BSP_SCHEDULE_DELAY:
  OTEL_METRIC_EXPORT_INTERVAL:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_SERVICE_NAME:
  OTEL_SDK_DISABLED:

x-service: &service
  <<: *long-running
  image: *image
  pull_policy: never
  volumes: ["sagashop:/var/lib/sagashop", "setup:/etc/sagashop:ro"]
  cap_drop: [ALL]
  # As process 1, a service that still waits for Postgres would ignore SIGTERM.
  init: true
  healthcheck:
    <<: *probe
    test: [CMD, sagashop, health]
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }

services:
  setup:
    image: *image
    build:
      context: .
      # The Dockerfile's defaults, again: docker-compose 1.29 passes an unset variable as a blank.
      args:
        RUST_IMAGE: ${RUST_IMAGE:-docker.io/library/rust:1.95-slim-trixie}
        BASE_IMAGE: ${BASE_IMAGE:-docker.io/library/debian:trixie-slim}
    entrypoint: [bash, /docker/setup.sh]
    user: root
    network_mode: none
    environment: [POSTGRES_PASSWORD, RABBITMQ_PASSWORD, SERVICE_PASSWORD]
    volumes: ["./docker:/docker:ro,z", "setup:/etc/sagashop"]

  web:
    <<: *service
    command: [serve, web]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://web@postgres/web
    ports: ["${SAGASHOP_BIND:-127.0.0.1}:${SAGASHOP_PORT:-8080}:8080"]

  order:
    <<: *service
    command: [serve, order]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://order@postgres/order

  inventory:
    <<: *service
    command: [serve, inventory]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://inventory@postgres/inventory

  payment:
    <<: *service
    command: [serve, payment]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://payment@postgres/payment

  orchestrator:
    <<: *service
    command: [serve, orchestrator]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://orchestrator@postgres/orchestrator

  provider:
    <<: *service
    command: [serve, provider]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://provider@postgres/provider

  load:
    <<: *service
    profiles: [load]
    command: [load, --forever]
    environment: *environment
    healthcheck: { disable: true }
    depends_on:
      web: { condition: service_healthy }

  prometheus:
    <<: [*long-running, *after-setup]
    profiles: [prometheus]
    image: ${PROMETHEUS_IMAGE:-docker.io/prom/prometheus:v3.5.0}
    command: [--config.file=/etc/sagashop/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes: ["prometheus:/prometheus", "setup:/etc/sagashop:ro"]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]

  postgres:
    <<: [*long-running, *after-setup]
    image: ${POSTGRES_IMAGE:-docker.io/library/postgres:18}
    init: true
    entrypoint: [bash, /docker/postgres.sh]
    # crates/devstack has the same list.
    command:
      - postgres
      - --max_slot_wal_keep_size=1GB
      - --max_connections=300
      - --shared_buffers=256MB
      - --max_wal_size=4GB
      - --autovacuum_naptime=10s
      - --default_statistics_target=10
      - --jit=off
    environment:
      POSTGRES_PASSWORD_FILE: /etc/sagashop/postgres-password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --locale=C --builtin-locale=C.UTF-8
      # Under another name, because the image refuses a password beside a password file.
      CHOSEN_POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
      SERVICE_PASSWORD:
      SAGASHOP_RELAY:
    volumes: ["postgres:/var/lib/postgresql", "setup:/etc/sagashop:ro", "./docker:/docker:ro,z"]
    shm_size: 256m
    healthcheck:
      <<: *probe
      test: test -e /run/provisioned && pg_isready --username=postgres

  rabbitmq:
    <<: [*long-running, *after-setup]
    image: ${RABBITMQ_IMAGE:-docker.io/library/rabbitmq:4.2-management}
    # It keeps its data under its host name, which would otherwise change with each container.
    hostname: rabbitmq
    environment:
      RABBITMQ_CONFIG_FILE: /etc/sagashop/rabbitmq.conf
      RABBITMQ_PASSWORD:
    volumes: ["rabbitmq:/var/lib/rabbitmq", "setup:/etc/sagashop:ro"]
    ports:
      - 127.0.0.1:${RABBITMQ_PORT:-5672}:5672
      - 127.0.0.1:${RABBITMQ_UI_PORT:-15672}:15672
    healthcheck:
      <<: *probe
      # Not the CLI: run early as root, it creates an Erlang cookie that the broker cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]

  jaeger:
    <<: *long-running
    image: ${JAEGER_IMAGE:-docker.io/jaegertracing/jaeger:2.17.0}
    command: [--set=extensions.jaeger_storage.backends.some_storage.memory.max_traces=5000]
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:16686/"]

volumes:
  postgres:
  prometheus:
  rabbitmq:
  sagashop:
  setup:
