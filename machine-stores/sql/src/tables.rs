//! The names of a store's tables, and the format that they are in.

use std::fmt;

use machine_runtime::store::{StoreError, StoreErrorKind};

use crate::Row;

/// The format that this release reads and writes.
pub const FORMAT: i64 = 1;

/// What table names start with, unless the user says otherwise.
pub const DEFAULT_PREFIX: &str = "machine_";

/// Keeps the longest index name within PostgreSQL's 63 bytes, past which it is cut in silence.
const MAX_PART_BYTES: usize = 40;

/// Where a store's tables are. Its parts are safe to put in SQL.
#[derive(Clone, Debug)]
pub struct Tables {
    schema: Option<String>,
    prefix: String,
    quote: char,
    must_exist: bool,
}

impl Tables {
    /// The tables and the view, without their prefix.
    pub const NAMES: [&str; 8] =
        ["format", "instances", "journal", "receipts", "inbox", "definitions", "traffic", "overview"];

    /// Reads `prefix` or `schema.prefix`, for a database that quotes names with `quote`.
    pub fn new(name: &str, quote: char) -> Result<Self, StoreError> {
        let (schema, prefix) = name.split_once('.').map_or((None, name), |(schema, prefix)| (Some(schema), prefix));
        let plain = |part: &str| {
            (1..=MAX_PART_BYTES).contains(&part.len())
                && !part.starts_with(|first: char| first.is_ascii_digit())
                && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        if schema.is_none_or(plain) && (plain(prefix) || (schema.is_some() && prefix.is_empty())) {
            return Ok(Self { schema: schema.map(str::to_owned), prefix: prefix.to_owned(), quote, must_exist: false });
        }
        let message = format!(
            "{name:?} is not a table prefix: use 1 to {MAX_PART_BYTES} of a-z, 0-9 and _, with no digit first, \
             such as \"{DEFAULT_PREFIX}\""
        );
        Err(StoreError::new(StoreErrorKind::Configuration, message))
    }

    /// The same tables, which set-up may then not create.
    pub fn existing(self) -> Self {
        Self { must_exist: true, ..self }
    }

    /// The schema, if one was named.
    pub fn schema(&self) -> Option<&str> {
        self.schema.as_deref()
    }

    /// Whether set-up may not create them.
    pub fn must_exist(&self) -> bool {
        self.must_exist
    }

    /// The prefix, without the schema.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The names that the store takes, as a list of SQL strings.
    pub fn name_list(&self) -> String {
        Self::NAMES.map(|name| format!("'{}{name}'", self.prefix)).join(", ")
    }

    /// Turns each `@table` of `sql` into that table's full name, and each `#index` into a name without the schema.
    pub fn expand(&self, sql: &str) -> String {
        let Self { schema, prefix, quote, .. } = self;
        let schema = schema.as_ref().map(|schema| format!("{quote}{schema}{quote}.")).unwrap_or_default();
        sql.replace('@', &format!("{schema}#")).replace('#', prefix)
    }

    /// Whether the format table is among the `found` rows of [`name_list`](Self::name_list). Set-up makes that table
    /// first, so any other name without it belongs to someone else.
    pub fn is_claimed(&self, found: Vec<Row>) -> Result<bool, StoreError> {
        let names = found.into_iter().map(|mut row| row.take()).collect::<Result<Vec<String>, _>>()?;
        match names.first() {
            None => self.missing(),
            Some(_) if names.contains(&format!("{}format", self.prefix)) => Ok(true),
            Some(name) => Err(incompatible(format!(
                "the table {name} exists but was not made by machine: choose another table prefix"
            ))),
        }
    }

    /// Whether the rows of `SELECT * FROM @format` say that set-up has finished. Refuses any format but ours.
    pub fn is_complete(&self, mut rows: Vec<Row>) -> Result<bool, StoreError> {
        let Some(mut row) = rows.pop() else { return self.missing() };
        match (row.take::<String>().as_deref(), row.take::<i64>()) {
            (Ok("machine"), Ok(FORMAT)) => Ok(true),
            (Ok("machine"), Ok(format)) if format > FORMAT => Err(incompatible(format!(
                "the store has format {format}, but this program reads format {FORMAT}: upgrade the program"
            ))),
            _ => Err(self.foreign_format()),
        }
    }

    fn missing(&self) -> Result<bool, StoreError> {
        if !self.must_exist {
            return Ok(false);
        }
        let message = format!("there are no tables {self}: check the database's name and the prefix");
        Err(StoreError::new(StoreErrorKind::Configuration, message))
    }

    /// The error for a format table that is not as set-up leaves it.
    pub fn foreign_format(&self) -> StoreError {
        let prefix = &self.prefix;
        incompatible(format!("the table {prefix}format is damaged, or was not made by machine"))
    }
}

impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema().map_or(Ok(()), |schema| write!(f, "{schema}."))?;
        write!(f, "{}*", self.prefix)
    }
}

fn incompatible(message: String) -> StoreError {
    StoreError::new(StoreErrorKind::Incompatible, message)
}

#[cfg(test)]
mod tests {
    use super::Tables;

    #[test]
    fn a_schema_qualifies_tables_but_not_indexes() {
        let expand = |name| Tables::new(name, '"').unwrap().expand("#by_id ON @journal");
        assert_eq!(expand("m_"), "m_by_id ON m_journal");
        assert_eq!(expand("order.m_"), r#"m_by_id ON "order".m_journal"#);
        assert_eq!(expand("flows."), r#"by_id ON "flows".journal"#);
    }

    #[test]
    fn only_plain_names_are_prefixes() {
        for name in ["", ".", ".a", "a.b.c", "A_", "1a", "a b", "a;--", "a\"", "é", "a$1", &"a".repeat(41)] {
            assert!(Tables::new(name, '"').is_err(), "{name:?}");
        }
    }
}
