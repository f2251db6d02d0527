//! Named values that instances are found by, and the mail that waits for one.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Enqueued, MAX_NAME_BYTES, Mail};

/// A named value that an instance has. Indexes, active states in regions, and links to a parent are all tags.
///
/// A tag belongs to one incarnation. Once that is gone the tag is an *orphan*: it matches nothing and holds no value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Tag {
    /// The name. One that starts with `~` is the engine's own.
    pub name: String,
    /// The value, of at most [`MAX_NAME_BYTES`].
    pub value: String,
    /// Whether no other instance of the machine may have it as a unique tag. A search ignores this.
    pub unique: bool,
}

impl Tag {
    /// The name of the tags that [`Filter::state`](super::Filter::state) matches, as well as the record's state.
    pub const LEAF: &str = "~state";

    /// A tag that many instances may have.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), unique: false }
    }

    /// A tag that one instance may have.
    pub fn unique(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { unique: true, ..Self::new(name, value) }
    }

    /// The tag of a state that is active in a region.
    pub fn leaf(state: impl Into<String>) -> Self {
        Self::new(Self::LEAF, state)
    }

    /// The values that an index's expression stands for, sorted and each once: one for what serde writes as a string or
    /// an integer, none for `None`, and those of each item for a sequence. An integer is its decimal digits.
    /// The error says why it is no such value, or is too long.
    pub(crate) fn values(value: &(impl Serialize + ?Sized)) -> Result<Vec<String>, String> {
        let json = serde_json::value::to_raw_value(value).map_err(|error| error.to_string())?;
        let items = if json.get().starts_with('[') {
            serde_json::from_str(json.get()).map_err(|error| error.to_string())?
        } else {
            vec![&*json]
        };
        let mut values = items.into_iter().filter_map(|item| text(item).transpose()).collect::<Result<Vec<_>, _>>()?;
        values.sort_unstable();
        values.dedup();
        Ok(values)
    }
}

/// It reads the JSON's text, since a `serde_json::Value` would round an integer beyond 64 bits.
fn text(json: &RawValue) -> Result<Option<String>, String> {
    let json = json.get();
    let wrong = |kind| Err(format!("a value must be a string or an integer, and this is {kind}"));
    let text = match json.as_bytes() {
        [b'n', ..] => return Ok(None),
        [b't' | b'f', ..] => return wrong("a boolean"),
        [b'[', ..] => return wrong("a sequence inside a sequence"),
        [b'{', ..] => return wrong("a struct, a map or a variant with data"),
        [b'"', ..] => serde_json::from_str(json).map_err(|error| error.to_string())?,
        _ if json.contains(['.', 'e', 'E']) => return wrong("a float"),
        _ => json.to_owned(),
    };
    if text.len() > MAX_NAME_BYTES {
        return Err(format!("a value may have {MAX_NAME_BYTES} bytes, and this has {}", text.len()));
    }
    if text.contains('\0') {
        return Err("a value may not hold a NUL character".into());
    }
    Ok(Some(text))
}

/// A store's answer to a letter for a unique value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Routed {
    /// The instance that has the value. With none, `Added` means that the letter waits for one.
    pub id: Option<String>,
    /// What became of the letter. It is never `NoInstance`.
    pub enqueued: Enqueued,
}

impl Routed {
    /// The answer for a value that the instance `id` has, or none has.
    #[must_use]
    pub fn new(id: Option<String>, enqueued: Enqueued) -> Self {
        Self { id, enqueued }
    }
}

/// What one round of expiry deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expired {
    /// The letters that no instance came for, each with the value that it waited on.
    pub letters: Vec<(Tag, Mail)>,
    /// Whether the round reached its limit.
    pub more: bool,
}

/// A place among a machine's tags, which are in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Cursor {
    /// The tag's name.
    pub name: String,
    /// The tag's value.
    pub value: String,
    /// The id of its instance.
    pub id: String,
}

/// What one round of a sweep deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swept {
    /// The ids of the purged instances whose tags it found, each once.
    pub orphans: Vec<String>,
    /// Where the next round starts, unless this one reached the end.
    pub next: Option<Cursor>,
}

#[cfg(test)]
mod tests {
    use super::Tag;

    #[test]
    fn strings_and_integers_of_any_width_are_values() {
        assert_eq!(Tag::values(&7_u8), Tag::values(&7_i128));
        assert_eq!(Tag::values(&u128::MAX).unwrap(), [u128::MAX.to_string()]);
        assert_eq!(Tag::values(&Some("a\"é")).unwrap(), ["a\"é"]);
        assert_eq!(Tag::values(&[Some(2), None, Some(-1), Some(2)]).unwrap(), ["-1", "2"]);
        assert!(Tag::values(&None::<u8>).unwrap().is_empty());
        assert!(Tag::values(&"é".repeat(127)).is_ok());
    }

    #[test]
    fn anything_else_is_refused_with_its_kind() {
        let cases = [
            (Tag::values(&1.0), "a float"),
            (Tag::values(&1e300), "a float"),
            (Tag::values(&true), "a boolean"),
            (Tag::values(&[[1]]), "a sequence inside"),
            (Tag::values(&(1..2)), "a struct"),
            (Tag::values(&"é".repeat(128)), "this has 256"),
            (Tag::values("a\0"), "NUL"),
        ];
        for (result, reason) in cases {
            assert!(result.as_ref().is_err_and(|error| error.contains(reason)), "{result:?} should say {reason:?}");
        }
    }
}
