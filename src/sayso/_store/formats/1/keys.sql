CREATE TABLE signers (key_id TEXT PRIMARY KEY);
CREATE TABLE checkpoints (
    number BIGINT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    signature TEXT NOT NULL
);
