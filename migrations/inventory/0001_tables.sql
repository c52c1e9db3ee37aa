CREATE TABLE stock (
    sku       text COLLATE "C" PRIMARY KEY,
    received  bigint NOT NULL,
    available bigint NOT NULL CHECK (available >= 0),
    reserved  bigint NOT NULL CHECK (reserved >= 0),
    sold      bigint NOT NULL CHECK (sold >= 0),
    revision  bigint NOT NULL DEFAULT 1,
    -- Whether the catalogue has been told of this revision.
    announced boolean NOT NULL DEFAULT false,
    CONSTRAINT stock_is_conserved CHECK (received = available + reserved + sold)
) WITH (fillfactor = 50);
CREATE INDEX ON stock (sku) WHERE NOT announced;

CREATE TABLE receipt (
    -- Keys never expire.
    idempotency_key text COLLATE "C" PRIMARY KEY,
    sku             text COLLATE "C" NOT NULL,
    quantity        bigint NOT NULL CHECK (quantity > 0),
    received_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON receipt (sku);

-- Rows are never deleted: a final state or a tombstone is what refuses a late message.
CREATE TABLE reservation (
    order_id uuid PRIMARY KEY,
    state    jsonb NOT NULL
) WITH (fillfactor = 70);
