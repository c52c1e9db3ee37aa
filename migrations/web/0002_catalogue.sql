-- A read model, fed only by events. It can be emptied and rebuilt from its owners.
CREATE EXTENSION IF NOT EXISTS unaccent;

CREATE TABLE product (
    sku         text COLLATE "C" PRIMARY KEY,
    name        text NOT NULL,
    description text NOT NULL,
    price       bigint NOT NULL,
    retired     boolean NOT NULL,
    revision    bigint NOT NULL,
    words       tsvector NOT NULL,
    as_of       timestamptz NOT NULL
);
CREATE INDEX ON product USING gin (words);

-- Apart from the product, so that a sale rewrites no search index.
CREATE TABLE availability (
    sku       text COLLATE "C" PRIMARY KEY,
    available bigint NOT NULL,
    revision  bigint NOT NULL,
    as_of     timestamptz NOT NULL
) WITH (fillfactor = 50);
