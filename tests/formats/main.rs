//! Databases that a release wrote stay readable and runnable, and those of a later release are refused untouched.
//!
//! `fixtures/N` holds a database of each kind in format N. Once a format is released, its fixtures never change.

#[path = "../databases/mod.rs"]
mod databases;
mod dump;
mod flow;
mod newer;
mod reader;
mod second;
mod writer;

use std::path::{Path, PathBuf};

use databases::{Database, on_servers};

on_servers!([postgres, mysql, mongodb] [
    reader::the_fixture_is_read_and_finished,
    writer::what_this_release_writes_is_read_and_finished,
    second::the_second_fixture_is_read_and_finished,
    second::what_this_release_writes_in_format_2_is_read_and_finished,
    newer::a_newer_store_is_refused_untouched,
]);

mod sqlite {
    use super::{Database, newer, reader, second, writer};

    #[tokio::test]
    async fn the_fixture_is_read_and_finished() {
        reader::the_fixture_is_read_and_finished(Database::sqlite()).await;
    }

    #[tokio::test]
    async fn what_this_release_writes_is_read_and_finished() {
        writer::what_this_release_writes_is_read_and_finished(Database::sqlite()).await;
    }

    #[tokio::test]
    async fn the_second_fixture_is_read_and_finished() {
        second::the_second_fixture_is_read_and_finished(Database::sqlite()).await;
    }

    #[tokio::test]
    async fn what_this_release_writes_in_format_2_is_read_and_finished() {
        second::what_this_release_writes_in_format_2_is_read_and_finished(Database::sqlite()).await;
    }

    #[tokio::test]
    async fn a_newer_store_is_refused_untouched() {
        newer::a_newer_store_is_refused_untouched(Database::sqlite()).await;
    }
}

fn fixture(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/fixtures/{format}/{name}"))
}
