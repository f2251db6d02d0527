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
    locate(url)?.open(None).await
}

/// As [`connect`], for an operator's tool, to which a missing file or table is a mistyped name: it creates nothing.
///
/// `prefix` is that of the tables' names, if it is not `machine_`.
pub async fn connect_existing(url: &str, prefix: Option<&str>) -> Result<Arc<dyn Store>, StoreError> {
    locate(url)?.open(Some(prefix.unwrap_or("machine_"))).await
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
    /// `existing` is the prefix of tables that must be there.
    async fn open(self, existing: Option<&str>) -> Result<Arc<dyn Store>, StoreError> {
        macro_rules! open {
            ($store:ty, $any:ident, $existing:ident, $place:expr) => {
                Arc::new(match existing {
                    None => <$store>::$any($place).await?,
                    Some(prefix) => <$store>::$existing($place, prefix).await?,
                })
            };
        }
        Ok(match self {
            Self::File(path) => open!(SqliteStore, open, open_existing, path),
            #[cfg(feature = "postgres")]
            Self::Server { feature: "postgres", url } => {
                open!(machine_postgres::PostgresStore, connect, connect_existing, &url)
            }
            #[cfg(feature = "mysql")]
            Self::Server { feature: "mysql", url } => open!(machine_mysql::MysqlStore, connect, connect_existing, &url),
            #[cfg(feature = "mongodb")]
            Self::Server { feature: "mongodb", url } => {
                open!(machine_mongodb::MongodbStore, connect, connect_existing, &url)
            }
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
