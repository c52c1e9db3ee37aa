-- Products and queries are split by this one rule, so whatever is shown can be typed and found.
-- Postgres's own parser would read TEE-42 as a word and a negative number, and MUG.XL as a host.
CREATE FUNCTION words_of(text text) RETURNS text[] STABLE STRICT
RETURN ARRAY(
    SELECT left(word, 64)
    FROM regexp_split_to_table(lower(unaccent(normalize(text, NFKC))), '[^[:alnum:]]+') AS word
    WHERE word <> ''
);

-- Every word must begin some word of the product. Null, which matches nothing, if there is no word.
CREATE FUNCTION prefixes_of(text text) RETURNS tsquery STABLE STRICT
RETURN (SELECT string_agg(DISTINCT quote_literal(word) || ':*', ' & ')::tsquery FROM unnest((words_of(text))[:16]) AS word);

-- Every search reads the whole list of pending entries, so keep it short.
ALTER INDEX product_words_idx SET (gin_pending_list_limit = 128);
