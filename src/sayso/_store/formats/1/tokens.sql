CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    parent TEXT,
    expires_at DOUBLE PRECISION,
    record TEXT NOT NULL
);
