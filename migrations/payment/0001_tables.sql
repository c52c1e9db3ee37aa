-- Rows are never deleted: a final state or a tombstone is what refuses a late message.
CREATE TABLE payment (
    order_id uuid PRIMARY KEY,
    state    jsonb NOT NULL
) WITH (fillfactor = 70);
