-- The tenant that a row belongs to, or '' for none. Each index on it is partial, so a ledger
-- without tenants pays nothing for it. A table is made again where its keys must include the tenant.
ALTER TABLE calls ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE requests ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE grants ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE pauses ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE changelog ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE offers ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE channels ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE notices ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE devices ADD tenant TEXT NOT NULL DEFAULT '';

CREATE INDEX calls_of_tenant ON calls (tenant, seq) WHERE tenant <> '';
CREATE INDEX calls_of_tenant_by_chat ON calls (tenant, chat_id, seq)
    WHERE tenant <> '' AND chat_id IS NOT NULL;
CREATE INDEX calls_of_tenant_open ON calls (tenant, state, deadline)
    WHERE tenant <> '' AND deadline IS NOT NULL;
CREATE INDEX calls_of_tenant_unknown ON calls (tenant, state, seq)
    WHERE tenant <> '' AND state = 'unknown';
CREATE INDEX requests_of_tenant ON requests (tenant, state, seq) WHERE tenant <> '';
DROP INDEX requests_pending;
CREATE INDEX requests_pending ON requests (seq, agent, chat_id, tenant) WHERE state = 'pending';
CREATE INDEX grants_of_tenant ON grants (tenant, seq) WHERE tenant <> '';
CREATE INDEX changelog_of_tenant ON changelog (tenant, seq) WHERE tenant <> '';
CREATE INDEX pauses_by_tenant ON pauses (tenant);
CREATE INDEX tokens_by_tenant ON tokens (tenant);
CREATE INDEX tokens_expiring ON tokens (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX channels_by_tenant ON channels (tenant);
CREATE INDEX devices_by_tenant ON devices (tenant, person);

-- The sealed settings of a channel that a tenant made.
ALTER TABLE channels ADD settings TEXT;

ALTER TABLE people RENAME TO old_people;
CREATE TABLE people (
    tenant TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    email TEXT,
    slack_id TEXT,
    subject TEXT,
    record TEXT NOT NULL,
    PRIMARY KEY (tenant, name),
    UNIQUE (tenant, email),
    UNIQUE (tenant, slack_id),
    UNIQUE (tenant, subject)
);
INSERT INTO people SELECT '', name, email, slack_id, subject, record FROM old_people;
DROP TABLE old_people;
CREATE INDEX people_in_any_case ON people (tenant, LOWER(name));

ALTER TABLE chats RENAME TO old_chats;
CREATE TABLE chats (
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    pending INTEGER NOT NULL,
    is_waiting INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, id, tenant)
);
INSERT INTO chats SELECT '', agent, id, pending, is_waiting, created_at, updated_at FROM old_chats;
DROP TABLE old_chats;
CREATE INDEX chats_in_order ON chats (agent, is_waiting, updated_at);
CREATE INDEX chats_of_tenant ON chats (tenant, agent, is_waiting, updated_at) WHERE tenant <> '';

ALTER TABLE workers RENAME TO old_workers;
CREATE TABLE workers (
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    id TEXT NOT NULL,
    edition TEXT NOT NULL,
    present_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, tool, tenant, id)
);
INSERT INTO workers SELECT '', agent, tool, id, edition, present_until FROM old_workers;
DROP TABLE old_workers;
CREATE INDEX workers_by_id ON workers (id);
