-- The hashes of removed people's credentials, kept for a while only so that they can be told why.
CREATE TABLE removed_tokens (hash TEXT PRIMARY KEY, expires_at DOUBLE PRECISION NOT NULL);
