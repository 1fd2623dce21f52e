CREATE TABLE people (
    name TEXT PRIMARY KEY,
    email TEXT UNIQUE,
    slack_id TEXT UNIQUE,
    subject TEXT UNIQUE,
    record TEXT NOT NULL
);
CREATE INDEX people_in_any_case ON people (LOWER(name));

-- Who may see a call, and from when. A call with no rows is for every approver to see.
CREATE TABLE audiences (
    call_id {id} NOT NULL,
    name TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (call_id, name)
);

-- Escalations of pending requests that are not yet in their calls' timelines.
CREATE TABLE escalations (
    call_id {id} NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (call_id, due_at)
);
CREATE INDEX escalations_in_order ON escalations (due_at);
