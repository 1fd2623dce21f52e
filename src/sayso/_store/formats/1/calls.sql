-- Each row keeps its record as JSON. The other columns exist to be searched, and most indexes are
-- partial, so that a finished call costs them nothing. The journal only grows: an entry holds the
-- events of one commit, a line each, and the receipt's signature if they ended the call. A call
-- lists its own entries, which spares every commit an index page.
CREATE TABLE calls (
    seq {serial},
    id {id} NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    chat_id TEXT,
    key_scope TEXT,
    state TEXT NOT NULL,
    fingerprint TEXT,
    deadline DOUBLE PRECISION,
    request_id {id},
    revision BIGINT NOT NULL,
    entries TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX calls_by_key ON calls (key_scope) WHERE key_scope IS NOT NULL;
CREATE INDEX calls_by_fingerprint ON calls (fingerprint, seq) WHERE fingerprint IS NOT NULL;
CREATE INDEX calls_by_chat ON calls (chat_id, seq) WHERE chat_id IS NOT NULL;
CREATE INDEX calls_open ON calls (state, deadline) WHERE deadline IS NOT NULL;
CREATE INDEX calls_unknown ON calls (seq) WHERE state = 'unknown';
CREATE TABLE requests (
    seq {serial},
    id {id} NOT NULL UNIQUE,
    call_id {id} NOT NULL,
    agent TEXT NOT NULL,
    chat_id TEXT,
    state TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX requests_pending ON requests (seq, agent, chat_id) WHERE state = 'pending';
CREATE INDEX requests_pending_by_chat ON requests (chat_id, seq, call_id)
    WHERE state = 'pending' AND chat_id IS NOT NULL;
CREATE TABLE journal (
    seq {serial},
    call_id {id} NOT NULL,
    events TEXT NOT NULL,
    signature TEXT
);
{journal_order};
{storage};
CREATE TABLE chats (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    pending INTEGER NOT NULL,
    is_waiting INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, id)
);
CREATE INDEX chats_in_order ON chats (agent, is_waiting, updated_at);
