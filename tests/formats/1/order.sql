CREATE SCHEMA sagabus;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.orders (
    id uuid NOT NULL,
    total bigint NOT NULL,
    placed_at timestamp with time zone NOT NULL,
    deadline timestamp with time zone NOT NULL,
    decided_at timestamp with time zone,
    settled_at timestamp with time zone,
    stock_settled boolean NOT NULL,
    money_settled boolean NOT NULL,
    status text NOT NULL,
    reason text,
    settlement text NOT NULL,
    saga text NOT NULL,
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    request_hash bytea NOT NULL,
    traceparent text,
    items jsonb NOT NULL,
    CONSTRAINT orders_settlement_check CHECK ((settlement = ANY (ARRAY['pending'::text, 'done'::text, 'needs_attention'::text]))),
    CONSTRAINT orders_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'confirmed'::text, 'cancelled'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_threshold='50000');
CREATE TABLE public.product (
    sku text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    description text NOT NULL,
    price bigint NOT NULL,
    retired boolean DEFAULT false NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    CONSTRAINT product_price_check CHECK ((price > 0))
);
CREATE TABLE sagabus.promise (
    correlation_id uuid NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    generation uuid NOT NULL,
    due timestamp with time zone,
    failed_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    kind text NOT NULL,
    body bytea NOT NULL,
    cause text,
    error text,
    CONSTRAINT promise_kind_check CHECK ((kind = ANY (ARRAY['promise'::text, 'incoming'::text, 'outgoing'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000', vacuum_truncate='false');
CREATE VIEW sagabus.failed_message AS
 SELECT generation AS id,
    correlation_id,
    kind,
    failed_at,
    attempts,
    cause,
    error,
    body
   FROM sagabus.promise
  WHERE (due IS NULL);
CREATE TABLE sagabus.inbox (
    correlation_id uuid NOT NULL,
    message_id uuid NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE sagabus.journal (
    correlation_id uuid NOT NULL,
    message_id uuid NOT NULL,
    causation_id uuid,
    at timestamp with time zone NOT NULL,
    kind text NOT NULL,
    type text NOT NULL,
    detail text
);
CREATE TABLE sagabus.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE sagabus.outbox (
    id uuid NOT NULL,
    due timestamp with time zone NOT NULL,
    body text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000', vacuum_truncate='false');
INSERT INTO public._sqlx_migrations VALUES (1, 'tables', '2027-01-02 14:54:05.630961+00', true, '\x4eb2c988623c5d76b678ceb634cce9c990162774a18018a461c27c76bf3aebcb348cd4b49db6e851ab714ad9b0e65393', 27200801);
INSERT INTO public._sqlx_migrations VALUES (2, 'demo catalogue', '2027-01-02 14:54:05.669916+00', true, '\xe80fe42d963bd0af443281c55798e201c5052182a82b34ba60dbf2d3df99b1f828d2fff4f610676f5a9d10d974b85692', 15585790);
INSERT INTO public.orders VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', 4800, '2027-01-02 14:54:06.787131+00', '2127-01-02 15:54:06.787131+00', '2027-01-02 14:54:07.030805+00', '2027-01-02 14:54:07.114488+00', true, true, 'confirmed', NULL, 'done', 'orchestration', 'settled', '\xdb0591db09052fa2e55eb306bb57e09a', '00-093410bb0a26ca5fd772e85c579e706f-157c288c0f38957c-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.orders VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', 4800, '2027-01-02 14:54:07.127875+00', '2127-01-02 15:54:07.127875+00', '2027-01-02 14:54:07.244942+00', '2027-01-02 14:54:07.354376+00', true, true, 'cancelled', 'payment_declined', 'done', 'orchestration', 'declined', '\x4aee2468ee63398e9fc9243ebc74e187', '00-310863c42956f64997ac31f74009490d-6c2a2bcf94ec8217-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.orders VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', 14000, '2027-01-02 14:54:07.345819+00', '2127-01-02 15:54:07.345819+00', '2027-01-02 14:54:07.377958+00', '2027-01-02 14:54:07.401308+00', true, true, 'cancelled', 'out_of_stock', 'done', 'choreography', 'short', '\x3cee74ab276aaf4e96672ef65550456f', '00-4e89c140185d40eefbd783e5b3aabb0e-36fd16dd1a8f7348-01', '[{"sku": "POSTER", "quantity": 4, "unit_price": 3500}]');
INSERT INTO public.orders VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', 4800, '2027-01-02 14:54:07.444981+00', '2027-01-02 14:54:09.444981+00', '2027-01-02 14:54:09.483474+00', NULL, true, false, 'cancelled', 'deadline_passed', 'needs_attention', 'choreography', 'refund-parked', '\xf8983fc455263a7e9978a7b39fdc4850', '00-ccf392dce2a3f07345b1ceec3a60f9dd-8bc14d37c6b39372-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.orders VALUES ('01a2d6e4-df3e-771a-a318-db129ee65629', 4800, '2027-01-02 14:54:13.313798+00', '2127-01-02 15:54:13.313798+00', NULL, NULL, false, false, 'pending', NULL, 'pending', 'parallel', 'queued-for-the-orchestrator', '\xae41654e25235397cdc04958b9a695ed', '00-9d8c76dad49b65aa7810d9cfe7bb9560-00df2544a614cd34-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.orders VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', 4800, '2027-01-02 14:54:13.370451+00', '2127-01-02 15:54:13.370451+00', NULL, NULL, false, false, 'pending', NULL, 'pending', 'choreography', 'charging', '\xf8848371cfb44e672fc8f64a1c0b78c8', '00-3b3068483549abcad204f988b66e237b-65c46f84071e1a4c-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.orders VALUES ('01a2d6e4-e407-7d4a-9fce-a72a7fc371a7', 4800, '2027-01-02 14:54:14.541998+00', '2127-01-02 15:54:14.541998+00', NULL, NULL, false, false, 'pending', NULL, 'pending', 'choreography', 'in-the-outbox', '\xaaf25aae7e6bfdbb63726f8293115da5', '00-cc91cf0a5aaf8d4a9280493ad81a7284-59f81ffbd5fe410f-01', '[{"sku": "MUG", "quantity": 4, "unit_price": 1200}]');
INSERT INTO public.product VALUES ('MUG', 'Exactly-once mug', 'Stoneware, 350 ml. Fill it twice and it holds one coffee.', 1200, false, 1);
INSERT INTO public.product VALUES ('TEE', 'Eventually consistent T-shirt', 'Organic cotton. Both sleeves agree in the end.', 2500, false, 1);
INSERT INTO public.product VALUES ('HOODIE', 'Outbox hoodie', 'Heavy fleece, with a front pocket that loses nothing.', 5900, false, 1);
INSERT INTO public.product VALUES ('NOTEBOOK', 'Write-ahead notebook', 'A5, dotted, 192 pages. Append only.', 900, false, 1);
INSERT INTO public.product VALUES ('STICKERS', 'Tombstone stickers', 'A sheet of twelve, for things undone before they were done.', 400, false, 1);
INSERT INTO public.product VALUES ('BEANS', 'Café crème beans', 'A medium roast, 500 g, for long-running transactions.', 1450, false, 1);
INSERT INTO public.product VALUES ('POSTER', 'Two generals poster', 'A signed print. Only three were made.', 3500, false, 1);
INSERT INTO public.product VALUES ('CAP', 'Cap', '', 1500, false, 1);
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6ad-7664-abd5-b7d851e4d73a', '2027-01-02 14:54:07.027598+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6f2-75f1-a51e-2d31eb68b54e', '2027-01-02 14:54:07.112658+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c780-7724-b263-1569a2232542', '2027-01-02 14:54:07.242919+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7c7-702c-8fb2-d2642d488b1e', '2027-01-02 14:54:07.320707+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7db-7022-b69a-209289e9764f', '2027-01-02 14:54:07.354022+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c802-76b1-bb6f-15969ffe2757', '2027-01-02 14:54:07.376575+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c819-7659-a1c3-08e6090f8b6b', '2027-01-02 14:54:07.398505+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c81b-734e-bb84-9b1f9f28a4ae', '2027-01-02 14:54:07.398505+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d05f-716c-b4ba-338a92280b4e', '2027-01-02 14:54:09.508678+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d08f-73f0-ba27-8b578378fc61', '2027-01-02 14:54:09.560495+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d847-72ee-a980-e282ed7492e1', '2027-01-02 14:54:11.532541+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d84b-7696-9452-c4689f4cca2b', '2027-01-02 14:54:11.545826+00');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c423-71da-ad8d-b31ca973e777', '01a2d6e4-c423-71da-ad8d-b31d1effe33b', NULL, '2027-01-02 14:54:06.372035+00', 'sent', 'ProductsChanged', '{"products":[{"sku":"BEANS","name":"Café crème beans","description":"A medium roast, 500 g, for long-running transactions.","price":1450,"retired":false,"revision":1},{"sku":"HOODIE","name":"Outbox hoodie","description":"Heavy fleece, with a front pocket that loses nothing.","price":5900,"retired":false,"revision":1},{"sku":"MUG","name":"Exactly-once mug","description":"Stoneware, 350 ml. Fill it twice and it holds one coffee.","price":1200,"retired":false,"revision":1},{"sku":"NOTEBOOK","name":"Write-ahead notebook","description":"A5, dotted, 192 pages. Append only.","price":900,"retired":false,"revision":1},{"sku":"POSTER","name":"Two generals poster","description":"A signed print. Only three were made.","price":3500,"retired":false,"revision":1},{"sku":"STICKERS","name":"Tombstone stickers","description":"A sheet of twelve, for things undone before they were done.","price":400,"retired":false,"revision":1},{"sku":"TEE","name":"Eventually consistent T-shirt","description":"Organic cotton. Both sleeves agree in the end.","price":2500,"retired":false,"revision":1}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c56e-74bc-bffe-8c23f5ed7f60', '01a2d6e4-c56e-74bc-bffe-8c241fd102ba', NULL, '2027-01-02 14:54:06.702384+00', 'sent', 'ProductsChanged', '{"products":[{"sku":"CAP","name":"Cap","description":"","price":1500,"retired":false,"revision":1}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c5c3-77fc-b976-7e5dc0465d5c', NULL, '2027-01-02 14:54:06.787338+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b","saga":"orchestration","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:06.787131Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6b6-70fb-9dcf-47f351bef835', '01a2d6e4-c6ad-7664-abd5-b7d851e4d73a', '2027-01-02 14:54:07.030974+00', 'sent', 'OrderConfirmed', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b","total":4800}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c718-726b-94f4-0e1bcb1d3341', NULL, '2027-01-02 14:54:07.128127+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","saga":"orchestration","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_card_visa_chargeDeclined","deadline":"2127-01-02T15:54:07.127875Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c78d-7413-b41f-821301068c69', '01a2d6e4-c780-7724-b263-1569a2232542', '2027-01-02 14:54:07.245157+00', 'sent', 'OrderCancelled', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","reason":"payment_declined"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c7f1-7732-b000-ed528ab544fe', NULL, '2027-01-02 14:54:07.345984+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2","saga":"choreography","lines":[{"sku":"POSTER","quantity":4}],"charge":{"amount":14000,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:07.345819Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c812-73c1-aed9-b4d2a2928256', '01a2d6e4-c802-76b1-bb6f-15969ffe2757', '2027-01-02 14:54:07.378073+00', 'sent', 'OrderCancelled', '{"order_id":"01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2","reason":"out_of_stock"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c855-760a-9e0a-79a4c14c20e0', NULL, '2027-01-02 14:54:07.445195+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29","saga":"choreography","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_sandbox_refund_fails","deadline":"2027-01-02T14:54:09.444981Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c855-760a-9e0a-79a5db227a95', NULL, '2027-01-02 14:54:09.48346+00', 'kept', 'Deadline', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d04b-7444-8748-e81d2a868516', NULL, '2027-01-02 14:54:09.48365+00', 'sent', 'OrderCancelled', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29","reason":"deadline_passed"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d04b-7444-8748-e81e3fa977dc', NULL, '2027-01-02 14:54:11.514356+00', 'kept', 'RepeatOutcome', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d83a-751e-924d-7a54bf036d5e', NULL, '2027-01-02 14:54:11.514506+00', 'sent', 'OrderCancelled', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29","reason":"deadline_passed"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-df3e-771a-a318-db129ee65629', '01a2d6e4-df41-75af-88d2-f73ad7ef6da2', NULL, '2027-01-02 14:54:13.31398+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-df3e-771a-a318-db129ee65629","saga":"parallel","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:13.313798Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df7a-725a-bffc-1b41086458f9', NULL, '2027-01-02 14:54:13.370636+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-df78-797c-8f19-a295d11a3f6f","saga":"choreography","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_sandbox_slow","deadline":"2127-01-02T15:54:13.370451Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-e407-7d4a-9fce-a72a7fc371a7', '01a2d6e4-e40e-747a-adc2-eb886d27104d', NULL, '2027-01-02 14:54:14.542204+00', 'sent', 'OrderPlaced', '{"order_id":"01a2d6e4-e407-7d4a-9fce-a72a7fc371a7","saga":"choreography","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:14.541998Z"}}');
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.725748+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 28000241);
INSERT INTO sagabus.outbox VALUES ('01a2d6e4-e40e-747a-adc2-eb886d27104d', '2027-01-02 14:54:16.542837+00', '{"specversion":"1.0","id":"01a2d6e4-e40e-747a-adc2-eb886d27104d","source":"order","type":"OrderPlaced","time":"2027-01-02T14:54:14.542184194Z","correlationid":"01a2d6e4-e407-7d4a-9fce-a72a7fc371a7","label":"choreography","traceparent":"00-cc91cf0a5aaf8d4a9280493ad81a7284-1bb7a86710bd855a-01","data":{"order_id":"01a2d6e4-e407-7d4a-9fce-a72a7fc371a7","saga":"choreography","lines":[{"sku":"MUG","quantity":4}],"charge":{"amount":4800,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:14.541998Z"}}}');
INSERT INTO sagabus.promise VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', 'reminder', '01a2d6e4-d83a-751e-924d-7a558849dcd5', '2027-01-02 14:54:15.514369+00', NULL, 0, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d643833612d373531652d393234642d376135353838343964636435222c22736f75726365223a226f72646572222c2274797065223a225265706561744f7574636f6d65222c2274696d65223a22323032372d30312d30325431343a35343a31312e3531343532363431395a222c22636f7272656c6174696f6e6964223a2230316132643665342d633835312d376533392d393635312d383236386466353939653239222c226c6162656c223a2263686f72656f677261706879222c227472616365706172656e74223a2230302d63636633393264636532613366303733343562316365656333613630663964642d653638343430303531613734313862662d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d633835312d376533392d393635312d383236386466353939653239222c2272657065617473223a327d7d', NULL, NULL);
INSERT INTO sagabus.promise VALUES ('01a2d6e4-df3e-771a-a318-db129ee65629', 'reminder', '01a2d6e4-df42-7667-b93a-052079b8b8e9', '2127-01-02 15:54:13.313798+00', NULL, 0, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d646634322d373636372d623933612d303532303739623862386539222c22736f75726365223a226f72646572222c2274797065223a22446561646c696e65222c2274696d65223a22323032372d30312d30325431343a35343a31332e3331343030343837335a222c22636f7272656c6174696f6e6964223a2230316132643665342d646633652d373731612d613331382d646231323965653635363239222c226c6162656c223a22706172616c6c656c222c227472616365706172656e74223a2230302d39643863373664616434396236356161373831306439636665376262393536302d303064663235343461363134636433342d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d646633652d373731612d613331382d646231323965653635363239227d7d', NULL, NULL);
INSERT INTO sagabus.promise VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', 'reminder', '01a2d6e4-df7a-725a-bffc-1b42005641a4', '2127-01-02 15:54:13.370451+00', NULL, 0, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d646637612d373235612d626666632d316234323030353634316134222c22736f75726365223a226f72646572222c2274797065223a22446561646c696e65222c2274696d65223a22323032372d30312d30325431343a35343a31332e3337303636303836305a222c22636f7272656c6174696f6e6964223a2230316132643665342d646637382d373937632d386631392d613239356431316133663666222c226c6162656c223a2263686f72656f677261706879222c227472616365706172656e74223a2230302d33623330363834383335343961626361643230346639383862363665323337622d363563343666383430373165316134632d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d646637382d373937632d386631392d613239356431316133663666227d7d', NULL, NULL);
INSERT INTO sagabus.promise VALUES ('01a2d6e4-e407-7d4a-9fce-a72a7fc371a7', 'reminder', '01a2d6e4-e40e-747a-adc2-eb89fd9c642a', '2127-01-02 15:54:14.541998+00', NULL, 0, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d653430652d373437612d616463322d656238396664396336343261222c22736f75726365223a226f72646572222c2274797065223a22446561646c696e65222c2274696d65223a22323032372d30312d30325431343a35343a31342e3534323232373434395a222c22636f7272656c6174696f6e6964223a2230316132643665342d653430372d376434612d396663652d613732613766633337316137222c226c6162656c223a2263686f72656f677261706879222c227472616365706172656e74223a2230302d63633931636630613561616638643461393238303439336164383161373238342d353966383166666264356665343130662d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d653430372d376434612d396663652d613732613766633337316137227d7d', NULL, NULL);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_idempotency_key_key UNIQUE (idempotency_key);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.product
    ADD CONSTRAINT product_pkey PRIMARY KEY (sku);
ALTER TABLE ONLY sagabus.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (correlation_id, message_id);
ALTER TABLE ONLY sagabus.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sagabus.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagabus.promise
    ADD CONSTRAINT promise_pkey PRIMARY KEY (correlation_id, key);
CREATE INDEX orders_by_decision ON public.orders USING btree (decided_at) WHERE (decided_at IS NOT NULL);
CREATE INDEX orders_by_status ON public.orders USING btree (status, id) WHERE (settlement = 'done'::text);
CREATE INDEX orders_unsettled ON public.orders USING btree (settlement, id) WHERE (settlement <> 'done'::text);
CREATE INDEX inbox_at_idx ON sagabus.inbox USING btree (at);
CREATE INDEX journal_at_idx ON sagabus.journal USING btree (at);
CREATE INDEX journal_correlation_id_idx ON sagabus.journal USING btree (correlation_id);
CREATE INDEX outbox_due_idx ON sagabus.outbox USING btree (due);
CREATE INDEX promise_due_idx ON sagabus.promise USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX promise_generation_idx ON sagabus.promise USING btree (generation) WHERE (due IS NULL);
