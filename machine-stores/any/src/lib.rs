//! Opens whichever store a URL names, for programs that learn of their database at run time.
//!
//! | URL | Store | Feature |
//! |---|---|---|
//! | `orders.db`, `sqlite:orders.db`, `sqlite:///var/lib/orders.db` | SQLite | |
//! | `postgres://..`, `postgresql://..` | PostgreSQL | `postgres` |
//! | `mysql://..`, `mariadb://..` | MySQL | `mysql` |
//! | `mongodb://..`, `mongodb+srv://..` | MongoDB | `mongodb` |
//!
//! ```no_run
//! # async fn open() -> Result<(), Box<dyn std::error::Error>> {
//! let store = machine_any::connect(&std::env::var("DATABASE_URL")?).await?;
//! # Ok(()) }
//! ```

use std::path::Path;
use std::sync::Arc;

use machine_runtime::store::{Store, StoreError, StoreErrorKind};
use machine_sqlite::SqliteStore;

/// Opens the store, and creates its tables or its SQLite file if they are missing.
///
/// # Errors
///
/// Those of the store, and one that names the feature for a scheme that was not built in. None holds the password.
pub async fn connect(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    locate(url)?.open().await
}

/// As [`connect`], but a SQLite file must be there: to an operator's tool, a missing one is a mistyped name.
pub async fn connect_existing(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    match locate(url)? {
        // Any other failure is one that SQLite explains.
        Location::File(path) if matches!(path.try_exists(), Ok(false)) => {
            Err(misconfigured(format!("there is no SQLite file at {}", path.display())))
        }
        location => location.open().await,
    }
}

enum Location<'a> {
    File(&'a Path),
    Server { feature: &'static str, url: String },
}

fn locate(text: &str) -> Result<Location<'_>, StoreError> {
    let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    let feature = match scheme.as_str() {
        "postgres" | "postgresql" => "postgres",
        "mysql" | "mariadb" => "mysql",
        "mongodb" | "mongodb+srv" => "mongodb",
        "sqlite" if rest.contains('?') => {
            return Err(misconfigured("a sqlite: URL takes no options: leave out the ? and what follows it"));
        }
        "sqlite" => return file(rest.strip_prefix("//").unwrap_or(rest)),
        _ if text.contains("://") => {
            return Err(misconfigured(
                "the URL names no store: it must be a file's path, or start with sqlite:, postgres://, mysql:// or \
                 mongodb://",
            ));
        }
        _ => return file(text),
    };
    Ok(Location::Server { feature, url: format!("{scheme}:{rest}") })
}

fn file(path: &str) -> Result<Location<'_>, StoreError> {
    if path.trim().is_empty() {
        return Err(misconfigured("the store's path or URL is empty"));
    }
    Ok(Location::File(Path::new(path)))
}

impl Location<'_> {
    async fn open(self) -> Result<Arc<dyn Store>, StoreError> {
        Ok(match self {
            Self::File(path) => Arc::new(SqliteStore::open(path).await?),
            #[cfg(feature = "postgres")]
            Self::Server { feature: "postgres", url } => {
                Arc::new(machine_postgres::PostgresStore::connect(&url).await?)
            }
            #[cfg(feature = "mysql")]
            Self::Server { feature: "mysql", url } => Arc::new(machine_mysql::MysqlStore::connect(&url).await?),
            #[cfg(feature = "mongodb")]
            Self::Server { feature: "mongodb", url } => Arc::new(machine_mongodb::MongodbStore::connect(&url).await?),
            Self::Server { feature, url } => {
                let (scheme, _) = url.split_once(':').unwrap_or_default();
                return Err(misconfigured(format!(
                    "this program was built without {scheme}:// stores: build it with `--features {feature}`"
                )));
            }
        })
    }
}

fn misconfigured(message: impl Into<String>) -> StoreError {
    StoreError::new(StoreErrorKind::Configuration, message.into())
}
