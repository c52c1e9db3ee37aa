# One image holds every service and the command line.
ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-trixie
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim

# The workspace with our own code left out, so that a change to it does not rebuild the dependencies.
FROM $RUST_IMAGE AS skeleton
COPY . /src
RUN find /src -type f ! -name 'Cargo.*' ! -name lib.rs ! -name main.rs -delete && find /src -type d -empty -delete \
    && for root in $(find /src -name '*.rs'); do echo 'pub fn main() {}' >"$root"; done && chmod -R u=rwX,go=rX /src

# The default features add `sagashop up`, whose servers come from Compose here.
FROM $RUST_IMAGE AS build
WORKDIR /src
COPY --from=skeleton /src .
RUN cargo build --release --locked -p sagashop --no-default-features
COPY . .
# Cargo goes by modification times, and the sources are older than the skeleton.
RUN find crates services -name '*.rs' -exec touch {} + \
    && cargo build --release --locked -p sagashop --no-default-features \
    && install -D target/release/sagashop /out/libexec/sagashop && install -D docker/sagashop.sh /out/bin/sagashop

FROM $BASE_IMAGE
RUN useradd --uid 10001 --user-group sagashop && install -d -o sagashop -g sagashop -m 700 /var/lib/sagashop
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out /usr/local/
USER 10001:10001
ENV SAGASHOP_LISTEN=0.0.0.0:8080 SAGASHOP_DATA_DIR=/var/lib/sagashop
EXPOSE 8080
ENTRYPOINT ["sagashop"]
