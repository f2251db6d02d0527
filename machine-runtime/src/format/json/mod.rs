//! Users' values as JSON, checked to come back as they were.

mod finite;

use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A context or an event, as the JSON text that the store keeps.
#[derive(Clone)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// The text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The value that the text stands for.
    ///
    /// # Errors
    /// If the text does not fit `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_str())
    }

    pub(crate) fn string(text: &str) -> Self {
        Self(serde_json::value::to_raw_value(text).unwrap_or_default().into())
    }

    /// What a store holds as a context. An operator must be able to look at one that is not even JSON.
    pub(crate) fn stored(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_else(|_| Self::string(&String::from_utf8_lossy(bytes)))
    }

    /// The value's text, and the value read back from it. Going on with that copy makes a live instance behave as a
    /// recovered one would.
    pub(crate) fn round_trip<T: Serialize + DeserializeOwned>(value: &T) -> Result<(Self, T), String> {
        let json = Self::of(value)?;
        let copy = json.decode().map_err(|error| format!("its JSON cannot be read back: {error}"))?;
        Ok((json, copy))
    }

    pub(crate) fn of<T: Serialize>(value: &T) -> Result<Self, String> {
        let json = Self(serde_json::value::to_raw_value(value).map_err(|error| error.to_string())?.into());
        // JSON writes NaN as null, which an `Option` would read back as `None` without complaint.
        if json.as_str().contains("null") {
            finite::check(value).map_err(|error| error.to_string())?;
        }
        Ok(json)
    }

    /// A hash that is the same for one value in every call, deployment and release.
    pub(crate) fn fingerprint(&self) -> u64 {
        match self.decode::<Value>() {
            Ok(mut value) => {
                normalize(&mut value, true);
                stable_hash(&[&value.to_string()])
            }
            Err(_) => stable_hash(&[self.as_str()]),
        }
    }

    /// [`fingerprint`](Self::fingerprint) rounds integers beyond 64 bits to floats. If the value has any, this is a
    /// second hash, in which every digit counts.
    pub(crate) fn exact_fingerprint(&self) -> Option<u64> {
        Some(quote_wide_integers(self.as_str())?.parse::<Self>().ok()?.fingerprint())
    }
}

/// The text with each integer that does not fit 64 bits made a string, or `None` if it has no such integer.
fn quote_wide_integers(text: &str) -> Option<String> {
    let (mut quoted, mut copied) = (String::new(), 0);
    let mut bytes = text.bytes().enumerate().peekable();
    while let Some((start, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while let Some((_, byte)) = bytes.next().filter(|&(_, byte)| byte != b'"') {
                    if byte == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'-' | b'0'..=b'9' => {
                let mut end = start + 1;
                while bytes.next_if(|(_, byte)| byte.is_ascii_digit() || b"+-.eE".contains(byte)).is_some() {
                    end += 1;
                }
                let number = &text[start..end];
                let is_integer = !number.contains(['.', 'e', 'E']);
                if is_integer && number.parse::<u64>().is_err() && number.parse::<i64>().is_err() {
                    quoted.extend([&text[copied..start], "\"", number, "\""]);
                    copied = end;
                }
            }
            _ => {}
        }
    }
    (copied > 0).then(|| quoted + &text[copied..])
}

/// Takes out what may differ between two sendings of one value.
fn normalize(value: &mut Value, is_outermost: bool) {
    match value {
        // How a float is spelt has changed between versions of serde_json.
        Value::Number(number) if number.is_f64() => {
            *value = format!("\0{:016x}", number.as_f64().unwrap_or_default().to_bits()).into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, false)),
        Value::Object(members) => {
            // A deployment may add an optional field. The outermost key is an event's name.
            members.retain(|_, member| is_outermost || !member.is_null());
            // A `HashMap` has no order.
            members.sort_keys();
            members.values_mut().for_each(|member| normalize(member, false));
        }
        _ => {}
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(raw.into()))
    }
}

/// Encodes a call's arguments for generated code.
///
/// # Errors
/// If they would not come back as they are.
pub fn arguments<T: Serialize + DeserializeOwned>(tuple: &T) -> Result<String, String> {
    Json::round_trip(tuple).map(|(json, _)| json.to_string())
}

/// Decodes what [`arguments`] wrote.
///
/// # Errors
/// If the action's parameters have changed since.
pub fn parameters<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("its stored arguments do not fit its parameters: {error}"))
}

/// FNV-1a, which is stored and so must be the same on every platform and in every release.
pub(crate) fn stable_hash(parts: &[&str]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0]);
    }
    hasher.finish()
}

/// Reads a value of the user's type. `what` names it for the error, as in "its context".
pub(crate) fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| format!("{what} cannot be read: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(text: &str) -> u64 {
        text.parse::<Json>().unwrap().fingerprint()
    }

    #[test]
    fn a_fingerprint_follows_the_value_and_not_its_spelling() {
        let pay = fingerprint(r#"{"Pay":{"a":1e16,"b":[1]}}"#);
        assert_eq!(pay, fingerprint(r#"{"Pay":{"b":[1],"note":null,"a":1e+16}}"#));
        assert_eq!(pay, stable_hash(&[r#"{"Pay":{"a":"\u00004341c37937e08000","b":[1]}}"#]));
        assert_ne!(pay, fingerprint(r#"{"Pay":{"a":1e16,"b":[1,null]}}"#));
        assert_ne!(fingerprint(r#"{"Pay":null}"#), fingerprint(r#"{"Void":null}"#));
    }

    #[test]
    fn only_integers_beyond_64_bits_are_quoted() {
        let narrow = r#"["\"18446744073709551616\\",18446744073709551615,-9223372036854775808,1e+30,2.5E-3]"#;
        assert_eq!(quote_wide_integers(narrow), None);
        let wide = quote_wide_integers(r#"{"é":[18446744073709551616,-9223372036854775809]}"#);
        assert_eq!(wide.unwrap(), r#"{"é":["18446744073709551616","-9223372036854775809"]}"#);
    }
}
