-- The second relation makes the view read-only. The list of machines lets a query by state use the index of groups,
-- whose first column has another collation than the view's. The condition on the lease does the same once the step
-- "listing" has split that index in two.
CREATE OR REPLACE VIEW @overview AS
SELECT machine, id, state, entering, status, version,
    to_timestamp(created_at / 1000.0) AS created_at,
    to_timestamp(updated_at / 1000.0) AS updated_at,
    convert_from(context, 'UTF8') AS context
FROM @instances CROSS JOIN (SELECT) AS read_only
WHERE machine COLLATE "POSIX" = ANY (ARRAY(
        WITH RECURSIVE machines (name) AS (
            (SELECT machine FROM @instances ORDER BY 1 LIMIT 1)
            UNION ALL
            SELECT (SELECT machine FROM @instances WHERE machine > name ORDER BY 1 LIMIT 1)
            FROM machines WHERE name IS NOT NULL)
        SELECT name FROM machines))
    AND (coalesce(lease, -1) < 0 OR coalesce(lease, -1) >= 0)
    -- Before PostgreSQL 15 a view cannot apply its reader's policies, so it shows such a reader nothing.
    AND (SELECT current_setting('server_version_num')::int >= 150000 OR NOT row_security_active('@instances'::regclass));
DO $$
DECLARE reader text;
BEGIN
    IF current_setting('server_version_num')::int >= 150000 THEN
        EXECUTE 'ALTER VIEW @overview SET (security_invoker = true)';
        -- Whoever could read the view now needs the right to its columns in the table.
        FOR reader IN
            SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            FROM pg_class, aclexplode(relacl) WHERE oid = '@overview'::regclass AND privilege_type = 'SELECT'
        LOOP
            EXECUTE 'GRANT SELECT (machine, id, state, entering, status, version, created_at, updated_at, context, lease)
                ON @instances TO ' || reader;
        END LOOP;
    END IF;
END $$;
