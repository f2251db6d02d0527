//! The three SQL stores, on real files and servers.

/// Runs each of a module's `async fn(Database)` on every kind of database, or on every server.
macro_rules! on {
    (all: $($test:ident),* $(; servers: $($other:ident),*)? $(,)?) => {
        on!(sqlite Sqlite [] $($test)*);
        on!(servers: $($test),* $($(, $other)*)?);
    };
    (servers: $($test:ident),* $(,)?) => {
        on!(postgres Postgres [ignore = "needs PostgreSQL: use scripts/with-servers"] $($test)*);
        on!(pgbouncer Pgbouncer [ignore = "needs PgBouncer: use scripts/with-servers"] $($test)*);
        on!(mysql Mysql [ignore = "needs MySQL: use scripts/with-servers"] $($test)*);
    };
    ($module:ident $kind:ident $attribute:tt $($test:ident)*) => {
        mod $module {
            $(on!(@test $kind $attribute $test);)*
        }
    };
    (@test $kind:ident [$($attribute:meta)?] $test:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])?
        async fn $test() {
            super::$test($crate::database::Database::new($crate::database::Kind::$kind).await).await;
        }
    };
}

mod actions;
mod child;
mod connecting;
mod data;
mod database;
mod engines;
mod files;
mod flow;
mod mysql_server;
mod pools;
mod postgres_server;
mod sessions;
mod setup;
mod shelf;
#[macro_use]
mod transactions;
mod upgrades;
mod user_events;
mod writes;
