CREATE TABLE product (
    sku         text COLLATE "C" PRIMARY KEY,
    name        text NOT NULL,
    description text NOT NULL,
    price       bigint NOT NULL CHECK (price > 0),
    retired     boolean NOT NULL DEFAULT false,
    revision    bigint NOT NULL DEFAULT 1
);

CREATE TABLE orders (
    id              uuid PRIMARY KEY,
    total           bigint NOT NULL,
    placed_at       timestamptz NOT NULL,
    deadline        timestamptz NOT NULL,
    decided_at      timestamptz,
    settled_at      timestamptz,
    stock_settled   boolean NOT NULL,
    money_settled   boolean NOT NULL,
    status          text NOT NULL CHECK (status IN ('pending', 'confirmed', 'cancelled')),
    reason          text,
    settlement      text NOT NULL CHECK (settlement IN ('pending', 'done', 'needs_attention')),
    saga            text NOT NULL,
    -- Keys never expire. An order sent without one has its id here.
    idempotency_key text COLLATE "C" NOT NULL UNIQUE,
    request_hash    bytea NOT NULL,
    traceparent     text,
    items           jsonb NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.1, autovacuum_vacuum_threshold = 50000);

CREATE INDEX orders_by_status ON orders (status, id) WHERE settlement = 'done';
CREATE INDEX orders_unsettled ON orders (settlement, id) WHERE settlement <> 'done';
CREATE INDEX orders_by_decision ON orders (decided_at) WHERE decided_at IS NOT NULL;
