CREATE TABLE @format (
    product TEXT NOT NULL PRIMARY KEY,
    format INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE @instances (
    number INTEGER PRIMARY KEY,
    machine TEXT NOT NULL,
    id TEXT NOT NULL,
    incarnation INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    version INTEGER NOT NULL,
    state TEXT NOT NULL,
    entering TEXT,
    status TEXT NOT NULL,
    lease INTEGER,
    wake_at INTEGER,
    takes_mail INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    context BLOB NOT NULL,
    UNIQUE (machine, id)
);
CREATE INDEX #instances_wake ON @instances (machine, version, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX #instances_group ON @instances (machine, state, status, version, id, updated_at, created_at);

CREATE TABLE @journal (
    instance INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (instance, revision)
);

CREATE TABLE @receipts (
    instance INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (instance, idempotency_key)
) WITHOUT ROWID;

CREATE TABLE @inbox (
    place INTEGER PRIMARY KEY,
    instance INTEGER NOT NULL,
    machine TEXT NOT NULL,
    id TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    deferred INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (instance, idempotency_key)
);
CREATE INDEX #inbox_head ON @inbox (instance, deferred, place);
CREATE INDEX #inbox_due ON @inbox (machine, place) WHERE deferred = 0;

CREATE TABLE @definitions (
    machine TEXT NOT NULL,
    version INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (machine, version)
);

CREATE TABLE @traffic (
    machine TEXT NOT NULL,
    version INTEGER NOT NULL,
    edge TEXT NOT NULL,
    taken INTEGER NOT NULL,
    PRIMARY KEY (machine, version, edge)
) WITHOUT ROWID;

CREATE VIEW @overview AS
SELECT machine, id, state, entering, status, version,
    strftime('%Y-%m-%d %H:%M:%f', created_at / 1000.0, 'unixepoch') AS created_at,
    strftime('%Y-%m-%d %H:%M:%f', updated_at / 1000.0, 'unixepoch') AS updated_at,
    CAST(context AS TEXT) AS context
FROM @instances;

INSERT INTO @format VALUES ('machine', 1);
