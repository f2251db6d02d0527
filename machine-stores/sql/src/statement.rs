//! Statements and rows, in a form that every driver can take and give.

use std::vec;

use machine_runtime::store::{InstanceKey, Status, StoreError, StoreErrorKind, Timestamp, VersionStatus};

/// A parameter, or a cell of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// SQL's `NULL`.
    Null,
    /// Any integer.
    Int(i64),
    /// Text.
    Text(String),
    /// Bytes, or text that has not been checked.
    Bytes(Vec<u8>),
    /// An array of at least one value, all of one kind and none null. Only PostgreSQL takes one.
    List(Vec<Value>),
}

macro_rules! values {
    ($($type:ty: $value:ident => $result:expr,)*) => {
        $(impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $result
            }
        })*
    };
}

values! {
    i64: number => Self::Int(number),
    u32: number => Self::Int(number.into()),
    // Only a bound such as `u64::MAX` can be too large, since stored numbers fit.
    u64: number => Self::Int(number.try_into().unwrap_or(i64::MAX)),
    usize: number => Self::Int(number.try_into().unwrap_or(i64::MAX)),
    bool: flag => Self::Int(flag.into()),
    Timestamp: time => Self::Int(time.millis()),
    &str: text => Self::Text(text.to_owned()),
    &[u8]: bytes => Self::Bytes(bytes.to_vec()),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// SQL with its parameters. It names tables as `Tables::expand` reads them, and parameters as `$1`, `$2` and so on.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    /// The text, which holds nothing that came from a user.
    pub sql: String,
    /// The parameters.
    pub values: Vec<Value>,
}

impl Statement {
    /// A statement with no parameters yet.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// Gives the next parameter.
    #[must_use]
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Gives the next two parameters: the machine and the id.
    #[must_use]
    pub fn bind_instance(self, instance: &InstanceKey) -> Self {
        self.bind(&*instance.machine).bind(&*instance.id)
    }

    /// Gives the next parameter, and returns its name for use in the text.
    pub fn parameter(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    /// Gives the next parameters, and returns their names.
    pub fn parameters(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|value| self.parameter(value.clone())).collect()
    }

    /// Goes on with a condition: each comparison that has a value to compare with.
    pub fn and_each<'a>(&mut self, comparisons: impl IntoIterator<Item = (&'a str, Option<Value>)>) {
        for (comparison, value) in comparisons {
            if let Some(value) = value {
                let value = self.parameter(value);
                self.sql += &format!(" AND {comparison} {value}");
            }
        }
    }
}

/// A row whose cells are taken from left to right.
#[derive(Debug)]
pub struct Row(vec::IntoIter<Value>);

impl Row {
    /// A row of these cells.
    pub fn new(cells: Vec<Value>) -> Self {
        Self(cells.into_iter())
    }

    /// The next cell, or an error if the database holds something else there.
    pub fn take<T: Cell>(&mut self) -> Result<T, StoreError> {
        self.0.next().and_then(T::read).ok_or_else(|| {
            let message = format!("the store holds a damaged row: a column that should be {} is not", T::EXPECTED);
            StoreError::new(StoreErrorKind::Incompatible, message)
        })
    }
}

/// What a cell can be read as.
pub trait Cell: Sized {
    /// Describes a valid cell.
    const EXPECTED: &str;

    /// The cell's content, if it is valid.
    fn read(value: Value) -> Option<Self>;
}

macro_rules! cells {
    ($($type:ty, $expected:literal: $value:ident => $result:expr,)*) => {
        $(impl Cell for $type {
            const EXPECTED: &str = $expected;

            fn read($value: Value) -> Option<Self> {
                $result
            }
        })*
    };
}

cells! {
    i64, "an integer": value => if let Value::Int(number) = value { Some(number) } else { None },
    u64, "an integer of 0 or more": value => i64::read(value)?.try_into().ok(),
    u32, "an integer of 32 bits": value => i64::read(value)?.try_into().ok(),
    usize, "a size": value => i64::read(value)?.try_into().ok(),
    bool, "0 or 1": value => i64::read(value)?.try_into().ok(),
    Timestamp, "a time in milliseconds": value => i64::read(value).map(Timestamp::from_millis),
    Vec<u8>, "bytes": value => match value {
        Value::Bytes(bytes) => Some(bytes),
        Value::Text(text) => Some(text.into_bytes()),
        Value::Null | Value::Int(_) | Value::List(_) => None,
    },
    String, "UTF-8 text": value => String::from_utf8(Vec::read(value)?).ok(),
    Status, "the status of an instance": value => String::read(value)?.parse().ok(),
    VersionStatus, "the status of a version": value => String::read(value)?.parse().ok(),
}

impl<T: Cell> Cell for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn read(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::read(value).map(Some) }
    }
}

/// Builds one of the contract's structs from its default, since they are not exhaustive.
macro_rules! build {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut built = <$type>::default();
        $(built.$field = $value;)*
        built
    }};
}
pub(crate) use build;
