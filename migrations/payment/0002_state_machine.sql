-- The payments move into the bus's table, and their promises become calls of the machine `payment`.
INSERT INTO sagabus.saga (id, service, name, version, finished, status, state)
SELECT order_id, 'payment', 'payment', 1, status IN ('paid', 'reversed'), status, state::text
FROM payment, LATERAL (
    SELECT CASE jsonb_typeof(state) WHEN 'string' THEN state #>> '{}' ELSE (SELECT jsonb_object_keys(state)) END
) AS variant (status);

UPDATE sagabus.task SET service = 'payment', consumer = 'payment', kind = 'call', queue = type WHERE kind = 'timer';
UPDATE sagabus.journal SET service = 'payment', consumer = 'payment', entries = regexp_replace(entries, '^\[\["timer"', '[["call"');

-- A failed refund could be discarded until the order next repeated itself. Now it is always listed.
INSERT INTO sagabus.task (correlation_id, id, failed_at, attempts, key, service, consumer, kind, queue, type, cause, error, body)
SELECT order_id, call_id, now(), 1, 'provider', 'payment', 'payment', 'call', 'ReverseIntent', 'ReverseIntent',
       failed ->> 'cause', failed ->> 'cause', convert_to(jsonb_build_object(
           'specversion', '1.0', 'id', call_id, 'source', 'payment', 'type', 'ReverseIntent', 'correlationid', order_id,
           -- Order hears of a refund under the label of any style.
           'label', 'choreography', 'data', failed || jsonb_build_object('order_id', order_id))::text, 'UTF8')
FROM (SELECT order_id, gen_random_uuid() AS call_id, state -> 'reversal_failed' AS failed FROM payment WHERE state ? 'reversal_failed') AS owed
ON CONFLICT DO NOTHING;

DROP TABLE payment;
