-- `tool` is a hash of a grant's server, tool and user while it is live, and then null.
CREATE TABLE grants (
    seq {serial},
    id {id} NOT NULL UNIQUE,
    tool TEXT,
    agent TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX grants_live ON grants (tool, expires_at) WHERE tool IS NOT NULL;
CREATE TABLE grant_uses (
    grant_id {id} NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (grant_id, number)
);
-- Running totals, so that a window's sum is the difference of two rows.
CREATE TABLE spending (
    account TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    number BIGINT NOT NULL,
    total TEXT NOT NULL,
    PRIMARY KEY (account, at, number)
);
CREATE TABLE denials (
    mark TEXT NOT NULL,
    call_id {id} NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (mark, call_id)
);
CREATE TABLE pauses (scope TEXT PRIMARY KEY, record TEXT NOT NULL);
