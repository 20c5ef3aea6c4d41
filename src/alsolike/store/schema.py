"""The tables. A store has run the first `user_version` of the migrations; to change the schema, append one."""

APPLICATION_ID = 0x414C534C

_FIRST = """
-- One row. Workers compare it on every request, and read again whatever it says has changed.
CREATE TABLE revisions (setup INTEGER NOT NULL, items INTEGER NOT NULL) STRICT;
INSERT INTO revisions VALUES (0, 0);

-- The events of an engine, of engines that share them, or of an app's channel.
CREATE TABLE datasets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,  -- null once it is dropped, until its rows are gone
    channel TEXT NOT NULL,
    is_app INTEGER NOT NULL DEFAULT 0,
    writes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (name, channel)
) STRICT;

-- A history is one range of the key, newest first. The usual values take no room.
CREATE TABLE events (
    dataset INTEGER NOT NULL,
    entity TEXT NOT NULL,
    time INTEGER NOT NULL,
    name TEXT NOT NULL,
    target TEXT NOT NULL,  -- empty if there is none
    id TEXT NOT NULL DEFAULT '',
    repeat INTEGER NOT NULL DEFAULT 0,  -- counts the events that are equal so far
    entity_type TEXT,  -- null for 'user'
    target_type TEXT,  -- null for 'item'
    properties TEXT,
    pr_id TEXT,
    created INTEGER,
    PRIMARY KEY (dataset, entity, time DESC, name, target, id, repeat)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX events_by_id ON events (dataset, id) WHERE id != '';

-- $set, $unset and $delete, in order of arrival.
CREATE TABLE changes (
    number INTEGER PRIMARY KEY,
    dataset INTEGER NOT NULL,
    entity_type TEXT NOT NULL,
    entity TEXT NOT NULL,
    time INTEGER NOT NULL,
    name TEXT NOT NULL,
    id TEXT NOT NULL,
    properties TEXT,
    pr_id TEXT,
    created INTEGER,
    UNIQUE (dataset, id)
) STRICT;
CREATE INDEX changes_by_entity ON changes (dataset, entity_type, entity, time);

-- The sum of each item's changes.
CREATE TABLE items (
    dataset INTEGER NOT NULL,
    item TEXT NOT NULL,
    revision INTEGER NOT NULL,
    time INTEGER,  -- of its newest change
    is_listed INTEGER,
    properties TEXT,
    PRIMARY KEY (dataset, item)
) STRICT;
CREATE INDEX items_by_revision ON items (dataset, revision);

CREATE TABLE imports (
    dataset INTEGER NOT NULL,
    opening TEXT NOT NULL,
    rows INTEGER NOT NULL,
    digest TEXT NOT NULL,
    time INTEGER NOT NULL,
    is_finished INTEGER NOT NULL,
    PRIMARY KEY (dataset, opening, digest)
) STRICT;

CREATE TABLE engines (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    dataset INTEGER NOT NULL,
    config TEXT NOT NULL,  -- as it was sent, with no variable filled in
    tried_at INTEGER NOT NULL DEFAULT 0,  -- when the last training began
    tried_writes INTEGER NOT NULL DEFAULT 0  -- and the dataset's writes then
) STRICT;

CREATE TABLE models (
    id TEXT PRIMARY KEY,
    engine INTEGER NOT NULL,
    role TEXT NOT NULL,
    path TEXT NOT NULL,
    item_revision INTEGER NOT NULL,
    trained INTEGER NOT NULL,
    job TEXT,
    report TEXT,
    staged INTEGER,  -- since when workers are asked to load it
    ready INTEGER NOT NULL DEFAULT 0,  -- how many have
    fault TEXT  -- or why one could not
) STRICT;

CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    engine INTEGER NOT NULL,
    kind TEXT NOT NULL,
    arguments TEXT NOT NULL,
    status TEXT NOT NULL,
    created INTEGER NOT NULL,
    finished INTEGER,
    step TEXT,
    done REAL,
    message TEXT,
    report TEXT
) STRICT;
CREATE INDEX jobs_by_engine ON jobs (engine);
CREATE INDEX unfinished_jobs ON jobs (number) WHERE finished IS NULL;

CREATE TABLE accounts (id TEXT PRIMARY KEY, secret_hash TEXT NOT NULL, created INTEGER NOT NULL) STRICT;
CREATE TABLE grants (
    account TEXT NOT NULL,
    role TEXT NOT NULL,
    resource TEXT NOT NULL,
    PRIMARY KEY (account, role, resource)
) STRICT;
CREATE TABLE access_keys (key_hash TEXT PRIMARY KEY, app INTEGER NOT NULL, events TEXT NOT NULL) STRICT;

-- PredictionIO's statistics, since the server started.
CREATE TABLE tallies (
    app INTEGER NOT NULL,
    hour INTEGER NOT NULL,
    entity_type TEXT NOT NULL,
    target_type TEXT NOT NULL,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (app, hour, entity_type, target_type, name)
) STRICT;
"""

MIGRATIONS = [_FIRST]
