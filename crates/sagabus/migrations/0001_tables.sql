CREATE SCHEMA IF NOT EXISTS sagabus;

-- Events that the broker has not confirmed yet. The sweep takes a row once it is due.
CREATE TABLE sagabus.outbox (
    id   uuid PRIMARY KEY,
    due  timestamptz NOT NULL,
    body text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, vacuum_truncate = false);
CREATE INDEX ON sagabus.outbox (due);

-- Messages that have been handled. The key finds duplicates, and its prefix finds a history.
CREATE TABLE sagabus.inbox (
    correlation_id uuid NOT NULL,
    message_id     uuid NOT NULL,
    at             timestamptz NOT NULL,
    PRIMARY KEY (correlation_id, message_id)
);
CREATE INDEX ON sagabus.inbox (at);

-- Everything else that a history shows: what was sent, kept, retried, parked or dropped.
CREATE TABLE sagabus.journal (
    correlation_id uuid NOT NULL,
    message_id     uuid NOT NULL,
    causation_id   uuid,
    at             timestamptz NOT NULL,
    kind           text NOT NULL,
    type           text NOT NULL,
    detail         text
);
CREATE INDEX ON sagabus.journal (correlation_id);
CREATE INDEX ON sagabus.journal (at);

-- Inputs that wait for a time. With no time they are parked, and wait for an operator.
CREATE TABLE sagabus.promise (
    correlation_id uuid NOT NULL,
    key            text COLLATE "C" NOT NULL,
    generation     uuid NOT NULL,
    due            timestamptz,
    failed_at      timestamptz,
    attempts       integer NOT NULL DEFAULT 0,
    kind           text NOT NULL CHECK (kind IN ('promise', 'incoming', 'outgoing')),
    body           bytea NOT NULL,
    cause          text,
    error          text,
    PRIMARY KEY (correlation_id, key)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, vacuum_truncate = false);
CREATE INDEX ON sagabus.promise (due) WHERE due IS NOT NULL;
CREATE INDEX ON sagabus.promise (generation) WHERE due IS NULL;

CREATE VIEW sagabus.failed_message AS
SELECT generation AS id, correlation_id, kind, failed_at, attempts, cause, error, body
FROM sagabus.promise
WHERE due IS NULL;
