-- Each state becomes the progress of the declared saga. These get no resend timer: the order's deadline sees to them.
INSERT INTO sagabus.saga (id, service, name, version, finished, status, state)
SELECT order_id, 'orchestrator', 'checkout', 1, status <> 'running', status, jsonb_strip_nulls(jsonb_build_object(
    'status', status,
    'data', jsonb_build_object('order_id', order_id, 'charge', state -> 'reserving'),
    'steps', jsonb_build_object('ReserveStock', reserve, 'ChargePayment', charge, 'ConfirmOrder', confirm, 'CommitStock', sell),
    'cause', CASE status WHEN 'compensated' THEN 'OrderCancelled' END))::text
FROM saga JOIN (VALUES
    ('reserving',        'running',     'running',     NULL,          NULL,          NULL),
    ('awaiting_both',    'running',     'running',     'running',     NULL,          NULL),
    ('awaiting_stock',   'running',     'running',     'succeeded',   NULL,          NULL),
    ('awaiting_payment', 'running',     'succeeded',   'running',     NULL,          NULL),
    ('awaiting_outcome', 'running',     'succeeded',   'succeeded',   'running',     NULL),
    ('confirmed',        'completed',   'succeeded',   'succeeded',   'succeeded',   'succeeded'),
    ('cancelled',        'compensated', 'compensated', 'compensated', 'compensated', NULL)
) AS progress (old, status, reserve, charge, confirm, sell) ON state ? old;

DROP TABLE saga;
