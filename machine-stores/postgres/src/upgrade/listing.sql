-- On a table of more than 10,000 rows, first build the two indexes without holding up the engines:
--   CREATE INDEX CONCURRENTLY #instances_resting ON @instances
--       (machine COLLATE "POSIX", state, status, version, id COLLATE "POSIX", updated_at, created_at)
--       WHERE coalesce(lease, -1) < 0;
--   CREATE INDEX CONCURRENTLY #instances_busy ON @instances (machine COLLATE "POSIX") WHERE coalesce(lease, -1) >= 0;
-- If one of those is interrupted, drop its index and run it again.
-- The conditions avoid IS NULL, so that the planner takes these indexes for no other query about leases.
DO $$ BEGIN
    IF to_regclass('@instances_group') IS NULL THEN
        RETURN;
    END IF;
    IF (SELECT count(*) FROM (SELECT FROM @instances LIMIT 10001) first) <= 10000 THEN
        LOCK @instances;
        CREATE INDEX IF NOT EXISTS #instances_resting ON @instances
            (machine COLLATE "POSIX", state, status, version, id COLLATE "POSIX", updated_at, created_at)
            WHERE coalesce(lease, -1) < 0;
        CREATE INDEX IF NOT EXISTS #instances_busy ON @instances (machine COLLATE "POSIX")
            WHERE coalesce(lease, -1) >= 0;
    END IF;
    IF (SELECT count(*) FROM pg_index
        WHERE indexrelid IN (to_regclass('@instances_resting'), to_regclass('@instances_busy')) AND indisvalid) = 2 THEN
        DROP INDEX IF EXISTS @instances_group;
    ELSE
        RAISE NOTICE 'the step "listing" waits for the two indexes that its comment describes';
    END IF;
END $$;
