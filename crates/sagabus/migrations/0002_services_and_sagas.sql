-- Every row now names its service. Rows from before have '' there, until `sagabus.adopt` names it.

-- One row for each input: its id, by which a duplicate is known, and what it led to.
ALTER TABLE sagabus.journal RENAME TO old_journal;
CREATE TABLE sagabus.journal (
    correlation_id uuid NOT NULL,
    id             uuid NOT NULL,
    at             timestamptz NOT NULL,
    -- The retention counts from here. It moves on while the saga lives.
    kept_since     timestamptz NOT NULL,
    service        text COLLATE "C" NOT NULL,
    consumer       text COLLATE "C" NOT NULL,
    -- JSON: a list of [kind, message id, type, causation id, detail].
    entries        text NOT NULL,
    PRIMARY KEY (correlation_id, id, service, consumer)
);
INSERT INTO sagabus.journal
SELECT correlation_id, message_id, at, at, '', '', json_build_array(json_build_array('handled', message_id, '', NULL, NULL))::text
FROM sagabus.inbox
UNION ALL
SELECT correlation_id, gen_random_uuid(), at, at, '', '', json_build_array(json_build_array(
    CASE kind WHEN 'kept' THEN 'timer' WHEN 'parked' THEN 'dead_lettered' ELSE kind END, message_id, type, causation_id,
    CASE kind WHEN 'sent' THEN detail::json ELSE to_json(detail) END))::text
FROM sagabus.old_journal;
CREATE INDEX journal_by_age ON sagabus.journal (kept_since);
DROP TABLE sagabus.old_journal, sagabus.inbox;

-- The journal with one entry in each row, for people. Postgres has no text for the NUL character.
CREATE VIEW sagabus.history AS
SELECT correlation_id, at, service, consumer, entry->>0 AS kind, (entry->>1)::uuid AS message_id, entry->>2 AS type,
       (entry->>3)::uuid AS causation_id, entry->>4 AS detail
FROM sagabus.journal, json_array_elements(replace(entries, '\u0000', '\ufffd')::json) AS entry;

-- A body is now all the events of one transaction, as a JSON array.
ALTER TABLE sagabus.outbox
    ADD service text COLLATE "C" NOT NULL DEFAULT '',
    ADD written_at timestamptz NOT NULL DEFAULT now();
DO $$ BEGIN
    ALTER TABLE sagabus.outbox ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- The default compression would cost more than it saves.
    ALTER TABLE sagabus.outbox ALTER body SET STORAGE EXTERNAL;
END $$;

-- Work that waits for a time. With no time it is a dead letter, and waits for an operator.
CREATE TABLE sagabus.task (
    correlation_id uuid NOT NULL,
    -- Changes when the task is replaced, so it is also the fencing token.
    id             uuid NOT NULL,
    -- The id of the task that a replica is working on. `due` is then the end of its lease.
    running        uuid,
    due            timestamptz,
    -- Set while it is listed among the failed messages.
    failed_at      timestamptz,
    attempts       integer NOT NULL DEFAULT 0,
    key            text COLLATE "C" NOT NULL,
    service        text COLLATE "C" NOT NULL,
    consumer       text COLLATE "C" NOT NULL,
    -- 'timer', 'call', 'retry', 'incoming' (no consumer took it) or 'outgoing' (it could not be sent).
    kind           text COLLATE "C" NOT NULL,
    -- Tasks of one queue wait in line: each type of call has its own, and so has each other kind.
    queue          text COLLATE "C" NOT NULL,
    type           text COLLATE "C" NOT NULL,
    period         interval,
    body           bytea NOT NULL,
    cause          text,
    error          text,
    PRIMARY KEY (correlation_id, key, service, consumer)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, vacuum_truncate = false);
INSERT INTO sagabus.task (correlation_id, id, due, failed_at, attempts, key, service, consumer, kind, queue, type, body, cause, error)
SELECT correlation_id, generation, due, CASE WHEN due IS NULL THEN coalesce(failed_at, now()) END, attempts, key, '', '', new.kind, new.kind,
       -- What could not be read has no saga, and no type.
       coalesce(CASE WHEN correlation_id <> '00000000-0000-0000-0000-000000000000'
                THEN substring(encode(body, 'escape') FROM '"type" *: *"([^"]*)"') END, ''),
       body, cause, error
FROM sagabus.promise, replace(promise.kind, 'promise', 'timer') AS new (kind);
CREATE INDEX task_by_time ON sagabus.task (queue, service, consumer, due) WHERE due IS NOT NULL;
CREATE INDEX task_by_failure ON sagabus.task (service, id) WHERE failed_at IS NOT NULL;
DROP VIEW sagabus.failed_message;
DROP TABLE sagabus.promise;

CREATE VIEW sagabus.failed_message AS
SELECT id, correlation_id, kind, failed_at, attempts, cause, error, body, service, consumer, type, due
FROM sagabus.task
WHERE failed_at IS NOT NULL;

-- The state of each state machine. Rows are never deleted: a final state is what refuses a late message.
CREATE TABLE sagabus.saga (
    id         uuid NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    version    integer NOT NULL,
    finished   boolean NOT NULL,
    service    text COLLATE "C" NOT NULL,
    name       text COLLATE "C" NOT NULL,
    status     text COLLATE "C" NOT NULL,
    -- The custom headers that it carries on, as W3C baggage.
    headers    text NOT NULL DEFAULT '',
    -- JSON, in the form that `version` names.
    state      text NOT NULL,
    PRIMARY KEY (id, service, name)
) WITH (fillfactor = 70);

-- No query filters by these, and sorting them is most of what ANALYZE costs.
ALTER TABLE sagabus.journal ALTER entries SET STATISTICS 0;
ALTER TABLE sagabus.outbox ALTER body SET STATISTICS 0;
ALTER TABLE sagabus.task ALTER body SET STATISTICS 0;
ALTER TABLE sagabus.saga ALTER state SET STATISTICS 0;

-- Fails a statement that was built on rows which have changed since.
CREATE FUNCTION sagabus.conflict() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RAISE serialization_failure USING MESSAGE = 'rows have changed; sagabus will read them and try again';
END $$;

-- Holds a row for as long as there are rows that name no service.
CREATE TABLE sagabus.adoption (pending boolean PRIMARY KEY);
INSERT INTO sagabus.adoption SELECT true
WHERE EXISTS (SELECT FROM sagabus.journal) OR EXISTS (SELECT FROM sagabus.outbox) OR EXISTS (SELECT FROM sagabus.task);

-- Gives those rows to a service. The first bus to start calls it.
CREATE FUNCTION sagabus.adopt(owner text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM sagabus.adoption;
    IF FOUND THEN
        UPDATE sagabus.journal SET service = owner WHERE service = '';
        UPDATE sagabus.outbox SET service = owner WHERE service = '';
        UPDATE sagabus.task SET service = owner WHERE service = '';
    END IF;
END $$;
