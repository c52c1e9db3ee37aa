CREATE SCHEMA sagabus;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.receipt (
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    sku text NOT NULL COLLATE pg_catalog."C",
    quantity bigint NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT receipt_quantity_check CHECK ((quantity > 0))
);
CREATE TABLE public.reservation (
    order_id uuid NOT NULL,
    state jsonb NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.stock (
    sku text NOT NULL COLLATE pg_catalog."C",
    received bigint NOT NULL,
    available bigint NOT NULL,
    reserved bigint NOT NULL,
    sold bigint NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    announced boolean DEFAULT false NOT NULL,
    CONSTRAINT stock_available_check CHECK ((available >= 0)),
    CONSTRAINT stock_is_conserved CHECK ((received = ((available + reserved) + sold))),
    CONSTRAINT stock_reserved_check CHECK ((reserved >= 0)),
    CONSTRAINT stock_sold_check CHECK ((sold >= 0))
)
WITH (fillfactor='50');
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
INSERT INTO public._sqlx_migrations VALUES (1, 'tables', '2027-01-02 14:54:05.658479+00', true, '\x45be5cf9d43bd7a3a6de28ec0c247d9c65454d7fcde140417842935dafc543a42e51641d7b6e3ac1558cfb5248b14902', 35660067);
INSERT INTO public._sqlx_migrations VALUES (2, 'demo stock', '2027-01-02 14:54:05.695694+00', true, '\x3d40a41ff9f0b6ac184c56d404a3adfb2baedd58c1a5626c97cc32e4c3958d00e274aaaac9da5703b7159567c862e74a', 18536409);
INSERT INTO public.receipt VALUES ('37d869d0-bba4-46ca-badb-61daa8829329', 'MUG', 1000, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('954c840c-067d-4f5f-9afd-e3c15f147042', 'TEE', 500, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('ef9f4332-1dd3-440e-ba03-a48a34465767', 'HOODIE', 200, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('acbfb246-f369-4919-945b-0ee4d0317c82', 'NOTEBOOK', 1000, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('da586af3-c71f-48c7-a2ea-144c37da9a7b', 'STICKERS', 5000, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('d99996dc-0340-4a22-a530-086453f0c74f', 'BEANS', 300, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.receipt VALUES ('70882294-66e7-400f-bba7-be568cd30daf', 'POSTER', 3, '2027-01-02 14:54:05.695694+00');
INSERT INTO public.reservation VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '{"sold": [{"sku": "MUG", "quantity": 4}]}');
INSERT INTO public.reservation VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '{"released": [{"sku": "MUG", "quantity": 4}]}');
INSERT INTO public.reservation VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '{"refused": {"short": ["POSTER"]}}');
INSERT INTO public.reservation VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '{"released": [{"sku": "MUG", "quantity": 4}]}');
INSERT INTO public.reservation VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '{"held": [{"sku": "MUG", "quantity": 4}]}');
INSERT INTO public.stock VALUES ('BEANS', 300, 300, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('HOODIE', 200, 200, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('NOTEBOOK', 1000, 1000, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('POSTER', 3, 3, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('STICKERS', 5000, 5000, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('TEE', 500, 500, 0, 0, 1, true);
INSERT INTO public.stock VALUES ('MUG', 1000, 992, 4, 4, 8, true);
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c5e2-7005-ac9a-b790f23da8da', '2027-01-02 14:54:06.858276+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6ca-7434-be36-59361efb1d00', '2027-01-02 14:54:07.087824+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c721-70de-a57d-3292f7c4abe7', '2027-01-02 14:54:07.146532+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7a2-7317-a1ef-59d5bd4ca550', '2027-01-02 14:54:07.301873+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c7f1-7732-b000-ed528ab544fe', '2027-01-02 14:54:07.358948+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c812-73c1-aed9-b4d2a2928256', '2027-01-02 14:54:07.384769+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c855-760a-9e0a-79a4c14c20e0', '2027-01-02 14:54:07.458413+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.502348+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d83a-751e-924d-7a54bf036d5e', '2027-01-02 14:54:11.526581+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df7a-725a-bffc-1b41086458f9', '2027-01-02 14:54:13.388011+00');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c60f-76b4-a9bb-acf1bb8d4ece', '01a2d6e4-c5e2-7005-ac9a-b790f23da8da', '2027-01-02 14:54:06.863193+00', 'sent', 'StockReserved', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c66a-711a-a366-ee3185297878', '01a2d6e4-c66a-711a-a366-ee3257b1c116', NULL, '2027-01-02 14:54:06.954431+00', 'sent', 'StockChanged', '{"levels":[{"sku":"BEANS","available":300,"revision":1},{"sku":"HOODIE","available":200,"revision":1},{"sku":"MUG","available":996,"revision":2},{"sku":"NOTEBOOK","available":1000,"revision":1},{"sku":"POSTER","available":3,"revision":1},{"sku":"STICKERS","available":5000,"revision":1},{"sku":"TEE","available":500,"revision":1}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6f2-75f1-a51e-2d31eb68b54e', '01a2d6e4-c6ca-7434-be36-59361efb1d00', '2027-01-02 14:54:07.090766+00', 'sent', 'StockCommitted', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c72c-755a-bbe2-d642a8cf7969', '01a2d6e4-c721-70de-a57d-3292f7c4abe7', '2027-01-02 14:54:07.148361+00', 'sent', 'StockReserved', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7c7-702c-8fb2-d2642d488b1e', '01a2d6e4-c7a2-7317-a1ef-59d5bd4ca550', '2027-01-02 14:54:07.303881+00', 'sent', 'StockReleased', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c802-76b1-bb6f-15969ffe2757', '01a2d6e4-c7f1-7732-b000-ed528ab544fe', '2027-01-02 14:54:07.362148+00', 'sent', 'StockRefused', '{"order_id":"01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2","short":["POSTER"]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c819-7659-a1c3-08e6090f8b6b', '01a2d6e4-c812-73c1-aed9-b4d2a2928256', '2027-01-02 14:54:07.385984+00', 'sent', 'StockReleased', '{"order_id":"01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c866-7684-8900-cad50968f7fb', '01a2d6e4-c855-760a-9e0a-79a4c14c20e0', '2027-01-02 14:54:07.462949+00', 'sent', 'StockReserved', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-ca63-7534-9671-3348f344ca0a', '01a2d6e4-ca63-7534-9671-334985c51584', NULL, '2027-01-02 14:54:07.971496+00', 'sent', 'StockChanged', '{"levels":[{"sku":"MUG","available":992,"revision":6}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d05f-716c-b4ba-338a92280b4e', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.503446+00', 'sent', 'StockReleased', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-d24f-75d5-bd47-5939a3875b43', '01a2d6e4-d24f-75d5-bd47-593a311d082d', NULL, '2027-01-02 14:54:09.999867+00', 'sent', 'StockChanged', '{"levels":[{"sku":"MUG","available":996,"revision":7}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d847-72ee-a980-e282ed7492e1', '01a2d6e4-d83a-751e-924d-7a54bf036d5e', '2027-01-02 14:54:11.527925+00', 'sent', 'StockReleased', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df8c-7168-a5bc-7fadc4dc042d', '01a2d6e4-df7a-725a-bffc-1b41086458f9', '2027-01-02 14:54:13.388746+00', 'sent', 'StockReserved', '{"order_id":"01a2d6e4-df78-797c-8f19-a295d11a3f6f"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-e204-7551-9a5c-4980fa69e19e', '01a2d6e4-e204-7551-9a5c-498115abb2a9', NULL, '2027-01-02 14:54:14.020202+00', 'sent', 'StockChanged', '{"levels":[{"sku":"MUG","available":992,"revision":8}]}');
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.739744+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 25879589);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.receipt
    ADD CONSTRAINT receipt_pkey PRIMARY KEY (idempotency_key);
ALTER TABLE ONLY public.reservation
    ADD CONSTRAINT reservation_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (sku);
ALTER TABLE ONLY sagabus.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (correlation_id, message_id);
ALTER TABLE ONLY sagabus.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sagabus.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagabus.promise
    ADD CONSTRAINT promise_pkey PRIMARY KEY (correlation_id, key);
CREATE INDEX receipt_sku_idx ON public.receipt USING btree (sku);
CREATE INDEX stock_sku_idx ON public.stock USING btree (sku) WHERE (NOT announced);
CREATE INDEX inbox_at_idx ON sagabus.inbox USING btree (at);
CREATE INDEX journal_at_idx ON sagabus.journal USING btree (at);
CREATE INDEX journal_correlation_id_idx ON sagabus.journal USING btree (correlation_id);
CREATE INDEX outbox_due_idx ON sagabus.outbox USING btree (due);
CREATE INDEX promise_due_idx ON sagabus.promise USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX promise_generation_idx ON sagabus.promise USING btree (generation) WHERE (due IS NULL);
