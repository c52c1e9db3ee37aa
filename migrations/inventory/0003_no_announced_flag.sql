-- Announcing no longer writes to the stock's rows, so that a sale touches no index.
ALTER TABLE stock DROP announced;
