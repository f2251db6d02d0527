//! A node's settings, timeout and retry policy.

use std::time::Duration;

use anyhow::Result;
use machine_graph::print;
use serde_json::value::RawValue;

use super::names::Names;
use super::object::{Object, text, whole};
use super::{literal, quoted};
use crate::json::compact;

/// More parameters than this would help nobody.
const MAX_SETTINGS: usize = 12;
/// A table takes no duration over a hundred years.
const LONGEST_MILLIS: u64 = 36_500 * 24 * 3_600_000;
const ASSUMED_PAUSE: &str = "100ms";

/// One parameter of an action, and its argument, in Rust.
pub struct Setting {
    pub name: String,
    pub ty: &'static str,
    pub value: String,
}

/// The options of an action's declaration, as a table writes them.
pub struct Policy(pub Vec<String>);

pub fn read(node: &mut Object<'_>, notes: &mut Vec<String>) -> Result<Vec<Setting>> {
    let Some(config) = node.take(&["config", "settings"]) else { return Ok(Vec::new()) };
    let title = &node.title;
    let mut fields = vec![("config".to_owned(), config)];
    if config.get().starts_with('{') {
        let each = Object::new(format!("the `config` of {title}"), config)?.fields;
        fields = if each.len() <= MAX_SETTINGS { each } else { fields };
    }
    // An editor may save the keys in any order, and that must not swap two arguments.
    fields.sort_by(|first, second| first.0.cmp(&second.0));
    let mut names = Names::of_values(&["step"]);
    let setting = |(key, value): (String, &RawValue)| {
        let name = names.claim(&key, "setting");
        let (ty, value) = argument(value).unwrap_or_else(|| {
            notes.push(format!("{title}: {} is passed as JSON text, in `{name}`", quoted(&key)));
            ("String", string(&compact(value.get())))
        });
        Setting { name, ty, value }
    };
    Ok(fields.into_iter().map(setting).collect())
}

fn argument(value: &RawValue) -> Option<(&'static str, String)> {
    let json = value.get();
    if let Ok(text) = serde_json::from_str::<String>(json) {
        Some(("String", string(&text)))
    } else if let Ok(truth) = json.parse::<bool>() {
        Some(("bool", truth.to_string()))
    } else if let Ok(number) = json.parse::<i64>() {
        Some(("i64", number.to_string()))
    } else {
        // A whole number past `i64` would lose digits as a float.
        let number = json.parse::<f64>().ok().filter(|number| number.is_finite() && json.contains(['.', 'e', 'E']))?;
        Some(("f64", format!("{number:?}")))
    }
}

fn string(text: &str) -> String {
    literal(text) + ".to_owned()"
}

pub fn timeout(node: &mut Object<'_>, notes: &mut Vec<String>) -> Option<String> {
    duration(node, &["timeout", "timeoutMs"], notes)
}

fn duration(object: &mut Object<'_>, keys: &[&str], notes: &mut Vec<String>) -> Option<String> {
    let read = |value| whole::<u64>(value).filter(|millis| (1..=LONGEST_MILLIS).contains(millis));
    let millis = object.optional(keys, ("a number of milliseconds from 1 to a hundred years", read), notes)?;
    Some(print::duration(Duration::from_millis(millis)))
}

impl Policy {
    pub fn read(node: &mut Object<'_>, notes: &mut Vec<String>) -> Result<Self> {
        let mut options = Vec::from_iter(timeout(node, notes).map(|timeout| format!("timeout: {timeout}")));
        let is_object = |value| Some(value).filter(|value: &&RawValue| value.get().starts_with('{'));
        let Some(policy) = node.optional(&["retryPolicy"], ("an object", is_object), notes) else {
            return Ok(Self(options));
        };
        let mut policy = Object::new(format!("the `retryPolicy` of {}", node.title), policy)?;
        let retries = policy.optional(&["maxRetries"], ("a whole number", whole::<u32>), notes);
        if let Some(retries) = retries.filter(|&retries| retries > 0) {
            options.push(format!("retries: {retries}"));
            options.extend(backoff(&mut policy, notes));
        }
        policy.finish(notes);
        Ok(Self(options))
    }
}

fn backoff(policy: &mut Object<'_>, notes: &mut Vec<String>) -> Option<String> {
    let read = |value| {
        ["exponential", "fixed"]
            .into_iter()
            .find(|kind| text(value).is_some_and(|text| text.eq_ignore_ascii_case(kind)))
    };
    let kind = policy.optional(&["backoff"], ("\"exponential\" or \"fixed\"", read), notes)?;
    let pause = duration(policy, &["delay", "initialDelay", "interval"], notes).unwrap_or_else(|| {
        notes.push(format!("{} gives no `delay`, so {ASSUMED_PAUSE} is assumed", policy.title));
        ASSUMED_PAUSE.into()
    });
    Some(format!("backoff: {kind}({pause})"))
}
