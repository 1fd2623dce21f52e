CREATE TABLE policies (version TEXT PRIMARY KEY, body TEXT NOT NULL);
-- The version last read from each file, by a hash of its path, so that a change is logged once.
CREATE TABLE policy_files (id TEXT PRIMARY KEY, version TEXT NOT NULL);
