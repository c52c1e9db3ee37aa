# Stand-ins for the official images, for machines that cannot pull any. Each keeps to the part of the
# official image's contract on which our Dockerfile and docker-compose.yml rely. build.sh builds them.
ARG TOOLCHAIN

FROM $TOOLCHAIN AS toolchain

# For debian:trixie-slim.
FROM sagashop-stand-in/debootstrap AS base
LABEL sagashop.stand-in=true

# Trusts what this machine trusts, in case its downloads pass through a proxy.
FROM base AS online
COPY ca-certificates.crt /etc/ssl/certs/
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

# For rust:1.95-slim-trixie. It does not optimise, which saves minutes and changes nothing that we check.
FROM online AS rust
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
COPY --from=toolchain / /usr/local/
ENV CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH RUSTFLAGS="-C opt-level=0 -C debug-assertions=off"

FROM online AS conda
COPY micromamba /usr/local/bin/
COPY install-packages.sh /usr/local/bin/install-packages
ENV PATH=/opt/conda/bin:$PATH LANG=C.UTF-8

# For postgres:18.
FROM conda AS postgres
RUN install-packages postgresql=18 && useradd --system --uid 999 --create-home --home-dir /var/lib/postgresql postgres
COPY postgres-entrypoint.sh /usr/local/bin/docker-entrypoint.sh
ENV PGDATA=/var/lib/postgresql/18/docker
VOLUME /var/lib/postgresql
STOPSIGNAL SIGINT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]

# For rabbitmq:4.2-management. As there, the broker drops root and a health check does not.
FROM conda AS rabbitmq
RUN install-packages rabbitmq-server=4.2 && useradd --system --uid 999 --create-home --home-dir /var/lib/rabbitmq rabbitmq \
    && echo '[rabbitmq_management].' >/etc/enabled_plugins
ENV HOME=/var/lib/rabbitmq RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/mnesia RABBITMQ_LOG_BASE=/tmp RABBITMQ_LOGS=- \
    RABBITMQ_ENABLED_PLUGINS_FILE=/etc/enabled_plugins
VOLUME /var/lib/rabbitmq
ENTRYPOINT ["setpriv", "--reuid=rabbitmq", "--regid=rabbitmq", "--clear-groups"]
CMD ["rabbitmq-server"]

# For jaegertracing/jaeger:2, whose wget is BusyBox's.
FROM conda AS jaeger
RUN install-packages jaeger-all-in-one python=3.13 opentelemetry-proto \
    && apt-get update && apt-get install -y --no-install-recommends busybox && ln -s /bin/busybox /usr/local/bin/wget
COPY jaeger.py /usr/local/bin/
USER 10001
ENTRYPOINT ["jaeger.py"]

# For prom/prometheus.
FROM base AS prometheus
RUN apt-get update && apt-get install -y --no-install-recommends prometheus && install -d -o nobody /prometheus
USER nobody
ENTRYPOINT ["prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
