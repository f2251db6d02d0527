//! Reading the event log. All of it is checked before the store is opened.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use csv::{ReaderBuilder, StringRecord, Trim};
use machine_runtime::store::MAX_NAME_BYTES;

use crate::Fallible;
use crate::loan::LoanEvent;

const COLUMNS: [&str; 4] = ["case", "activity", "timestamp", "amount"];

/// Each case's lines, by time, and in the log's order where times are equal.
pub type Cases = BTreeMap<String, Vec<Line>>;

pub struct Line {
    pub number: u64,
    pub activity: Activity,
    /// The activity and its time, which name the event in whatever file or place it comes again.
    pub key: String,
    time: SystemTime,
}

pub enum Activity {
    Submit { amount: u64 },
    Fire(LoanEvent),
}

pub fn read(path: &Path) -> Fallible<Cases> {
    let mut reader = ReaderBuilder::new().trim(Trim::All).flexible(true).from_path(path)?;
    let header = reader.headers()?.clone();
    let columns = find_columns(&header)?;
    let mut cases = Cases::new();
    for record in reader.records() {
        let record = record?;
        if record.iter().all(str::is_empty) {
            continue;
        }
        let number = record.position().map_or(0, csv::Position::line);
        if record.len() != header.len() {
            return Err(
                format!("line {number}: it has {} fields, and the header {}", record.len(), header.len()).into()
            );
        }
        let fields @ [case, ..] = columns.map(|column| &record[column]);
        let line = parse(number, fields).map_err(|problem| format!("line {number}: {problem}"))?;
        cases.entry(case.to_owned()).or_default().push(line);
    }
    cases.values_mut().for_each(|lines| lines.sort_by_key(|line| line.time));
    Ok(cases)
}

fn find_columns(header: &StringRecord) -> Result<[usize; 4], String> {
    let mut columns = [0; 4];
    for (column, name) in columns.iter_mut().zip(COLUMNS) {
        let mut found = (0..header.len()).filter(|&index| header[index].eq_ignore_ascii_case(name));
        *column = found.next().ok_or_else(|| {
            format!("there is no column `{name}`: the first line must name {}, with commas", COLUMNS.join(","))
        })?;
        if found.next().is_some() {
            return Err(format!("there are two columns `{name}`"));
        }
    }
    Ok(columns)
}

fn parse(number: u64, [case, activity, timestamp, amount]: [&str; 4]) -> Result<Line, String> {
    if case.is_empty() || case.len() > MAX_NAME_BYTES || case.contains(char::is_control) {
        return Err(format!("the case must be 1 to {MAX_NAME_BYTES} bytes of printable text"));
    }
    let time = humantime::parse_rfc3339_weak(timestamp)
        .map_err(|_| format!("the timestamp {timestamp:?} is not a UTC time such as 2024-03-01T09:30:00Z"))?;
    let name = activity.to_ascii_uppercase();
    let activity = match name.as_str() {
        "A_SUBMITTED" => Activity::Submit {
            amount: amount.parse().map_err(|_| format!("the amount {amount:?} is not a whole number such as 5000"))?,
        },
        "A_PARTLYSUBMITTED" => Activity::Fire(LoanEvent::PartlySubmit),
        "A_PREACCEPTED" => Activity::Fire(LoanEvent::Preaccept),
        "A_ACCEPTED" => Activity::Fire(LoanEvent::Accept),
        "A_FINALIZED" => Activity::Fire(LoanEvent::Finalize),
        "A_APPROVED" => Activity::Fire(LoanEvent::Approve),
        "A_REGISTERED" => Activity::Fire(LoanEvent::Register),
        "A_ACTIVATED" => Activity::Fire(LoanEvent::Activate),
        "A_DECLINED" => Activity::Fire(LoanEvent::Decline),
        "A_CANCELLED" => Activity::Fire(LoanEvent::Cancel),
        _ => return Err(format!("the activity {activity:?} is not one of an application, such as A_SUBMITTED")),
    };
    Ok(Line { number, activity, key: format!("{name} {}", humantime::format_rfc3339_nanos(time)), time })
}
