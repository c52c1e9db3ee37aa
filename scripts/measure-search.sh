#!/usr/bin/env bash
# Times searches of 100,000 products through the public port, on a stack of its own.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need psql:postgresql-client
start_stack --replicas 1
# Straight into the owners' tables, which is quick. The catalogue still learns of them by events.
quietly psql "$(stack .database_urls.order)" --command "
    INSERT INTO product (sku, name, description, price)
    SELECT 'SKU-' || lpad(n::text, 6, '0'),
           concat_ws(' ', (ARRAY['Red', 'Blue', 'Green', 'Black', 'Crème', 'Steel', 'Oak'])[n % 7 + 1],
                     (ARRAY['mug', 'lamp', 'chair', 'table', 'shelf', 'kettle', 'rug', 'vase', 'clock', 'bowl'])[n % 10 + 1],
                     'series' || chr(97 + n % 26), left(md5(n::text), 8)),
           'A sturdy product for everyday use' || CASE WHEN n > 80000 THEN ', on clearance' ELSE '' END, 100 + n % 5000
    FROM generate_series(1, 100000) AS n"
quietly psql "$(stack .database_urls.inventory)" --command "
    INSERT INTO stock (sku, received, available, reserved, sold)
    SELECT 'SKU-' || lpad(n::text, 6, '0'), 5, 5, 0, 0 FROM generate_series(1, 100000) AS n"

is_whole() {
    [ "$(psql "$(stack .database_urls.web)" -Atc "SELECT count(*) FROM product JOIN availability USING (sku)")" = 100007 ]
}
SECONDS=0
quietly operator /api/catalogue/rebuild --request POST
eventually is_whole
say "rebuilt in $SECONDS s"

printf '%-16s %5s %10s %8s\n' query items 'median ms' 'p95 ms'
url=$(stack .url)
for query in "" sturdy s mug crem blue+lamp seriesq blue+lamp+seriesb clearance c4ca4238 c4c SKU-054321 sturdy+c4ca nothing; do
    items=$(operator "/api/products?q=$query" | jq '.items | length')
    curl --silent --output /dev/null --write-out '%{time_total}\n' "$url/api/products?q=$query&run=[1-100]" |
        sort -n | awk -v query="$query" -v items="$items" \
        '{ ms[NR] = $1 * 1000 } END { printf "%-16s %5d %10.1f %8.1f\n", query, items, ms[50], ms[95] }'
done
