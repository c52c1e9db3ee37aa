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

x-environment: &environment
  SAGASHOP_AMQP_URL: amqp://sagashop:${RABBITMQ_PASSWORD:-sagashop}@rabbitmq:5672/%2F
  SAGASHOP_ORDER_URL: http://order:8080
  SAGASHOP_INVENTORY_URL: http://inventory:8080
  SAGASHOP_PAYMENT_URL: http://payment:8080
  SAGASHOP_ORCHESTRATOR_URL: http://orchestrator:8080
  SAGASHOP_WEB_URL: http://web:8080
  SAGASHOP_PROVIDER_URL: ${SAGASHOP_PROVIDER_URL:-http://provider:8080}
  SAGASHOP_PROVIDER_KEY: ${SAGASHOP_PROVIDER_KEY:-sk_test_sandbox}
  SAGASHOP_LAB: ${SAGASHOP_LAB:-false}
  FALLBACK_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
  # As a browser reaches them, for links.
  SAGASHOP_PUBLIC_URL: http://${SAGASHOP_HOST:-127.0.0.1}:${SAGASHOP_PORT:-8080}
  SAGASHOP_JAEGER_URL: http://127.0.0.1:${JAEGER_PORT:-16686}
  # Passed through when you set them.
  SAGASHOP_OPERATOR_TOKEN:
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
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:
  OTEL_EXPORTER_OTLP_TRACES_HEADERS:
  OTEL_TRACES_EXPORTER:
  OTEL_METRICS_EXPORTER:
  OTEL_LOGS_EXPORTER:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_SDK_DISABLED:

x-service: &service
  <<: *long-running
  build:
    context: .
    args: [RUST_IMAGE, BASE_IMAGE]
  volumes: ["sagashop:/var/lib/sagashop"]
  cap_drop: [ALL]
  # As process 1, a service that still waits for Postgres would ignore SIGTERM.
  init: true
  healthcheck:
    <<: *probe
    test: [CMD, sagashop, health]
  # Only for quieter logs: the services wait for these by themselves.
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }

services:
  web:
    <<: *service
    command: [serve, web]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://web:${SERVICE_PASSWORD:-sagashop}@postgres/web
    ports: ["${SAGASHOP_BIND:-127.0.0.1}:${SAGASHOP_PORT:-8080}:8080"]

  order:
    <<: *service
    command: [serve, order]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://order:${SERVICE_PASSWORD:-sagashop}@postgres/order

  inventory:
    <<: *service
    command: [serve, inventory]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://inventory:${SERVICE_PASSWORD:-sagashop}@postgres/inventory

  payment:
    <<: *service
    command: [serve, payment]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://payment:${SERVICE_PASSWORD:-sagashop}@postgres/payment

  orchestrator:
    <<: *service
    command: [serve, orchestrator]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://orchestrator:${SERVICE_PASSWORD:-sagashop}@postgres/orchestrator

  provider:
    <<: *service
    command: [serve, provider]
    environment:
      <<: *environment
      SAGASHOP_DATABASE_URL: postgres://provider:${SERVICE_PASSWORD:-sagashop}@postgres/provider

  load:
    <<: *service
    profiles: [load]
    command: [load, --forever]
    environment: *environment
    healthcheck: { disable: true }
    depends_on:
      web: { condition: service_healthy }

  prometheus:
    <<: *long-running
    profiles: [prometheus]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ./docker/prometheus:/etc/prometheus:ro,z
      - prometheus:/prometheus
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]

  postgres:
    <<: *long-running
    image: ${POSTGRES_IMAGE:-postgres:18}
    # crates/devstack has the same list.
    command:
      - postgres
      - --wal_level=logical
      - --max_slot_wal_keep_size=1GB
      - --max_connections=300
      - --shared_buffers=256MB
      - --max_wal_size=4GB
      - --autovacuum_naptime=10s
      - --jit=off
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sagashop}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --locale=C.UTF-8
      SERVICE_PASSWORD: ${SERVICE_PASSWORD:-sagashop}
    volumes:
      - postgres:/var/lib/postgresql
      - ./docker/create-databases.sql:/docker-entrypoint-initdb.d/create-databases.sql:ro,z
    shm_size: 256m
    healthcheck:
      <<: *probe
      # Over TCP, because the socket already answers while the databases are being created.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

  rabbitmq:
    <<: *long-running
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.2-management}
    # It keeps its data under its host name, which would otherwise change with each container.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: sagashop
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-sagashop}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    ports:
      - 127.0.0.1:${RABBITMQ_PORT:-5672}:5672
      - 127.0.0.1:${RABBITMQ_UI_PORT:-15672}:15672
    healthcheck:
      <<: *probe
      # Not the CLI: run early as root, it creates an Erlang cookie that the broker cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]

  jaeger:
    <<: *long-running
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.15.0}
    command: [--set=extensions.jaeger_storage.backends.some_storage.memory.max_traces=5000]
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:16686/"]

volumes:
  postgres:
  prometheus:
  rabbitmq:
  sagashop:
