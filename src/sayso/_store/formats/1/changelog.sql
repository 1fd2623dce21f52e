CREATE TABLE changelog (seq {serial}, record TEXT NOT NULL);
