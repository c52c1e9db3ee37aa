CREATE TABLE intent (
    id    uuid PRIMARY KEY,
    state jsonb NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE refund (
    id     uuid PRIMARY KEY,
    state  jsonb NOT NULL,
    intent uuid GENERATED ALWAYS AS ((state ->> 'intent')::uuid) STORED
);
CREATE INDEX ON refund (intent, id);

CREATE TABLE card (
    id    uuid PRIMARY KEY,
    state jsonb NOT NULL
);

-- The answers to requests that had an idempotency key, by a hash of the key.
CREATE TABLE answer (
    id    uuid PRIMARY KEY,
    state jsonb NOT NULL
);
