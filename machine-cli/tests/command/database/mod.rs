//! The commands on a database. Every store must give the same transcripts.

mod reading;
mod relations;
mod shop;
mod sqlite;
mod steering;
mod versions;

macro_rules! on_each_store {
    ($($module:ident::$test:ident),* $(,)?) => {
        on_each_store!(@ on_sqlite, Sqlite, cfg(all()), $($module::$test),*);
        on_each_store!(@ on_postgres, Postgres, ignore = "needs the servers: scripts/server-tests", $($module::$test),*);
        on_each_store!(@ on_mysql, Mysql, ignore = "needs the servers: scripts/server-tests", $($module::$test),*);
        on_each_store!(@ on_mongodb, Mongodb, ignore = "needs the servers: scripts/server-tests", $($module::$test),*);
    };
    (@ $name:ident, $kind:ident, $attribute:meta, $($module:ident::$test:ident),*) => {
        mod $name {
            $(#[tokio::test(flavor = "multi_thread")]
            #[$attribute]
            async fn $test() {
                super::$module::$test(super::shop::Shop::open(super::shop::Kind::$kind).await).await;
            })*
        }
    };
}

on_each_store![
    reading::list_filters_and_counts,
    reading::list_pages_through_all,
    reading::list_finds_work_that_no_engine_takes_up,
    reading::show_and_history_say_why,
    relations::indexes_regions_children_and_feeds_are_found,
    steering::an_engine_does_what_follows_each_change,
    steering::what_cannot_be_done_changes_nothing,
    steering::purge_deletes_only_what_it_named,
    versions::publish_and_deprecate_steer_new_instances,
    versions::diff_agrees_with_the_engine,
];
