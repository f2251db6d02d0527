//! A whole database as one file: SQLite's own, a script of SQL, or a MongoDB command on each line.

use std::path::PathBuf;

use machine_sqlite::rusqlite::Connection;

use crate::databases::Database;
use crate::fixture;

pub fn path(database: &Database, format: u32) -> PathBuf {
    fixture(format, database.kind).with_extension(match database.kind {
        "sqlite" => "db",
        "mongodb" => "jsonl",
        _ => "sql",
    })
}

pub async fn restore(database: &Database, format: u32) {
    if database.kind == "sqlite" {
        std::fs::write(&database.url, std::fs::read(path(database, format)).unwrap()).unwrap();
    } else {
        let mut script = std::fs::read_to_string(path(database, format)).unwrap();
        // The dump is from PostgreSQL 15, and an older one would have made the view without this.
        if std::env::var("MACHINE_POSTGRES_VERSION").is_ok_and(|version| version.as_str() < "15") {
            script = script.replace(" WITH (security_invoker='true')", "");
        }
        run(database, &script).await;
    }
}

pub async fn run(database: &Database, script: &str) {
    match database.kind {
        #[cfg(feature = "servers")]
        "mongodb" => servers::run_commands(database, script).await,
        #[cfg(feature = "servers")]
        "postgres" | "mysql" => drop(database.sql(script, 0).await),
        _ => Connection::open(&database.url).unwrap().execute_batch(script).unwrap(),
    }
}

pub async fn take(database: &Database) -> Vec<u8> {
    match database.kind {
        #[cfg(feature = "servers")]
        "postgres" => servers::postgres(database).into_bytes(),
        #[cfg(feature = "servers")]
        "mysql" => servers::mysql(database).await.into_bytes(),
        #[cfg(feature = "servers")]
        "mongodb" => servers::mongodb(database).await.into_bytes(),
        _ => {
            run(database, "PRAGMA wal_checkpoint(TRUNCATE)").await;
            std::fs::read(&database.url).unwrap()
        }
    }
}

#[cfg(feature = "servers")]
mod servers {
    use std::path::Path;
    use std::process::Command;

    use machine_mongodb::mongodb::bson::{Bson, Document, doc};
    use machine_mongodb::mongodb::{self, Client};

    use crate::databases::Database;

    fn output(command: &mut Command) -> String {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn postgres(database: &Database) -> String {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-servers");
        let server = output(Command::new(script).args(["--where", "postgres"]));
        let pg_dump = Path::new(server.trim()).canonicalize().unwrap().with_file_name("pg_dump");
        let dump =
            output(Command::new(pg_dump).args(["--column-inserts", "--no-owner", "--no-privileges", &database.url]));
        // Comments, commands for psql, and settings that only some releases of the server have.
        let is_needed = |line: &&str| !["\n", "--", "\\", "SET "].iter().any(|start| line.starts_with(start));
        dump.split_inclusive('\n').filter(is_needed).collect()
    }

    /// The server's package lacks `mysqldump`, so the server is asked to write the same statements.
    pub async fn mysql(database: &Database) -> String {
        let mut statements = Vec::new();
        let tables = "SELECT table_name FROM information_schema.tables
                      WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE' ORDER BY 1";
        for table in database.sql(tables, 0).await {
            statements.extend(database.sql(&format!("SHOW CREATE TABLE {table}"), 1).await);
            let literals = format!(
                "SELECT IF(data_type LIKE '%int', CONCAT('IFNULL(`', column_name, '`, ''NULL'')'),
                        CONCAT('QUOTE(CONVERT(`', column_name, '` USING utf8mb4))'))
                 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '{table}'
                 ORDER BY ordinal_position"
            );
            let literals = database.sql(&literals, 0).await.join(", ");
            let inserts =
                format!("SELECT CONCAT('INSERT INTO {table} VALUES (', CONCAT_WS(', ', {literals}), ')') FROM {table}");
            statements.extend(database.sql(&inserts, 0).await);
        }
        let triggers = "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()";
        for trigger in database.sql(triggers, 0).await {
            let create = database.sql(&format!("SHOW CREATE TRIGGER {trigger}"), 2).await.remove(0);
            statements.push(create.trim_end_matches(';').to_owned());
        }
        let view = database.sql("SHOW CREATE VIEW machine_overview", 1).await.remove(0);
        statements.push(view);
        statements.join(";\n").replace(" DEFINER=`machine`@`%`", "") + ";\n"
    }

    async fn open(database: &Database) -> mongodb::Database {
        Client::with_uri_str(&database.url).await.unwrap().default_database().unwrap()
    }

    pub async fn mongodb(database: &Database) -> String {
        let (database, mut commands) = (open(database).await, Vec::new());
        let mut names = database.list_collection_names().await.unwrap();
        names.sort();
        for name in names {
            let listed = database.run_command(doc! { "listIndexes": &name }).await.unwrap();
            let indexes = listed.get_document("cursor").unwrap().get("firstBatch").unwrap();
            commands.push(doc! { "createIndexes": &name, "indexes": indexes });
            let collection = database.collection::<Document>(&name);
            let mut documents = collection.find(doc! {}).sort(doc! { "_id": 1 }).await.unwrap();
            while documents.advance().await.unwrap() {
                commands.push(doc! { "insert": &name, "documents": [documents.deserialize_current().unwrap()] });
            }
        }
        commands.into_iter().map(|command| Bson::from(command).into_canonical_extjson().to_string() + "\n").collect()
    }

    pub async fn run_commands(database: &Database, script: &str) {
        let database = open(database).await;
        for line in script.lines() {
            let command = Document::try_from(serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap()).unwrap();
            let reply = database.run_command(command).await.unwrap();
            assert!(!reply.contains_key("writeErrors"), "{reply}");
        }
    }
}
