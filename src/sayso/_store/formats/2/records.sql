-- Records have new fields that restrict what may run, such as the hash of a tool's code and a
-- person's revoked credentials. An older Sayso would ignore them, so it must refuse this ledger.

-- A call whose record can't be read has the state 'damaged', and so no longer holds up the others.
CREATE INDEX calls_damaged ON calls (seq) WHERE state = 'damaged';
