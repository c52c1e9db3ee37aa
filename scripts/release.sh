#!/usr/bin/env bash
# Builds the release archive for this platform, in target/dist.
SAGASHOP_BINARY=${CARGO_TARGET_DIR:-target}/release/sagashop
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

cargo build --release --locked
name=sagashop-$("$sagashop" --version | cut -d ' ' -f 2)-$(rustc --print host-tuple)
mkdir -p "$work/$name" "$target/dist"
cp -r "$sagashop" README.md CHANGELOG.md LICENSE-* docs "$work/$name"
tar -C "$work" -czf "$target/dist/$name.tar.gz" "$name"
echo "$target/dist/$name.tar.gz"
