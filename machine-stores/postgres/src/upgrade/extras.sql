DO $$
DECLARE given record;
BEGIN
    -- It locks no table that engines use, so it can wait for another process that is taking the same step.
    SET LOCAL lock_timeout = '10s';
    PERFORM pg_advisory_xact_lock(30787916282621541);
    CREATE TABLE @instance_tags (
        machine text COLLATE "C" NOT NULL,
        name text COLLATE "C" NOT NULL,
        value text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL,
        incarnation bigint NOT NULL,
        is_unique bigint NOT NULL,
        PRIMARY KEY (machine, name, value, id)
    );
    CREATE TABLE @unique_values (
        machine text COLLATE "C" NOT NULL,
        name text COLLATE "C" NOT NULL,
        value text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL,
        incarnation bigint NOT NULL,
        PRIMARY KEY (machine, name, value)
    );
    CREATE TABLE @early_mail (
        machine text COLLATE "C" NOT NULL,
        name text COLLATE "C" NOT NULL,
        value text COLLATE "C" NOT NULL,
        delivered bigint NOT NULL,
        idempotency_key text COLLATE "C" NOT NULL,
        place bigint NOT NULL,
        sent_at bigint NOT NULL,
        expires_at bigint NOT NULL,
        receipt bytea NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (machine, name, value, delivered, idempotency_key)
    );
    CREATE INDEX #early_mail_expiry ON @early_mail (machine COLLATE "POSIX", expires_at);
    CREATE TABLE @feed_outboxes (
        machine text COLLATE "C" NOT NULL,
        feed text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL,
        due_at bigint NOT NULL,
        token bigint,
        PRIMARY KEY (machine, feed, id)
    );
    CREATE INDEX #feed_outboxes_due ON @feed_outboxes (machine COLLATE "POSIX", feed COLLATE "POSIX", due_at);
    CREATE TABLE @feed_changes (
        machine text COLLATE "C" NOT NULL,
        feed text COLLATE "C" NOT NULL,
        id text COLLATE "C" NOT NULL,
        place bigint NOT NULL,
        written_at bigint NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (machine, feed, id, place)
    );
    CREATE TABLE @shared_cells (
        machine text COLLATE "C" NOT NULL,
        name text COLLATE "C" NOT NULL,
        revision bigint NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (machine, name)
    );
    -- Whoever has a right to the journal gets it to these tables too.
    FOR given IN
        SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '@journal'::regclass AND privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
    LOOP
        EXECUTE format('GRANT %s ON @instance_tags, @unique_values, @early_mail, @feed_outboxes, @feed_changes,
            @shared_cells TO %s', given.privilege_type, given.role);
    END LOOP;
EXCEPTION WHEN duplicate_table THEN NULL;
END $$;
