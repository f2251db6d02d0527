CREATE OR REPLACE FUNCTION @unshelve() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off AS $$
BEGIN
    UPDATE @inbox SET machine = NEW.machine WHERE instance = NEW.number AND machine <> NEW.machine;
    RETURN NULL;
END $$;
DO $$ BEGIN
    CREATE TRIGGER #unshelve AFTER UPDATE ON @instances FOR EACH ROW
    WHEN (OLD.takes_mail = 0 AND OLD.lease IS NULL AND (NEW.takes_mail = 1 OR NEW.lease IS NOT NULL))
    EXECUTE FUNCTION @unshelve();
EXCEPTION WHEN duplicate_object THEN NULL;
END $$;
