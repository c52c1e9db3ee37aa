# One image holds every service and the command line.
ARG RUST_IMAGE=rust:1.95-slim-trixie
ARG BASE_IMAGE=debian:trixie-slim

FROM $RUST_IMAGE AS chef
RUN cargo install cargo-chef --version 0.1.78 --locked
WORKDIR /src

# The recipe lists only the dependencies, so a change to our own code does not rebuild them.
FROM chef AS recipe
COPY . .
RUN cargo chef prepare --recipe-path recipe.json

# The default features add `sagashop up`, whose servers come from Compose here.
FROM chef AS dependencies
COPY --from=recipe /src/recipe.json .
RUN cargo chef cook --release --locked -p sagashop --no-default-features

FROM dependencies AS build
COPY . .
RUN cargo build --release --locked -p sagashop --no-default-features

FROM $BASE_IMAGE
RUN useradd --uid 10001 --user-group sagashop && install -d -o sagashop -g sagashop -m 700 /var/lib/sagashop
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/sagashop /usr/local/bin/
COPY docker/entrypoint.sh /usr/local/bin/
USER 10001:10001
ENV SAGASHOP_LISTEN=0.0.0.0:8080 SAGASHOP_DATA_DIR=/var/lib/sagashop
EXPOSE 8080
ENTRYPOINT ["entrypoint.sh"]
