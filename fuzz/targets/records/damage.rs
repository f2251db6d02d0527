//! Turning the fuzzer's bytes into changes to real records. Random bytes alone would seldom be JSON.

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use machine_runtime::Status;
use serde_json::Value;

use crate::stored::Stored;

const NUMBERS: [i128; 8] = [0, 1, 2, -1, u32::MAX as i128, i64::MIN as i128, i64::MAX as i128, u64::MAX as i128];

/// One of the samples, with a few changes.
pub fn sample(samples: &[Stored], input: &mut Unstructured) -> Result<Stored> {
    let mut stored = input.choose(samples)?.clone();
    for _ in 0..input.int_in_range(1..=4)? {
        let mut other = input.choose(samples)?.clone();
        match input.int_in_range(0..=9)? {
            0 => stored.record.listing.state = input.choose(&["Cart", "Paid", "Undoing", "Done", "Gone"])?.to_string(),
            1 => {
                let statuses = [Status::Running, Status::Finished, Status::Failed, Status::TimedOut];
                (stored.record.listing.status, stored.record.lease) = (*input.choose(&statuses)?, other.record.lease);
                stored.record.wake_at = Some(stored.record.created_at);
            }
            2 => {
                let document = document(&mut stored, input)?;
                let start = input.int_in_range(0..=document.len())?;
                let end = input.int_in_range(start..=document.len())?;
                document.splice(start..end, input.arbitrary::<Vec<u8>>()?);
            }
            _ => change_json(document(&mut stored, input)?, document(&mut other, input)?, input)?,
        }
    }
    Ok(stored)
}

/// The record's body, which the engine acts on, is drawn most often.
fn document<'a>(stored: &'a mut Stored, input: &mut Unstructured) -> Result<&'a mut Vec<u8>> {
    let mut documents = stored.documents();
    let index = if input.arbitrary()? { input.choose_index(documents.len())? } else { 0 };
    Ok(documents.swap_remove(index))
}

fn change_json(document: &mut Vec<u8>, donor: &[u8], input: &mut Unstructured) -> Result<()> {
    let parse = |bytes| serde_json::from_slice::<Value>(bytes).unwrap_or_default();
    let (mut json, mut donor) = (parse(document), parse(donor));
    let (part, graft) = (descend(&mut json, input)?, descend(&mut donor, input)?.take());
    match (input.int_in_range(0..=4)?, part, graft) {
        (0, Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (0, Value::Array(items), graft) => items.push(graft),
        (1, Value::Object(fields), _) => fields.retain(|_, _| input.ratio(3, 4).unwrap_or(true)),
        (1, Value::Array(items), _) => items.retain(|_| input.ratio(1, 2).unwrap_or(true)),
        (2 | 3, part @ Value::Number(_), _) => *part = serde_json::to_value(input.choose(&NUMBERS)?).unwrap(),
        (2, part, _) => *part = input.arbitrary::<&str>()?.into(),
        (_, part, graft) => *part = graft,
    }
    *document = json.to_string().into_bytes();
    Ok(())
}

fn descend<'a>(json: &'a mut Value, input: &mut Unstructured) -> Result<&'a mut Value> {
    let children = json.as_object().map(|fields| fields.len()).or(json.as_array().map(Vec::len)).unwrap_or(0);
    let index = input.int_in_range(0..=children)?;
    if index == children {
        return Ok(json);
    }
    match json {
        Value::Object(fields) => descend(fields.values_mut().nth(index).unwrap(), input),
        array => descend(&mut array[index], input),
    }
}
