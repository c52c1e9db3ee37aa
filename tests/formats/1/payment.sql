CREATE SCHEMA sagabus;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.payment (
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
INSERT INTO public._sqlx_migrations VALUES (1, 'tables', '2027-01-02 14:54:05.643716+00', true, '\x84d9c059f72df995db831e373900a3f14ff6aa55e967f969711766721f0f3fcc6ae8f556e0668f81b12590c67345b2ee', 23824996);
INSERT INTO public.payment VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '{"paid": {"intent": "pi_01a2d6e4c66675a8b754794d4d9b09a6"}}');
INSERT INTO public.payment VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '{"reversed": {"intent": "pi_01a2d6e4c751774296334cea672f414f", "refunded": false}}');
INSERT INTO public.payment VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '{"reversed": {"intent": null, "refunded": false}}');
INSERT INTO public.payment VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '{"reversal_failed": {"cause": "the provider refused the refund (declined)", "intent": "pi_01a2d6e4c87e7764922a84aee506662b", "failures": 1}}');
INSERT INTO public.payment VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '{"confirming": {"intent": "pi_01a2d6e4df9f7351a33446984701249f"}}');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c632-71af-bab7-559eb794926f', '2027-01-02 14:54:06.917853+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c743-774f-8258-45e7b5ab95b1', '2027-01-02 14:54:07.176651+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7a2-7317-a1ef-59d6561b8c25', '2027-01-02 14:54:07.293933+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c7f1-7732-b000-ed528ab544fe', '2027-01-02 14:54:07.359394+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c812-73c1-aed9-b4d2a2928256', '2027-01-02 14:54:07.385739+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c855-760a-9e0a-79a4c14c20e0', '2027-01-02 14:54:07.458239+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c866-7684-8900-cad50968f7fb', '2027-01-02 14:54:07.472756+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.505885+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d83a-751e-924d-7a54bf036d5e', '2027-01-02 14:54:11.530202+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df7a-725a-bffc-1b41086458f9', '2027-01-02 14:54:13.388962+00');
INSERT INTO sagabus.inbox VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df8c-7168-a5bc-7fadc4dc042d', '2027-01-02 14:54:13.399842+00');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c64a-750b-8500-b84c36908f26', '01a2d6e4-c632-71af-bab7-559eb794926f', '2027-01-02 14:54:06.978851+00', 'kept', 'OpenIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c682-7450-a9a9-83435528901a', '01a2d6e4-c632-71af-bab7-559eb794926f', '2027-01-02 14:54:07.00129+00', 'kept', 'ConfirmIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b', '01a2d6e4-c699-752a-8bdc-637b7741ecb1', '01a2d6e4-c632-71af-bab7-559eb794926f', '2027-01-02 14:54:07.001549+00', 'sent', 'PaymentSucceeded', '{"order_id":"01a2d6e4-c5b7-7808-b8fd-b0f43a7ba79b"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c749-7286-81a1-49929ef6636a', '01a2d6e4-c743-774f-8258-45e7b5ab95b1', '2027-01-02 14:54:07.198645+00', 'kept', 'OpenIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c75e-7747-8d61-a542e28050a9', '01a2d6e4-c743-774f-8258-45e7b5ab95b1', '2027-01-02 14:54:07.21842+00', 'kept', 'ConfirmIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c772-7338-a382-a8b3b4b21712', '01a2d6e4-c743-774f-8258-45e7b5ab95b1', '2027-01-02 14:54:07.218593+00', 'sent', 'PaymentDeclined', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","code":"generic_decline"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7c6-7661-bc4d-48bc2747cb9b', '01a2d6e4-c7a2-7317-a1ef-59d6561b8c25', '2027-01-02 14:54:07.323799+00', 'kept', 'ReverseIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c70c-74cf-9578-76e1c41aa287', '01a2d6e4-c7db-7022-b69a-209289e9764f', '01a2d6e4-c7a2-7317-a1ef-59d6561b8c25', '2027-01-02 14:54:07.323961+00', 'sent', 'PaymentReversed', '{"order_id":"01a2d6e4-c70c-74cf-9578-76e1c41aa287","refunded":false}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2', '01a2d6e4-c81b-734e-bb84-9b1f9f28a4ae', '01a2d6e4-c812-73c1-aed9-b4d2a2928256', '2027-01-02 14:54:07.387175+00', 'sent', 'PaymentReversed', '{"order_id":"01a2d6e4-c7ee-7889-8ddb-b4c40cb076e2","refunded":false}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c872-70ee-821d-7d64633e1172', '01a2d6e4-c866-7684-8900-cad50968f7fb', '2027-01-02 14:54:07.497342+00', 'kept', 'OpenIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d062-70d5-a320-0e18f44d513a', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.551664+00', 'kept', 'ReverseIntent', NULL);
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d08f-73f0-ba27-8b578378fc61', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.551858+00', 'sent', 'ReversalFailed', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29","cause":"the provider refused the refund (declined)"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d08f-73f0-ba27-8b58905dd233', '01a2d6e4-d04b-7444-8748-e81d2a868516', '2027-01-02 14:54:09.552824+00', 'parked', 'ReverseIntent', 'the provider refused the refund (declined)');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-c889-717b-93f3-f0207359784d', '01a2d6e4-c866-7684-8900-cad50968f7fb', '2027-01-02 14:54:10.511785+00', 'kept', 'ConfirmIntent', 'its result came too late, and was dropped');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', '01a2d6e4-d84b-7696-9452-c4689f4cca2b', '01a2d6e4-d83a-751e-924d-7a54bf036d5e', '2027-01-02 14:54:11.531914+00', 'sent', 'ReversalFailed', '{"order_id":"01a2d6e4-c851-7e39-9651-8268df599e29","cause":"the provider refused the refund (declined)"}');
INSERT INTO sagabus.journal VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', '01a2d6e4-df9a-7508-9d73-b61945a4b5b9', '01a2d6e4-df8c-7168-a5bc-7fadc4dc042d', '2027-01-02 14:54:13.422725+00', 'kept', 'OpenIntent', NULL);
INSERT INTO sagabus.migrations VALUES (1, 'tables', '2027-01-02 14:54:05.705732+00', true, '\x6f9eff7ad6ad5ff2d39ca760b2410d14f61eb64ead533684e53910bcf672163735e63228e4bafe91255dd2b20419bbfb', 28027082);
INSERT INTO sagabus.promise VALUES ('01a2d6e4-c851-7e39-9651-8268df599e29', 'provider', '01a2d6e4-d08f-73f0-ba27-8b58905dd233', NULL, '2027-01-02 14:54:09.548774+00', 1, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d643038662d373366302d626132372d386235383930356464323333222c22736f75726365223a227061796d656e74222c2274797065223a2252657665727365496e74656e74222c2274696d65223a22323032372d30312d30325431343a35343a30392e3535313930353337385a222c22636f7272656c6174696f6e6964223a2230316132643665342d633835312d376533392d393635312d383236386466353939653239222c22636175736174696f6e6964223a2230316132643665342d643034622d373434342d383734382d653831643261383638353136222c226c6162656c223a2263686f72656f677261706879222c227472616365706172656e74223a2230302d63636633393264636532613366303733343562316365656333613630663964642d656338313939303534383438373034612d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d633835312d376533392d393635312d383236386466353939653239222c22696e74656e74223a2270695f3031613264366534633837653737363439323261383461656535303636363262222c226661696c75726573223a317d7d', 'the provider refused the refund (declined)', 'the provider refused the refund (declined)');
INSERT INTO sagabus.promise VALUES ('01a2d6e4-df78-797c-8f19-a295d11a3f6f', 'provider', '01a2d6e4-dfae-7093-b0ce-7495142bc0dc', '2027-01-02 14:54:17.422826+00', NULL, 0, 'promise', '\x7b227370656376657273696f6e223a22312e30222c226964223a2230316132643665342d646661652d373039332d623063652d373439353134326263306463222c22736f75726365223a227061796d656e74222c2274797065223a22436f6e6669726d496e74656e74222c2274696d65223a22323032372d30312d30325431343a35343a31332e3432323832363737385a222c22636f7272656c6174696f6e6964223a2230316132643665342d646637382d373937632d386631392d613239356431316133663666222c22636175736174696f6e6964223a2230316132643665342d646638632d373136382d613562632d376661646334646330343264222c226c6162656c223a2263686f72656f677261706879222c227472616365706172656e74223a2230302d33623330363834383335343961626361643230346639383862363665323337622d616465396637616566396538313633342d3031222c2264617461223a7b226f726465725f6964223a2230316132643665342d646637382d373937632d386631392d613239356431316133663666222c22696e74656e74223a2270695f3031613264366534646639663733353161333334343639383437303132343966227d7d', NULL, NULL);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.payment
    ADD CONSTRAINT payment_pkey PRIMARY KEY (order_id);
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
