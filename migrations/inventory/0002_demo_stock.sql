INSERT INTO receipt (idempotency_key, sku, quantity)
SELECT gen_random_uuid(), sku, quantity
FROM (VALUES ('MUG', 1000), ('TEE', 500), ('HOODIE', 200), ('NOTEBOOK', 1000), ('STICKERS', 5000), ('BEANS', 300), ('POSTER', 3))
    AS demo (sku, quantity);

INSERT INTO stock (sku, received, available, reserved, sold)
SELECT sku, quantity, quantity, 0, 0 FROM receipt;
