-- What changed besides calls, and what was refused. A record is hashed as it is stored.
CREATE TABLE changelog (
    seq {serial},
    kind TEXT NOT NULL,
    made_at DOUBLE PRECISION NOT NULL,
    checkpoint BIGINT,
    record TEXT NOT NULL
);
CREATE INDEX changelog_by_kind ON changelog (kind, seq);
CREATE INDEX changelog_unsigned ON changelog (seq) WHERE checkpoint IS NULL;
