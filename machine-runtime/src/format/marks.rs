//! What a record notes about a trigger that is being fired, in the list that is stored as `skip`.
//!
//! Release 0.1.0 reads each item there as an action to leave out, and keeps the list as it is. No action's name starts
//! with `~`, so the other marks pass through that release unharmed, and it does with the record what it always did.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::record::{Name, RowName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum Mark {
    /// An operator said to leave this action out.
    Skip(Name),
    /// The event came as a letter, which is kept if its row fails unless a decision has used it up.
    Letter { is_kept: bool },
    /// An earlier try has done these calls of the row, or of the creation, for good.
    Done { row: Option<RowName>, calls: Vec<usize> },
    /// The [`RowName::twin`] of the row under way.
    Twin(u64),
}

impl Mark {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        Some(match words.next()? {
            "~letter" => Self::Letter { is_kept: true },
            "~used-letter" => Self::Letter { is_kept: false },
            "~twin" => Self::Twin(words.next()?.parse().ok()?),
            "~done" => {
                let mut calls: Vec<usize> =
                    words.next()?.split(',').map(|call| call.parse().ok()).collect::<Option<_>>()?;
                calls.sort_unstable();
                let row = match words.next() {
                    Some(structure) => {
                        Some(RowName { structure: structure.parse().ok()?, twin: words.next()?.parse().ok()? })
                    }
                    None => None,
                };
                Self::Done { row, calls }
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skip(action) => f.write_str(action),
            Self::Letter { is_kept: true } => f.write_str("~letter"),
            Self::Letter { is_kept: false } => f.write_str("~used-letter"),
            Self::Twin(twin) => write!(f, "~twin {twin}"),
            Self::Done { row, calls } => {
                write!(f, "~done {}", calls.iter().map(usize::to_string).collect::<Vec<_>>().join(","))?;
                row.iter().try_for_each(|RowName { structure, twin }| write!(f, " {structure} {twin}"))
            }
        }
    }
}

impl From<String> for Mark {
    fn from(text: String) -> Self {
        Self::parse(&text).unwrap_or(Self::Skip(text.into()))
    }
}

impl From<Mark> for String {
    fn from(mark: Mark) -> Self {
        mark.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_keep_their_stored_spelling_and_an_unknown_one_passes_through() {
        let stored = r#"["notify","~letter","~used-letter","~twin 1","~done 0,2 77 1","~done 0","~later 5"]"#;
        let marks = [
            Mark::Skip("notify".into()),
            Mark::Letter { is_kept: true },
            Mark::Letter { is_kept: false },
            Mark::Twin(1),
            Mark::Done { row: Some(RowName { structure: 77, twin: 1 }), calls: vec![0, 2] },
            Mark::Done { row: None, calls: vec![0] },
            Mark::Skip("~later 5".into()),
        ];
        assert_eq!(serde_json::from_str::<Vec<Mark>>(stored).unwrap(), marks);
        assert_eq!(serde_json::to_string(&marks).unwrap(), stored);
    }
}
