CREATE SCHEMA sagabus;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.saga (
    order_id uuid NOT NULL,
    state jsonb NOT NULL
)
WITH (fillfactor='70');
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
INSERT INTO public._sqlx_migrations VALUES (1, 'tables', '2027-01-02 14:54:05.643356+00', true, '\x643105f507c1d01197f2ca31358a46f373cf650c348a26c0d83e37b815a5abf7125a1f9208ebcce9faba9e181ebcf140', 8276120);
INSERT INTO public.saga VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '"confirmed"');
INSERT INTO public.saga VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '"cancelled"');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c5c3-77fc-b976-7e5dc0465d5c', '2027-01-02 14:54:06.813353+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c60f-76b4-a9bb-acf1bb8d4ece', '2027-01-02 14:54:06.896235+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c699-752a-8bdc-637b7741ecb1', '2027-01-02 14:54:07.017489+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6b6-70fb-9dcf-47f351bef835', '2027-01-02 14:54:07.046978+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c718-726b-94f4-0e1bcb1d3341', '2027-01-02 14:54:07.136604+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c72c-755a-bbe2-d642a8cf7969', '2027-01-02 14:54:07.163088+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c772-7338-a382-a8b3b4b21712', '2027-01-02 14:54:07.22721+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c78d-7413-b41f-821301068c69', '2027-01-02 14:54:07.26278+00');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c5e2-7005-ac9a-b790f23da8da', '01a2d6e4-c5c3-77fc-b976-7e5dc0465d5c', '2027-01-02 14:54:06.818473+00', 'sent', 'ReserveStock', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b","lines":[{"sku":"MUG","quantity":4}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c632-71af-bab7-559eb794926f', '01a2d6e4-c60f-76b4-a9bb-acf1bb8d4ece', '2027-01-02 14:54:06.898251+00', 'sent', 'ChargePayment', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b","charge":{"amount":4800,"payment_method":"pm_card_visa","deadline":"2127-01-02T15:54:06.787131Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6ad-7664-abd5-b7d851e4d73a', '01a2d6e4-c699-752a-8bdc-637b7741ecb1', '2027-01-02 14:54:07.021164+00', 'sent', 'ConfirmOrder', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c6ca-7434-be36-59361efb1d00', '01a2d6e4-c6b6-70fb-9dcf-47f351bef835', '2027-01-02 14:54:07.050041+00', 'sent', 'CommitStock', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c721-70de-a57d-3292f7c4abe7', '01a2d6e4-c718-726b-94f4-0e1bcb1d3341', '2027-01-02 14:54:07.137198+00', 'sent', 'ReserveStock', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","lines":[{"sku":"MUG","quantity":4}]}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c743-774f-8258-45e7b5ab95b1', '01a2d6e4-c72c-755a-bbe2-d642a8cf7969', '2027-01-02 14:54:07.171495+00', 'sent', 'ChargePayment', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","charge":{"amount":4800,"payment_method":"pm_card_visa_chargeDeclined","deadline":"2127-01-02T15:54:07.127875Z"}}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c780-7724-b263-1569a2232542', '01a2d6e4-c772-7338-a382-a8b3b4b21712', '2027-01-02 14:54:07.232073+00', 'sent', 'CancelOrder', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","reason":"payment_declined"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7a2-7317-a1ef-59d5bd4ca550', '01a2d6e4-c78d-7413-b41f-821301068c69', '2027-01-02 14:54:07.266064+00', 'sent', 'ReleaseStock', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7a2-7317-a1ef-59d6561b8c25', '01a2d6e4-c78d-7413-b41f-821301068c69', '2027-01-02 14:54:07.266104+00', 'sent', 'ReversePayment', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287"}');
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.67852+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 23595231);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.saga
    ADD CONSTRAINT saga_pkey PRIMARY KEY (order_id);
ALTER TABLE ONLY sagabus.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (correlation_id, message_id);
ALTER TABLE ONLY sagabus.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sagabus.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagabus.promise
    ADD CONSTRAINT promise_pkey PRIMARY KEY (correlation_id, key);
CREATE INDEX inbox_at_idx ON sagabus.inbox USING btree (at);
CREATE INDEX journal_at_idx ON sagabus.journal USING btree (at);
CREATE INDEX journal_correlation_id_idx ON sagabus.journal USING btree (correlation_id);
CREATE INDEX outbox_due_idx ON sagabus.outbox USING btree (due);
CREATE INDEX promise_due_idx ON sagabus.promise USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX promise_generation_idx ON sagabus.promise USING btree (generation) WHERE (due IS NULL);
