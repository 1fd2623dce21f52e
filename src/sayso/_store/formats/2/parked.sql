-- One row for each paused run that waits to go on. `sealed` is its encrypted state and context.
-- `run_id` and `lease_until` are set while a handler has it. A row is deleted once that has ended.
CREATE TABLE parked (
    id {id} PRIMARY KEY,
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    run_id TEXT,
    lease_until DOUBLE PRECISION NOT NULL,
    parked_at DOUBLE PRECISION NOT NULL,
    sealed TEXT NOT NULL
);
CREATE INDEX parked_in_order ON parked (status, agent, parked_at);
CREATE INDEX parked_by_chat ON parked (chat_id, tenant);

-- Two users may have chats of the same id. This is null for a request from an earlier format.
ALTER TABLE requests ADD user_name TEXT;
