#!/usr/bin/env bash
# Follows docs/tutorial.md: builds its app against the packaged sagabus, and runs the app and the
# Python subscriber beside a shop under load.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
need psql:postgresql-client
need_python pika
app=$target/tutorial/retrofit

build_app() {
    quietly cargo package --package sagabus --no-verify --allow-dirty
    rm -rf "$target/tutorial"
    mkdir -p "$target/tutorial/sagabus" "$app"
    local package
    package=$target/package/sagabus-$(cargo pkgid sagabus | sed 's/.*[#@]//').crate
    # With the archive's fixed dates, cargo would take changed files for old ones.
    tar --extract --touch --file "$package" --strip-components 1 --directory "$target/tutorial/sagabus"
    quietly ls "$target"/tutorial/sagabus/LICENSE-{APACHE,MIT}
    # The workspace's versions and target folder spare most of the build.
    cp -r examples/retrofit/src Cargo.lock "$app"
    sed 's|../../crates/sagabus|../sagabus|' examples/retrofit/Cargo.toml >"$app/Cargo.toml"
    quietly cargo build --manifest-path "$app/Cargo.toml" --target-dir "$target"
}

sql() { psql --no-psqlrc --tuples-only --no-align "$1" --command "$2"; }
invoices() { curl --silent --fail "http://$address/invoices" "$@"; }
has_invoices() { [ "$(invoices | jq length)" = "$1" ]; }
heard_all() { [ -z "$(cut -d ' ' -f 1 "$work/heard" | sort -u | comm -13 - "$work/sent")" ]; }

stray=$(sed -n '/^...diff$/,/^...$/s/^[+ ]//p' docs/tutorial.md | grep -vxFf examples/retrofit/src/main.rs || true)
[ -z "$stray" ] || fail "the tutorial shows lines that the example does not have: $stray"

stray=$(sed -n '/^...rust$/,/^...$/{/^...\(rust\)\?$/!p}' docs/trip.md | grep -vxFf <(cat examples/trip/src/*.rs) || true)
[ -z "$stray" ] || fail "the trip's tutorial shows lines that its example does not have: $stray"

say "building the example against the package"
build_app
start_stack --replicas 1
postgres=$SAGASHOP_DATA_DIR/postgres
database_url=postgres://postgres:$(cat "$postgres/password")@127.0.0.1:$(cat "$postgres/postgres.port")/postgres
address=127.0.0.1:$(free_port)
DATABASE_URL=$database_url AMQP_URL=$(stack .amqp_url) LISTEN=$address "$target/debug/invoices" >&2 &
python examples/subscriber.py "$(stack .amqp_url)" >"$work/heard" 2>"$work/subscriber.log" &
eventually grep listening "$work/subscriber.log"
eventually invoices
since=$(sql "$database_url" "SELECT now()")

say "placing orders"
invoices --json '{"order_id": "00000000-0000-0000-0000-000000000001", "total": 500}'
quietly "$sagashop" load --orders 200 --clients 50 --skus 10 --saga choreography,orchestration
confirmed=$(sql "$(stack .database_urls.order)" "SELECT count(DISTINCT correlation_id) FROM sagabus.history WHERE type = 'OrderConfirmed'")
((confirmed > 0)) || fail "no order was confirmed"
eventually has_invoices $((confirmed + 1))

for url in "$database_url" $(stack '.database_urls[]'); do
    sql "$url" "SELECT message_id FROM sagabus.history WHERE kind = 'sent' AND at > '$since'"
done | sort >"$work/sent"
eventually heard_all
issued=$(grep ' InvoiceIssued ' "$work/heard" | sort -u | wc -l)
((issued == confirmed + 1)) || fail "$issued InvoiceIssued events for $((confirmed + 1)) invoices"
say "$issued invoices issued, and each of $(wc -l <"$work/sent") events heard singly"
