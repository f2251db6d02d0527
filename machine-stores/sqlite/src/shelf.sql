CREATE TRIGGER IF NOT EXISTS #unshelve AFTER UPDATE OF takes_mail, lease ON @instances
WHEN OLD.takes_mail = 0 AND OLD.lease IS NULL AND (NEW.takes_mail = 1 OR NEW.lease IS NOT NULL)
BEGIN
    UPDATE @inbox SET machine = NEW.machine WHERE instance = NEW.number AND machine <> NEW.machine;
END;
