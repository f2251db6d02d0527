use std::fmt::Write;
use std::process::Command;

use tempfile::TempDir;

use crate::{complaint, example, stdout};

const HEADER: &str = "case,activity,timestamp,amount\n";
const OPENING: [&str; 5] = ["SUBMITTED", "PARTLYSUBMITTED", "PREACCEPTED", "ACCEPTED", "FINALIZED"];

/// A folder with a log, and room for its database.
struct Desk(TempDir);

impl Desk {
    fn with(log: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("log.csv"), log).unwrap();
        Self(folder)
    }

    fn loans(&self) -> Command {
        let mut command = example("loans");
        command.current_dir(&self.0).args(["log.csv", "loans.db"]);
        command
    }

    /// The lines after the one about speed.
    fn replay(&self) -> Vec<String> {
        stdout(&mut self.loans()).lines().skip(1).map(String::from).collect()
    }
}

/// A log of interleaved cases that end in each way, its number of events, and the last line that it must give.
fn generate(cases: usize) -> (String, usize, String) {
    let mut dice = fastrand::Rng::with_seed(7);
    let (mut ends, mut lines) = ([0; 4], Vec::new());
    for case in 0..cases {
        let mut closing = ["APPROVED", "REGISTERED", "ACTIVATED"];
        dice.shuffle(&mut closing);
        let mut activities = [&OPENING[..], &closing].concat();
        let end = dice.usize(..4);
        ends[end] += 1;
        if end > 0 {
            activities.truncate(dice.usize(2..8));
        }
        activities.extend([None, Some("DECLINED"), Some("CANCELLED"), None][end]);
        lines.extend(activities.into_iter().enumerate().map(|(minute, activity)| (minute, case, activity)));
    }
    lines.sort_unstable();
    let mut log = HEADER.to_owned();
    for (minute, case, activity) in &lines {
        writeln!(log, "{case},A_{activity},2024-03-01T09:{minute:02}:00Z,5000").unwrap();
    }
    let [funded, declined, cancelled, open] = ends;
    (log, lines.len(), format!("funded={funded} declined={declined} cancelled={cancelled} open={open} refused=0"))
}

#[test]
fn a_second_run_applies_nothing_and_gives_the_same_line() {
    let (log, events, result) = generate(200);
    let desk = Desk::with(&log);
    assert_eq!(desk.replay(), [format!("applied={events} duplicates=0"), result.clone()]);
    assert_eq!(desk.replay(), [format!("applied=0 duplicates={events}"), result]);
}

#[test]
fn four_processes_at_once_give_the_same_line() {
    let (log, _, result) = generate(100);
    let desk = Desk::with(&log);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(desk.replay()[1], result));
        }
    });
}

#[test]
fn events_that_do_not_fit_are_counted_and_the_rest_go_on() {
    let desk = Desk::with(
        "case,activity,timestamp,amount
        a,A_SUBMITTED,2024-03-01T09:00:00Z,100
        a,A_SUBMITTED,2024-03-01T09:01:00Z,100
        a,A_APPROVED,2024-03-01T09:02:00Z,100
        a,A_PARTLYSUBMITTED,2024-03-01T09:03:00Z,100
        a,A_DECLINED,2024-03-01T09:04:00Z,100
        a,A_CANCELLED,2024-03-01T09:05:00Z,100
        b,A_ACCEPTED,2024-03-01T09:06:00Z,100",
    );
    assert_eq!(desk.replay(), ["applied=3 duplicates=0", "funded=0 declined=1 cancelled=0 open=0 refused=4"]);
}

#[test]
fn a_log_as_a_spreadsheet_saves_it_reads_the_same() {
    let desk = Desk::with(
        "\u{feff}Amount,Case,Note,Activity,Timestamp\r\n\
         ,a,\"late, again\",a_cancelled,2024-03-01 09:02:00\r\n\
         ,,,,\r\n  \r\n\
         100,a ,,A_PARTLYSUBMITTED,2024-03-01 09:01:00\r\n\
         100,a,,A_SUBMITTED,2024-03-01 09:00:00\r\n",
    );
    assert_eq!(desk.replay(), ["applied=3 duplicates=0", "funded=0 declined=0 cancelled=1 open=0 refused=0"]);
}

#[test]
fn a_bad_log_is_refused_before_the_store_is_opened() {
    let after_a_good_line = |line: &str| format!("{HEADER}a,A_SUBMITTED,2024-03-01T09:00:00Z,100\n{line}\n");
    for (log, cause) in [
        (String::new(), "there is no column `case`"),
        (HEADER.replace(',', ";"), "with commas"),
        (format!("case,{HEADER}"), "two columns `case`"),
        (after_a_good_line("b,A_SENT,2024-03-01T09:00:00Z,100"), "line 3: the activity \"A_SENT\""),
        (after_a_good_line("b,A_SUBMITTED,01/03/2024,100"), "line 3: the timestamp \"01/03/2024\""),
        (after_a_good_line("b,A_SUBMITTED,2024-03-01T09:00:00Z,1.000"), "line 3: the amount \"1.000\""),
        (after_a_good_line(",A_SUBMITTED,2024-03-01T09:00:00Z,100"), "line 3: the case must be"),
        (after_a_good_line("b,A_SUBMITTED"), "line 3: it has 2 fields"),
    ] {
        let desk = Desk::with(&log);
        let message = complaint(&mut desk.loans());
        assert!(message.starts_with("loans: log.csv: ") && message.contains(cause), "{log:?} gave: {message}");
        assert!(!desk.0.path().join("loans.db").exists());
    }
}
