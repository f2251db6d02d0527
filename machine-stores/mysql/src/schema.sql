CREATE TABLE IF NOT EXISTS @format (
    product VARBINARY(16) PRIMARY KEY,
    format BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS @instances (
    number BIGINT AUTO_INCREMENT PRIMARY KEY,
    machine VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    incarnation BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    version BIGINT NOT NULL,
    state VARBINARY(255) NOT NULL,
    entering VARBINARY(255),
    status VARBINARY(16) NOT NULL,
    lease BIGINT,
    wake_at BIGINT,
    takes_mail TINYINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    body LONGBLOB NOT NULL,
    context LONGBLOB NOT NULL,
    UNIQUE KEY #instances_id (machine, id),
    KEY #instances_wake (machine, version, wake_at),
    KEY #instances_group (machine, state, status, version, id, updated_at, created_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @journal (
    instance BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (instance, revision)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @receipts (
    instance BIGINT NOT NULL,
    idempotency_key VARBINARY(255) NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (instance, idempotency_key)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @inbox (
    place BIGINT AUTO_INCREMENT PRIMARY KEY,
    instance BIGINT NOT NULL,
    machine VARBINARY(255) NOT NULL,
    id VARBINARY(255) NOT NULL,
    idempotency_key VARBINARY(255) NOT NULL,
    deferred TINYINT NOT NULL,
    sent_at BIGINT NOT NULL,
    body LONGBLOB NOT NULL,
    UNIQUE KEY #inbox_key (instance, idempotency_key),
    KEY #inbox_head (instance, deferred, place),
    KEY #inbox_due (machine, deferred, place)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @definitions (
    machine VARBINARY(255) NOT NULL,
    version BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    status VARBINARY(16) NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (machine, version)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS @traffic (
    machine VARBINARY(255) NOT NULL,
    version BIGINT NOT NULL,
    edge VARBINARY(2048) NOT NULL,
    taken BIGINT NOT NULL,
    PRIMARY KEY (machine, version, edge)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE OR REPLACE SQL SECURITY INVOKER VIEW @overview AS
SELECT machine, id,
    CONVERT(state USING utf8mb4) AS state,
    CONVERT(entering USING utf8mb4) AS entering,
    CONVERT(status USING utf8mb4) AS status,
    version,
    TIMESTAMP '1970-01-01 00:00:00' + INTERVAL created_at * 1000 MICROSECOND AS created_at,
    TIMESTAMP '1970-01-01 00:00:00' + INTERVAL updated_at * 1000 MICROSECOND AS updated_at,
    CONVERT(context USING utf8mb4) AS context
FROM @instances;

INSERT IGNORE INTO @format VALUES ('machine', 1);
COMMIT;
