#!/usr/bin/env bash
# Installs the last commit in both ways, and runs the main job with each program, away from the checkout.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

tar -C "$work" -xzf "$(scripts/release.sh)"
# Unoptimised, because the archive has already shown that the release build works.
quietly cargo install --debug --locked --git "file://$PWD" --root "$work/installed" --target-dir "$target" sagashop

cd "$work"
for sagashop in "$work"/sagashop-*/sagashop "$work/installed/bin/sagashop"; do
    start_stack --replicas 1
    "$sagashop" order --json | jq -e '.order.status == "confirmed"' >/dev/null || fail "$sagashop confirms no order"
    curl --silent --fail "$(stack .url)/" >/dev/null || fail "$sagashop serves no page"
    stop_stack
done
say passed
