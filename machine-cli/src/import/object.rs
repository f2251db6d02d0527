//! A JSON object whose fields are taken one by one, so that whatever is left can be named.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Context, Result, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::quoted;

pub struct Object<'a> {
    /// How a note refers to it, as in `node "allow"`.
    pub title: String,
    /// In the file's order.
    pub fields: Vec<(String, &'a RawValue)>,
}

impl<'a> Object<'a> {
    pub fn new(title: String, value: &'a RawValue) -> Result<Self> {
        let Ok(Fields(fields)) = serde_json::from_str(value.get()) else { bail!("{title} is not a JSON object") };
        let mut keys = HashSet::new();
        if let Some((key, _)) = fields.iter().find(|(key, _)| !keys.insert(key)) {
            bail!("{title} has the key {} twice", quoted(key));
        }
        Ok(Self { title, fields })
    }

    /// The first of these fields that is there and not null. `nodeId` also finds `node_id` and `NodeID`.
    pub fn take(&mut self, keys: &[&str]) -> Option<&'a RawValue> {
        let is =
            |key: &str, wanted: &str| key.trim().replace(['_', '-'], "").eq_ignore_ascii_case(&wanted.replace('_', ""));
        let position = |wanted| self.fields.iter().position(|(key, value)| is(key, wanted) && value.get() != "null");
        let index = keys.iter().copied().find_map(position)?;
        Some(self.fields.remove(index).1)
    }

    /// A field that `read` understands. Any other is named, with what was `expected`.
    pub fn optional<T>(
        &mut self,
        keys: &[&str],
        (expected, read): (&str, impl FnOnce(&'a RawValue) -> Option<T>),
        notes: &mut Vec<String>,
    ) -> Option<T> {
        let value = self.take(keys)?;
        read(value).or_else(|| {
            notes.push(format!("{}: `{}` is left out, since {} is not {expected}", self.title, keys[0], shown(value)));
            None
        })
    }

    pub fn required_text(&mut self, keys: &[&str]) -> Result<String> {
        let text = self.take(keys).and_then(text).filter(|text| !text.is_empty());
        text.with_context(|| format!("{} needs `{}`, as a string", self.title, keys[0]))
    }

    pub fn required_list(&mut self, key: &str) -> Result<Vec<&'a RawValue>> {
        let list = self.take(&[key]).and_then(|value| serde_json::from_str(value.get()).ok());
        list.with_context(|| format!("{} needs `{key}`, as an array", self.title))
    }

    /// Names the fields that were not taken, unless they hold nothing.
    pub fn finish(self, notes: &mut Vec<String>) {
        for (key, value) in self.fields {
            if !matches!(&*crate::json::compact(value.get()), "null" | "{}" | "[]" | "\"\"") {
                notes.push(format!("{}: {} is left out; it was {}", self.title, quoted(&key), shown(value)));
            }
        }
    }
}

/// A string without the spaces around it, or a number as written.
pub fn text(value: &RawValue) -> Option<String> {
    let is_number = value.get().starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let text: String = if is_number { value.get().into() } else { serde_json::from_str(value.get()).ok()? };
    Some(text.trim().into())
}

/// A whole number, which may be written as `5000.0` or `"5000"`.
pub fn whole<T: TryFrom<i64>>(value: &RawValue) -> Option<T> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let number = text(value)?.parse::<f64>().ok().filter(|number| number.fract() == 0.0 && number.abs() < EXACT)?;
    T::try_from(number as i64).ok()
}

fn shown(value: &RawValue) -> String {
    const LONGEST: usize = 80;
    let json = crate::json::compact(value.get());
    let escaped = |c: char| if c.is_ascii_graphic() { c.to_string() } else { c.escape_debug().to_string() };
    json.chars().take(LONGEST).map(escaped).chain(json.chars().nth(LONGEST).map(|_| "…".into())).collect()
}

/// serde's own maps would keep the last of two equal keys in silence.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
