CREATE TABLE @format (
    product text PRIMARY KEY,
    format bigint NOT NULL
);

CREATE TABLE @instances (
    number bigint GENERATED ALWAYS AS IDENTITY,
    incarnation bigint NOT NULL,
    revision bigint NOT NULL,
    version bigint NOT NULL,
    takes_mail bigint NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    lease bigint,
    wake_at bigint,
    machine text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    entering text COLLATE "C",
    status text COLLATE "C" NOT NULL,
    body bytea NOT NULL,
    context bytea NOT NULL,
    PRIMARY KEY (machine, id)
);
CREATE INDEX #instances_wake ON @instances (machine, version, wake_at) WHERE wake_at IS NOT NULL;
-- "POSIX" sorts as "C" does. Its other name keeps the planner from using this index for the key's work, or the reverse.
CREATE INDEX #instances_group ON @instances
    (machine COLLATE "POSIX", state, status, version, id COLLATE "POSIX", updated_at, created_at);

CREATE TABLE @journal (
    instance bigint NOT NULL,
    revision bigint NOT NULL,
    written_at bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (instance, revision)
);

CREATE TABLE @receipts (
    instance bigint NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (instance, idempotency_key)
);

CREATE TABLE @inbox (
    place bigint GENERATED ALWAYS AS IDENTITY,
    instance bigint NOT NULL,
    deferred bigint NOT NULL,
    sent_at bigint NOT NULL,
    machine text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (instance, idempotency_key)
);
CREATE INDEX #inbox_head ON @inbox (instance, deferred, place);
CREATE INDEX #inbox_due ON @inbox (machine, deferred, place);

CREATE TABLE @definitions (
    machine text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    revision bigint NOT NULL,
    status text NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (machine, version)
);

CREATE TABLE @traffic (
    machine text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    edge text COLLATE "C" NOT NULL,
    taken bigint NOT NULL,
    PRIMARY KEY (machine, version, edge)
);

CREATE VIEW @overview AS
SELECT machine, id, state, entering, status, version,
    to_timestamp(created_at / 1000.0) AS created_at,
    to_timestamp(updated_at / 1000.0) AS updated_at,
    convert_from(context, 'UTF8') AS context
FROM @instances;

INSERT INTO @format VALUES ('machine', 1);
