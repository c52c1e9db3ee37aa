#!/usr/bin/env bash
# Builds the images sagashop-stand-in/{base,rust,postgres,rabbitmq,jaeger,prometheus} without pulling any.
# Needs root, debootstrap, micromamba and Rust. Docker's cache makes a second run quick.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

if ! have_image sagashop-stand-in/debootstrap; then
    debootstrap --variant=minbase trixie "$work/debian"
    rm "$work"/debian/var/cache/apt/archives/*.deb
    tar -C "$work/debian" -c . | docker import --change "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin" - sagashop-stand-in/debootstrap
fi

toolchain=sagashop-stand-in/toolchain:$(rustc --version | cut -d ' ' -f 2)
if ! have_image "$toolchain"; then
    tar -C "$(rustc --print sysroot)" -c bin/cargo bin/rustc lib | docker import - "$toolchain"
fi

cp -r "$(dirname "$0")" "$work/context"
chmod -R a+rX "$work/context"
cp "$(command -v micromamba)" "$work/context/micromamba"
cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$work/context/ca-certificates.crt"
for image in base rust postgres rabbitmq jaeger prometheus; do
    docker build --force-rm --network host --build-arg "TOOLCHAIN=$toolchain" \
        --target "$image" --tag "sagashop-stand-in/$image" "$work/context"
done
