CREATE SCHEMA sagabus;
CREATE EXTENSION IF NOT EXISTS unaccent WITH SCHEMA public;
CREATE FUNCTION public.words_of(text text) RETURNS text[]
    LANGUAGE sql STABLE STRICT
    RETURN ARRAY(SELECT "left"(word.word, 64) AS "left" FROM regexp_split_to_table(lower(public.unaccent(NORMALIZE(words_of.text, NFKC))), '[^[:alnum:]]+'::text) word(word) WHERE (word.word <> ''::text));
CREATE FUNCTION public.prefixes_of(text text) RETURNS tsquery
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT (string_agg(DISTINCT (quote_literal(word.word) || ':*'::text), ' & '::text))::tsquery AS string_agg FROM unnest((public.words_of(prefixes_of.text))[:16]) word(word));
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.availability (
    sku text NOT NULL COLLATE pg_catalog."C",
    available bigint NOT NULL,
    revision bigint NOT NULL,
    as_of timestamp with time zone NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.fault (
    id bigint NOT NULL,
    kind text NOT NULL,
    target text NOT NULL,
    fault jsonb NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_at timestamp with time zone
);
ALTER TABLE public.fault ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.fault_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.product (
    sku text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    description text NOT NULL,
    price bigint NOT NULL,
    retired boolean NOT NULL,
    revision bigint NOT NULL,
    words tsvector NOT NULL,
    as_of timestamp with time zone NOT NULL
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
INSERT INTO public._sqlx_migrations VALUES (1, 'faults', '2027-01-02 14:54:05.699163+00', true, '\x0772ad22b1ed8e1f29690baeb20d5abcafc780c11d76675b0d87eb205cc04cf53337bf133044a0b45d6b123414e133bd', 31706133);
INSERT INTO public._sqlx_migrations VALUES (2, 'catalogue', '2027-01-02 14:54:05.739975+00', true, '\x48610e0fe2fb977a9fc3046e276be128eabdc83ecebefab1ea7536bafb8183ed7f5c9835a1a1a9638c7bafbc3748c595', 34186827);
INSERT INTO public._sqlx_migrations VALUES (3, 'search', '2027-01-02 14:54:05.775412+00', true, '\xa1a58cc85ba399c4a0df501406c1ebdfffb14c5d7b3b6f3af33630aa559be2da7f1831fc7fac4ac3675d812345da8c4b', 21650473);
INSERT INTO public.availability VALUES ('BEANS', 300, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('HOODIE', 200, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('NOTEBOOK', 1000, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('POSTER', 3, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('STICKERS', 5000, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('TEE', 500, 1, '2027-01-02 14:54:06.982592+00');
INSERT INTO public.availability VALUES ('MUG', 992, 8, '2027-01-02 14:54:14.039905+00');
INSERT INTO public.fault OVERRIDING SYSTEM VALUE VALUES (1, 'paused-consumer', 'orchestrator', '{"kind": "paused-consumer", "service": "orchestrator"}', '2027-01-02 14:54:12.733886+00', NULL);
INSERT INTO public.product VALUES ('BEANS', 'Café crème beans', 'A medium roast, 500 g, for long-running transactions.', 1450, false, 1, '''500'' ''a'' ''beans'' ''cafe'' ''creme'' ''for'' ''g'' ''long'' ''medium'' ''roast'' ''running'' ''transactions''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('HOODIE', 'Outbox hoodie', 'Heavy fleece, with a front pocket that loses nothing.', 5900, false, 1, '''a'' ''fleece'' ''front'' ''heavy'' ''hoodie'' ''loses'' ''nothing'' ''outbox'' ''pocket'' ''that'' ''with''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('MUG', 'Exactly-once mug', 'Stoneware, 350 ml. Fill it twice and it holds one coffee.', 1200, false, 1, '''350'' ''and'' ''coffee'' ''exactly'' ''fill'' ''holds'' ''it'' ''ml'' ''mug'' ''once'' ''one'' ''stoneware'' ''twice''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('NOTEBOOK', 'Write-ahead notebook', 'A5, dotted, 192 pages. Append only.', 900, false, 1, '''192'' ''a5'' ''ahead'' ''append'' ''dotted'' ''notebook'' ''only'' ''pages'' ''write''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('POSTER', 'Two generals poster', 'A signed print. Only three were made.', 3500, false, 1, '''a'' ''generals'' ''made'' ''only'' ''poster'' ''print'' ''signed'' ''three'' ''two'' ''were''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('STICKERS', 'Tombstone stickers', 'A sheet of twelve, for things undone before they were done.', 400, false, 1, '''a'' ''before'' ''done'' ''for'' ''of'' ''sheet'' ''stickers'' ''they'' ''things'' ''tombstone'' ''twelve'' ''undone'' ''were''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('TEE', 'Eventually consistent T-shirt', 'Organic cotton. Both sleeves agree in the end.', 2500, false, 1, '''agree'' ''both'' ''consistent'' ''cotton'' ''end'' ''eventually'' ''in'' ''organic'' ''shirt'' ''sleeves'' ''t'' ''tee'' ''the''', '2027-01-02 14:54:06.410249+00');
INSERT INTO public.product VALUES ('CAP', 'Cap', '', 1500, false, 1, '''cap''', '2027-01-02 14:54:06.729968+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c423-71da-ad8d-b31ca973e777', '01a2d6e4-c423-71da-ad8d-b31d1effe33b', '2027-01-02 14:54:06.413122+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c56e-74bc-bffe-8c23f5ed7f60', '01a2d6e4-c56e-74bc-bffe-8c241fd102ba', '2027-01-02 14:54:06.730155+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c66a-711a-a366-ee3185297878', '01a2d6e4-c66a-711a-a366-ee3257b1c116', '2027-01-02 14:54:06.982719+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-ca63-7534-9671-3348f344ca0a', '01a2d6e4-ca63-7534-9671-334985c51584', '2027-01-02 14:54:07.997056+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-d24f-75d5-bd47-5939a3875b43', '01a2d6e4-d24f-75d5-bd47-593a311d082d', '2027-01-02 14:54:10.015825+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-e204-7551-9a5c-4980fa69e19e', '01a2d6e4-e204-7551-9a5c-498115abb2a9', '2027-01-02 14:54:14.040072+00');
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.855204+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 23141129);
SELECT pg_catalog.setval('public.fault_id_seq', 1, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.availability
    ADD CONSTRAINT availability_pkey PRIMARY KEY (sku);
ALTER TABLE ONLY public.fault
    ADD CONSTRAINT fault_pkey PRIMARY KEY (id);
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
CREATE UNIQUE INDEX fault_kind_target_idx ON public.fault USING btree (kind, target) WHERE (ended_at IS NULL);
CREATE INDEX product_words_idx ON public.product USING gin (words) WITH (gin_pending_list_limit='128');
CREATE INDEX inbox_at_idx ON sagabus.inbox USING btree (at);
CREATE INDEX journal_at_idx ON sagabus.journal USING btree (at);
CREATE INDEX journal_correlation_id_idx ON sagabus.journal USING btree (correlation_id);
CREATE INDEX outbox_due_idx ON sagabus.outbox USING btree (due);
CREATE INDEX promise_due_idx ON sagabus.promise USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX promise_generation_idx ON sagabus.promise USING btree (generation) WHERE (due IS NULL);
