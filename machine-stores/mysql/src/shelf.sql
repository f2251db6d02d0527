CREATE TRIGGER IF NOT EXISTS @unshelve AFTER UPDATE ON @instances FOR EACH ROW
    UPDATE @inbox FORCE INDEX (#inbox_due) SET machine = NEW.machine
    WHERE OLD.takes_mail = 0 AND OLD.lease IS NULL AND (NEW.takes_mail = 1 OR NEW.lease IS NOT NULL)
        AND machine = CAST(CONCAT('~', NEW.number) AS BINARY);
-- Only a user who may create triggers can see them, so the step leaves a mark for the others.
CREATE TABLE IF NOT EXISTS @upgrades (step VARBINARY(64) PRIMARY KEY) ENGINE = InnoDB;
INSERT IGNORE INTO @upgrades VALUES ('shelf');
COMMIT;
