CREATE TABLE saga (
    order_id uuid PRIMARY KEY,
    state    jsonb NOT NULL
) WITH (fillfactor = 70);
