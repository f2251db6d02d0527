//! Guesses, from an event's declaration as text, whether an engine will be able to read a payload.
//!
//! Only the engine has the types. A payload that does not fit them parks the instance, long after the command has ended.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// What seems wrong with `json` as the payload of `(u32, String)` or `{ by: String }`.
pub fn doubt(declaration: &str, json: &str) -> Option<String> {
    let declaration = declaration.trim();
    if let Some(inside) = declaration.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        let types = fields(inside);
        if let [only] = *types {
            return mismatch(only, json);
        }
        return match serde_json::from_str::<Vec<&RawValue>>(json) {
            Ok(values) if values.len() == types.len() => {
                types.iter().zip(values).find_map(|(ty, value)| mismatch(ty, value.get()))
            }
            _ => Some(format!("it is not an array of {}", types.len())),
        };
    }
    let inside = declaration.strip_prefix('{')?.strip_suffix('}')?;
    let Ok(values) = serde_json::from_str::<HashMap<String, &RawValue>>(json) else {
        return Some("it is not an object".into());
    };
    fields(inside).into_iter().filter_map(|field| field.split_once(':')).find_map(|(name, ty)| {
        let (name, ty) = (name.trim().trim_start_matches("r#"), ty.trim());
        match values.get(name) {
            Some(value) => mismatch(ty, value.get()),
            None => (!ty.contains("Option")).then(|| format!("it has no `{name}`")),
        }
    })
}

/// The fields between the commas, but for those whose attributes may change how they are read.
fn fields(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|character| {
        depth += i32::from("(<[{".contains(character)) - i32::from(")>]}".contains(character));
        character == ',' && depth == 0
    });
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(|part| if part.starts_with('#') { "_" } else { part })
        .collect()
}

fn mismatch(ty: &str, json: &str) -> Option<String> {
    fn is<T: DeserializeOwned>(json: &str) -> bool {
        serde_json::from_str::<T>(json).is_ok()
    }
    let fits = match ty {
        "bool" => is::<bool>,
        "u8" => is::<u8>,
        "u16" => is::<u16>,
        "u32" => is::<u32>,
        "u64" | "usize" => is::<u64>,
        "i8" => is::<i8>,
        "i16" => is::<i16>,
        "i32" => is::<i32>,
        "i64" | "isize" => is::<i64>,
        "f32" | "f64" => is::<f64>,
        "String" => is::<String>,
        _ => return None,
    };
    (!fits(json)).then(|| format!("{} is no `{ty}`", super::history::brief(json)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_surely_differs_is_doubted() {
        for (declaration, json, doubt) in [
            ("(u32)", "5", None),
            ("(u32,)", "12.50", Some("12.50 is no `u32`")),
            ("(Money)", "12.50", None),
            ("(HashMap<u8, u8>)", "{}", None),
            ("(#[serde(with = \"text\")] u32)", "\"5\"", None),
            ("(String, [u8; 2])", "[\"a\", [1, 2]]", None),
            ("(String, bool)", "[\"a\", 1]", Some("1 is no `bool`")),
            ("(String, bool)", "[\"a\"]", Some("it is not an array of 2")),
            (" { r#type: u8, note: Option<String> }", "{\"type\": 1}", None),
            (" { #[serde(default)] by: String }", "{}", None),
            (" { by: String }", "{\"bye\": \"Kim\"}", Some("it has no `by`")),
            (" { by: String }", "\"Kim\"", Some("it is not an object")),
        ] {
            assert_eq!(super::doubt(declaration, json).as_deref(), doubt, "{declaration}");
        }
    }
}
