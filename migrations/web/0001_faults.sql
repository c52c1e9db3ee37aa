-- Lab mode's faults: those in force, and the log of those that have ended.
CREATE TABLE fault (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind       text NOT NULL,
    target     text NOT NULL,
    fault      jsonb NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at   timestamptz
);
CREATE UNIQUE INDEX ON fault (kind, target) WHERE ended_at IS NULL;
