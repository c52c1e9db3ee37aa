INSERT INTO product (sku, name, description, price) VALUES
    ('MUG',      'Exactly-once mug',      'Stoneware, 350 ml. Fill it twice and it holds one coffee.', 1200),
    ('TEE',      'Eventually consistent T-shirt', 'Organic cotton. Both sleeves agree in the end.',    2500),
    ('HOODIE',   'Outbox hoodie',         'Heavy fleece, with a front pocket that loses nothing.',     5900),
    ('NOTEBOOK', 'Write-ahead notebook',  'A5, dotted, 192 pages. Append only.',                        900),
    ('STICKERS', 'Tombstone stickers',    'A sheet of twelve, for things undone before they were done.', 400),
    ('BEANS',    'Café crème beans',      'A medium roast, 500 g, for long-running transactions.',     1450),
    ('POSTER',   'Two generals poster',   'A signed print. Only three were made.',                     3500);
