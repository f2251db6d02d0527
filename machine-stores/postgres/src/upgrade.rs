//! The steps of the upgrade.

use machine_sql::upgrade::Step;

pub(crate) const SHELF: Step = Step {
    name: "shelf",
    check: "SELECT 1 FROM pg_trigger WHERE tgrelid = to_regclass('@instances') AND tgname = '#unshelve'
        AND tgenabled IN ('O', 'A')",
    script: include_str!("upgrade/shelf.sql"),
};

pub(crate) const EXTRAS: Step = Step {
    name: "extras",
    check: "SELECT 1 WHERE has_table_privilege(to_regclass('@shared_cells'), 'SELECT')",
    script: include_str!("upgrade/extras.sql"),
};

/// An instance under a lease is about to be committed again, so the wide index of groups leaves it out.
pub(crate) const LISTING: Step = Step {
    name: "listing",
    check: "SELECT 1 WHERE to_regclass('@instances_group') IS NULL AND to_regclass('@instances_busy') IS NOT NULL",
    script: include_str!("upgrade/listing.sql"),
};

/// A view that was upgraded before its server was still lacks `security_invoker`.
pub(crate) const OVERVIEW: Step = Step {
    name: "overview",
    check: "SELECT 1 FROM pg_class WHERE oid = to_regclass('@overview') AND pg_relation_is_updatable(oid, false) = 0
        AND (current_setting('server_version_num')::int < 150000 OR 'security_invoker=true' = ANY (reloptions))",
    script: include_str!("upgrade/overview.sql"),
};
