CREATE SCHEMA sagabus;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.answer (
    id uuid NOT NULL,
    state jsonb NOT NULL
);
CREATE TABLE public.card (
    id uuid NOT NULL,
    state jsonb NOT NULL
);
CREATE TABLE public.intent (
    id uuid NOT NULL,
    state jsonb NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.refund (
    id uuid NOT NULL,
    state jsonb NOT NULL,
    intent uuid GENERATED ALWAYS AS (((state ->> 'intent'::text))::uuid) STORED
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
INSERT INTO public._sqlx_migrations VALUES (1, 'tables', '2027-01-02 14:54:05.698096+00', true, '\x2111981949baeb7141409c3db2b0366db30d48cbf35294645c094336d45148a46d0c58064623629d71bcbc1f7d029038', 30111200);
INSERT INTO public.answer VALUES ('22d1819c-9237-2db1-a2ad-ae3ea42a11fc', '{"answer": {"body": "{\"id\":\"re_01a2d6e4d07f76d1b8b0bbe775edb0a7\",\"object\":\"refund\",\"payment_intent\":\"pi_01a2d6e4c87e7764922a84aee506662b\",\"amount\":4800,\"currency\":\"usd\",\"status\":\"failed\",\"metadata\":{\"order_id\":\"01a2d6e4-c851-7e39-9651-8268df599e29\"},\"created\":1798901649,\"failure_reason\":\"declined\"}", "status": 200}, "request": "9c5a2fae-e587-76cd-2c6e-90fd05a0d660"}');
INSERT INTO public.intent VALUES ('01a2d6e4-c666-75a8-b754-794d4d9b09a6', '{"amount": 4800, "status": "succeeded", "refunds": 0, "confirms": 1, "currency": "usd", "metadata": {"order_id": "01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}, "refunded": 0, "payment_method": "pm_card_visa"}');
INSERT INTO public.intent VALUES ('01a2d6e4-c751-7742-9633-4cea672f414f', '{"amount": 4800, "status": "canceled", "refunds": 0, "confirms": 1, "currency": "usd", "metadata": {"order_id": "01a2d6e4-c70c-74cf-9578-76e1c41aa287"}, "refunded": 0, "decline_code": "generic_decline", "payment_method": null}');
INSERT INTO public.intent VALUES ('01a2d6e4-c87e-7764-922a-84aee506662b', '{"amount": 4800, "status": "succeeded", "refunds": 1, "confirms": 1, "currency": "usd", "metadata": {"order_id": "01a2d6e4-c851-7e39-9651-8268df599e29"}, "refunded": 0, "payment_method": "pm_sandbox_refund_fails"}');
INSERT INTO public.intent VALUES ('01a2d6e4-df9f-7351-a334-46984701249f', '{"amount": 4800, "status": "succeeded", "refunds": 0, "confirms": 1, "currency": "usd", "metadata": {"order_id": "01a2d6e4-df78-797c-8f19-a295d11a3f6f"}, "refunded": 0, "payment_method": "pm_sandbox_slow"}');
INSERT INTO public.refund VALUES ('01a2d6e4-d07f-76d1-b8b0-bbe775edb0a7', '{"amount": 4800, "intent": "01a2d6e4-c87e-7764-922a-84aee506662b", "status": "failed", "currency": "usd", "metadata": {"order_id": "01a2d6e4-c851-7e39-9651-8268df599e29"}}', DEFAULT);
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.766542+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 34188308);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.answer
    ADD CONSTRAINT answer_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.card
    ADD CONSTRAINT card_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.intent
    ADD CONSTRAINT intent_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.refund
    ADD CONSTRAINT refund_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagabus.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (correlation_id, message_id);
ALTER TABLE ONLY sagabus.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sagabus.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagabus.promise
    ADD CONSTRAINT promise_pkey PRIMARY KEY (correlation_id, key);
CREATE INDEX refund_intent_id_idx ON public.refund USING btree (intent, id);
CREATE INDEX inbox_at_idx ON sagabus.inbox USING btree (at);
CREATE INDEX journal_at_idx ON sagabus.journal USING btree (at);
CREATE INDEX journal_correlation_id_idx ON sagabus.journal USING btree (correlation_id);
CREATE INDEX outbox_due_idx ON sagabus.outbox USING btree (due);
CREATE INDEX promise_due_idx ON sagabus.promise USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX promise_generation_idx ON sagabus.promise USING btree (generation) WHERE (due IS NULL);
