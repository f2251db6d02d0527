//! The checkers. They read a finished trace and the table's graph, and use none of the engine's logic.

/// Ends the check with this message, about the fact at this place, unless the condition holds.
macro_rules! require {
    ($condition:expr, $place:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(format!("at #{}, {}", $place, format_args!($($message)+)));
        }
    }};
}

mod calls;
mod events;
mod history;
mod journal;
mod leases;
mod letters;
mod life;
mod mail;
mod releases;
mod runs;
mod service;
mod timers;
mod work;

use crate::trace::{Trace, What};

type Verdict<T = ()> = Result<T, String>;

/// What each checker that objects has to say, after its name.
pub fn violations(trace: &Trace) -> Vec<String> {
    let mut found = Vec::new();
    let mut note = |checker: &str, verdict: Verdict| found.extend(verdict.err().map(|why| format!("{checker}: {why}")));
    note("settling", nothing_broke(trace));
    let lives = match life::lives(trace) {
        Ok(lives) => lives,
        Err(why) => {
            note("runs", Err(why));
            return found;
        }
    };
    for life in &lives {
        note("journal", journal::check(life));
        note("events", events::check(trace, life));
        note("leases", leases::check(trace, life));
        note("letters", letters::check(trace, life));
        note("letters", letters::drops_are_told(trace, life));
        note("releases", releases::check(trace, life));
        match work::follow(life) {
            Ok(work) => note("runs", runs::check(trace, life, &work)),
            Err(why) => note("work", Err(why)),
        }
        match mail::check(trace, life) {
            Ok(heads) => {
                note("timers", timers::check(trace, life, &heads));
                note("service", service::check(trace, life, &heads));
            }
            Err(why) => note("mail", Err(why)),
        }
    }
    note("runs", runs::no_key_is_shared(&lives));
    note("leases", leases::recovery_is_bounded(trace));
    note("calls", calls::check(trace, &lives));
    note("history", history::check(trace, &lives));
    found
}

fn nothing_broke(trace: &Trace) -> Verdict {
    for (place, fact) in trace.facts.iter().enumerate() {
        if let What::Broke(why) = &fact.what {
            return Err(format!("at #{place}, {why}"));
        }
    }
    Ok(())
}
