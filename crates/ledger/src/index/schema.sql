-- See `Head`.
CREATE TABLE head (one INTEGER PRIMARY KEY, json TEXT NOT NULL);

-- Every commit. An invalid one has a fault and no id.
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    commit_id TEXT NOT NULL,
    id TEXT,
    actor TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    unattended INTEGER NOT NULL DEFAULT 0,
    -- The key's owner, a space and the key.
    idempotency_key TEXT,
    fault TEXT,
    repaired INTEGER NOT NULL DEFAULT 0,
    -- The missing or corrupt object that caused the fault.
    lost_object TEXT
);
CREATE UNIQUE INDEX events_by_id ON events (id);
CREATE INDEX events_by_key ON events (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX faults ON events (position) WHERE fault IS NOT NULL AND NOT repaired;

-- The events that touched each item.
CREATE TABLE history (subject TEXT, position INTEGER, PRIMARY KEY (subject, position)) WITHOUT ROWID;

-- Each member's latest event.
CREATE TABLE actors (name TEXT PRIMARY KEY, position INTEGER NOT NULL, time_ms INTEGER NOT NULL) WITHOUT ROWID;

-- Orders, messages and requests, in the order they were made.
CREATE TABLE items (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    author TEXT NOT NULL,
    holder TEXT,
    is_open INTEGER NOT NULL,
    -- See `Rank`.
    rank INTEGER NOT NULL,
    touched_ms INTEGER NOT NULL,
    files TEXT,
    reviewer TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX items_by_state ON items (kind, state, touched_ms);
CREATE INDEX items_by_holder ON items (holder, rank) WHERE is_open;
CREATE INDEX items_by_author ON items (author, kind) WHERE is_open;

-- How many items of a kind are in each state, how many messages each member was sent, and how many
-- files were added on each day. Also the counts of open items and of timers: see `inbox.rs`.
CREATE TABLE tallies (kind TEXT, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (kind, name)) WITHOUT ROWID;

CREATE TABLE links (target TEXT, source TEXT, PRIMARY KEY (target, source)) WITHOUT ROWID;

-- The pinned Inputs of unfinished orders.
CREATE TABLE pins (path TEXT, object TEXT, subject TEXT, PRIMARY KEY (path, object, subject)) WITHOUT ROWID;

CREATE TABLE timers (
    id TEXT PRIMARY KEY,
    limit_name TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    code TEXT NOT NULL,
    agent TEXT NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX timers_by_age ON timers (limit_name, code, agent, since_ms, id);

CREATE TABLE acknowledged (id TEXT, code TEXT, subject TEXT, PRIMARY KEY (id, code, subject)) WITHOUT ROWID;

CREATE TABLE news (agent TEXT, position INTEGER, subject TEXT, PRIMARY KEY (agent, position, subject)) WITHOUT ROWID;
