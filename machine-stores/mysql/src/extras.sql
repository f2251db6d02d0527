CREATE TABLE IF NOT EXISTS @instance_tags (
    machine VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    value VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    incarnation BIGINT NOT NULL,
    is_unique BIGINT NOT NULL,
    PRIMARY KEY (machine, name, value, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @unique_values (
    machine VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    value VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    incarnation BIGINT NOT NULL,
    PRIMARY KEY (machine, name, value)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @early_mail (
    machine VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    value VARBINARY(255) NOT NULL,
    delivered BIGINT NOT NULL,
    idempotency_key VARBINARY(255) NOT NULL,
    place BIGINT NOT NULL,
    sent_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    receipt LONGBLOB NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (machine, name, value, delivered, idempotency_key),
    KEY #early_mail_expiry (machine, expires_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @feed_outboxes (
    machine VARBINARY(255) NOT NULL,
    feed VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    due_at BIGINT NOT NULL,
    token BIGINT,
    PRIMARY KEY (machine, feed, id),
    KEY #feed_outboxes_due (machine, feed, due_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @feed_changes (
    machine VARBINARY(255) NOT NULL,
    feed VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    place BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (machine, feed, id, place)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @shared_cells (
    machine VARBINARY(255) NOT NULL,
    name VARBINARY(255) NOT NULL,
    revision BIGINT NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (machine, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @upgrades (step VARBINARY(64) PRIMARY KEY) ENGINE = InnoDB;
INSERT IGNORE INTO @upgrades VALUES ('extras');
COMMIT;
