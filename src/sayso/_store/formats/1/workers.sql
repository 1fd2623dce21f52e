CREATE TABLE offers (
    call_id {id} PRIMARY KEY,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    edition TEXT NOT NULL,
    offered_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    taken_until DOUBLE PRECISION NOT NULL
);
CREATE INDEX offers_in_order ON offers (agent, offered_at);
-- One row for each tool that a worker has.
CREATE TABLE workers (
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    id TEXT NOT NULL,
    edition TEXT NOT NULL,
    present_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, tool, id)
);
CREATE INDEX workers_by_id ON workers (id);
