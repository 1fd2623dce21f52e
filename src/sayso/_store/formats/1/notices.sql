-- What happened to requests, until a sender has worked out who is to be told.
CREATE TABLE outbox (
    seq {serial},
    request_id {id} NOT NULL,
    event TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);

-- The channels that senders have announced. One sender at a time holds each.
CREATE TABLE channels (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    route TEXT NOT NULL,
    holder TEXT,
    held_until DOUBLE PRECISION NOT NULL,
    paused_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    trouble TEXT,
    sent_at DOUBLE PRECISION
);

-- One message to one recipient. Its text is written when it is sent, and is never stored.
CREATE TABLE notices (
    seq {serial},
    request_id {id} NOT NULL,
    channel TEXT NOT NULL,
    recipient TEXT NOT NULL,
    occasion TEXT NOT NULL,
    event TEXT NOT NULL,
    person TEXT,
    state TEXT NOT NULL DEFAULT 'waiting',
    attempts INTEGER NOT NULL DEFAULT 0,
    created_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    reference TEXT,
    problem TEXT,
    UNIQUE (request_id, channel, recipient, occasion)
);
CREATE INDEX notices_waiting ON notices (channel, due_at) WHERE state = 'waiting';
CREATE INDEX notices_troubled ON notices (channel) WHERE problem IS NOT NULL;

-- Each pending request that was announced, and when its next reminder or escalation is due.
CREATE TABLE reminders (
    request_id {id} PRIMARY KEY,
    told_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION
);
CREATE INDEX reminders_due ON reminders (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE devices (id TEXT PRIMARY KEY, person TEXT NOT NULL, record TEXT NOT NULL);

-- Signed requests from Slack, kept while their signatures are valid, to refuse a replay.
CREATE TABLE slack_signatures (signature TEXT PRIMARY KEY, seen_at DOUBLE PRECISION NOT NULL);
