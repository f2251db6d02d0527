//! The stored formats: the kinds of document that the engine hands to a store, and users' values inside them.
//!
//! | Document | Type |
//! |---|---|
//! | A record's body | [`record::Body`] |
//! | A journal page | [`journal::PageBody`] |
//! | A receipt | [`receipt`] |
//! | A letter | [`event::IncomingEvent`] |
//! | A definition | [`definition::Definition`] |
//! | A change in a feed | [`change::ChangeBody`] |
//! | A cell | [`cell`] |
//!
//! Each kind numbers its formats by itself. A program reads every number up to its own, and writes the lowest that can
//! hold the document, so that older programs can go on serving whatever uses nothing new. Where a field was renamed in
//! the code, `serde(rename)` keeps its stored name.

pub(crate) mod cell;
pub(crate) mod change;
pub mod definition;
pub(crate) mod event;
pub(crate) mod family;
pub(crate) mod index;
pub(crate) mod journal;
pub(crate) mod json;
pub(crate) mod lanes;
mod marks;
pub(crate) mod receipt;
pub(crate) mod record;
#[cfg(test)]
mod spellings;
pub(crate) mod trace;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

/// One kind of stored document.
pub(crate) trait Document: DeserializeOwned {
    /// The highest format of this kind that this release reads.
    const NEWEST_FORMAT: u32;
}

/// The `format` field of a document, whose kind this release reads up to `NEWEST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(crate) struct Format<const NEWEST: u32>(u32);

impl<const NEWEST: u32> Format<NEWEST> {
    /// The format that every release reads.
    pub const FIRST: Self = Self(1);

    /// The first format, unless the document has something that release 0.1.0 would drop or misread.
    pub const fn second_if(has_more: bool) -> Self {
        const { assert!(NEWEST >= 2) };
        Self(if has_more { 2 } else { 1 })
    }
}

impl<const NEWEST: u32> Default for Format<NEWEST> {
    fn default() -> Self {
        Self::FIRST
    }
}

impl<'de, const NEWEST: u32> Deserialize<'de> for Format<NEWEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = u32::deserialize(deserializer)?;
        if (1..=NEWEST).contains(&number) {
            return Ok(Self(number));
        }
        let known = if NEWEST == 1 { "format 1".to_owned() } else { format!("formats 1 to {NEWEST}") };
        Err(serde::de::Error::custom(format_args!("this release reads {known}, not {number}")))
    }
}

/// Whether a later release wrote these bytes, as opposed to their being damaged.
pub(crate) fn is_newer<D: Document>(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Numbered {
        format: u32,
    }
    serde_json::from_slice(bytes).is_ok_and(|Numbered { format }| format > D::NEWEST_FORMAT)
}

pub(crate) fn encode(document: &impl Serialize) -> Vec<u8> {
    // Most bodies and pages fit, and so are never moved.
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, document).expect("the engine's own types have string keys and no fallible field");
    bytes
}

/// `what` names the document for the error, as in "its record".
pub(crate) fn decode<D: Document>(what: &str, bytes: &[u8]) -> Result<D, String> {
    serde_json::from_slice(bytes).map_err(|error| {
        let verdict = if is_newer::<D>(bytes) { "was written by a newer release" } else { "cannot be read" };
        format!("{what} {verdict}: {error}")
    })
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Sample<const NEWEST: u32> {
        format: Format<NEWEST>,
    }

    impl<const NEWEST: u32> Document for Sample<NEWEST> {
        const NEWEST_FORMAT: u32 = NEWEST;
    }

    #[test]
    fn each_kind_reads_up_to_its_own_number_and_starts_from_the_lowest() {
        let numbered = |number: u32| format!(r#"{{"format":{number}}}"#).into_bytes();
        let readable = [0, 1, 2, 3, 4].map(|number| decode::<Sample<3>>("it", &numbered(number)).is_ok());
        assert_eq!(readable, [false, true, true, true, false]);
        assert!(is_newer::<Sample<1>>(&numbered(2)) && !is_newer::<Sample<3>>(&numbered(2)));
        assert_eq!(encode(&Sample::<3>::default()), numbered(1));
    }
}
