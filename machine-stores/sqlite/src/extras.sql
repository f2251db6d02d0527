CREATE TABLE IF NOT EXISTS @instance_tags (
    machine TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    id TEXT NOT NULL,
    incarnation INTEGER NOT NULL,
    is_unique INTEGER NOT NULL,
    PRIMARY KEY (machine, name, value, id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS @unique_values (
    machine TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    id TEXT NOT NULL,
    incarnation INTEGER NOT NULL,
    PRIMARY KEY (machine, name, value)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS @early_mail (
    machine TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    place INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    receipt BLOB NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (machine, name, value, delivered, idempotency_key)
);
CREATE INDEX IF NOT EXISTS #early_mail_expiry ON @early_mail (machine, expires_at);

CREATE TABLE IF NOT EXISTS @feed_outboxes (
    machine TEXT NOT NULL,
    feed TEXT NOT NULL,
    id TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    token INTEGER,
    PRIMARY KEY (machine, feed, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS #feed_outboxes_due ON @feed_outboxes (machine, feed, due_at);

CREATE TABLE IF NOT EXISTS @feed_changes (
    machine TEXT NOT NULL,
    feed TEXT NOT NULL,
    id TEXT NOT NULL,
    place INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (machine, feed, id, place)
);

CREATE TABLE IF NOT EXISTS @shared_cells (
    machine TEXT NOT NULL,
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (machine, name)
);
