//! The checkers of the second simulation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use machine_runtime::admin::EarlyMail;
use machine_runtime::{Engine, Entry, EntryKind, Error, Filter, Instance, Status, Summary};

use super::tables::*;
use super::world::{Answer, Call, Seen};

pub const RARE_PATHS: [&str; 9] = [
    "a transaction that conflicted",
    "a COMMIT with no answer",
    "a transactional undo",
    "a value that was taken",
    "a typed error",
    "a change that was told twice",
    "a notice that waited",
    "a parent that was parked with a notice",
    "a parent that finished before its children",
];

pub(super) type Verdict = Result<(), String>;
type Checker = fn(&Seen, &Remains) -> Verdict;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use require;

/// What the store holds once all has settled.
#[derive(Debug)]
pub struct Remains {
    orders: Vec<(Instance<OrderState, Basket>, Vec<Entry>)>,
    parcels: Vec<Summary>,
    early_mail: Vec<EarlyMail>,
    /// The ids that each index lists under each value.
    listed: BTreeMap<(&'static str, String), Vec<String>>,
}

impl Remains {
    pub async fn read(engine: &Engine<Order>, parcels: &Engine<Parcel>) -> Self {
        let (mut orders, mut listed) = (Vec::new(), BTreeMap::new());
        for Summary { id, .. } in engine.list(&Filter::default(), None, 100).await.unwrap() {
            orders.push((engine.get(&id).await.unwrap(), engine.history(&id).await.unwrap()));
        }
        let tickets = (0..30).map(|ticket| ("ticket", ticket.to_string()));
        for (index, value) in tickets.chain(INTENTS.map(|intent| ("intent", intent.to_owned()))) {
            let found = engine.list(&Filter::default().index(index, &value), None, 100).await.unwrap();
            listed.insert((index, value), found.into_iter().map(|summary| summary.id).collect());
        }
        let parcels = parcels.list(&Filter::default(), None, 100).await.unwrap();
        Self { orders, parcels, early_mail: engine.admin().early_mail(100).await.unwrap(), listed }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.orders.iter().flat_map(|(_, entries)| entries)
    }
}

/// What each checker that objects has to say, and the rare paths that the seed has reached.
pub fn judge(seen: &Seen, remains: &Remains) -> (Vec<String>, BTreeSet<&'static str>) {
    let checkers: [(_, Checker); 8] = [
        ("ledger", ledger),
        ("inline", inline),
        ("answers", answers),
        ("indexes", indexes),
        ("webhooks", webhooks),
        ("feed", feed),
        ("limits", limits),
        ("children", children),
    ];
    let objection = |(name, check): (&str, Checker)| Some(format!("{name}: {}", check(seen, remains).err()?));
    (checkers.into_iter().filter_map(objection).collect(), rare_paths(seen, remains))
}

/// The user's table has a row for each completion in the journal, and no other.
fn ledger(seen: &Seen, remains: &Remains) -> Verdict {
    for (order, entries) in &remains.orders {
        let rows: Vec<_> = seen.ledger.iter().filter(|(id, _)| *id == order.id).map(|(_, action)| *action).collect();
        let done = entries.iter().filter(|entry| matches!(entry.kind, EntryKind::ActionCompleted | EntryKind::Undone));
        let done: Vec<_> = done.filter_map(|entry| entry.action.as_deref()).filter(|it| it.ends_with("post")).collect();
        require!(rows == done, "{} has the rows {rows:?}, and its journal {done:?}", order.id);
        let is_paid = !matches!(order.state, OrderState::Cart | OrderState::Awaiting);
        let alternates = rows.iter().zip(["post", "unpost"].iter().cycle()).all(|(row, expected)| row == expected);
        require!(alternates && is_paid == (rows.len() % 2 == 1), "{} is {} with {rows:?}", order.id, order.state);
    }
    Ok(())
}

/// What was acknowledged was added once, and what was only ever refused was not.
fn inline(seen: &Seen, remains: &Remains) -> Verdict {
    for (ticket, (call, answers)) in (0..).zip(&seen.calls) {
        let added = remains.orders.iter().flat_map(|(order, _)| &order.ctx.added).filter(|&&it| it == ticket).count();
        let may_have = |answer: &Answer| match answer {
            Err(error) => error.committed() || matches!(error, Error::OutcomeUnknown { .. }),
            Ok(_) => true,
        };
        let least = usize::from(matches!(call, Call::Add(_)) && answers.iter().any(Result::is_ok));
        let most = usize::from(answers.iter().any(may_have));
        require!((least..=most).contains(&added), "ticket {ticket} was added {added} times after {answers:?}");
    }
    Ok(())
}

/// Each final answer to one key is the same, and a reply is that of the run whose changes were kept.
fn answers(seen: &Seen, remains: &Remains) -> Verdict {
    for (ticket, (call, answers)) in (0..).zip(&seen.calls) {
        let last_words = answers.iter().filter_map(|answer| match answer {
            Ok(ended) => ended.as_ref().map(|ended| format!("{ended:?}")),
            Err(error @ Error::ActionFailed { message, .. }) => {
                Some(format!("{message} {:?}", error.typed::<Declined>()))
            }
            Err(_) => None,
        });
        require!(last_words.collect::<BTreeSet<_>>().len() <= 1, "ticket {ticket} got {answers:?}");
        for answer in answers {
            match (call, answer) {
                (Call::Checkout(id), Ok(Some((_, reply)))) => {
                    let kept = remains.orders.iter().any(|(order, _)| order.id == *id && order.ctx.intent == *reply);
                    require!(kept && reply.is_some(), "ticket {ticket} got the reply {reply:?}");
                }
                (_, Err(error @ Error::ActionFailed { message, .. })) if message == "declined" => {
                    require!(error.typed() == Some(Declined(ticket)), "ticket {ticket} got {error:?}");
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn indexes(_: &Seen, remains: &Remains) -> Verdict {
    for ((index, value), listed) in &remains.listed {
        let has = |basket: &Basket| match *index {
            "intent" => basket.intent.as_ref() == Some(value),
            _ => basket.added.iter().any(|ticket| ticket.to_string() == *value),
        };
        let ids = Vec::from_iter(remains.orders.iter().filter(|(it, _)| has(&it.ctx)).map(|(it, _)| it.id.clone()));
        require!(ids == *listed && ids.len() <= 1, "{index} {value} is listed for {listed:?}, and held by {ids:?}");
    }
    Ok(())
}

/// An acknowledged letter has been read by the order that has its value, or waits if none has.
fn webhooks(seen: &Seen, remains: &Remains) -> Verdict {
    for (ticket, (call, answers)) in seen.calls.iter().enumerate() {
        let (Call::Webhook(intent), true) = (call, answers.iter().any(Result::is_ok)) else { continue };
        let payload = format!(r#"{{"Capture":{ticket}}}"#);
        let is_it = |entry: &&Entry| entry.payload.as_ref().is_some_and(|json| json.as_str() == payload);
        let waiting = remains.early_mail.iter().filter(|early| early.mail.key == ticket.to_string()).count();
        let owner = remains.orders.iter().find(|(order, _)| order.ctx.intent.as_deref() == Some(intent));
        let is_used_up = |entry: &&Entry| matches!(entry.kind, EntryKind::Completed | EntryKind::Dropped);
        let read = owner.map_or(0, |(_, entries)| entries.iter().filter(is_it).filter(is_used_up).count());
        let expected = if owner.is_some() { (1, 0) } else { (0, 1) };
        require!((read, waiting) == expected, "letter {ticket} was read {read} times, and waits {waiting} times");
    }
    Ok(())
}

/// Each commit with news was told, and none before all earlier ones of its instance.
fn feed(seen: &Seen, remains: &Remains) -> Verdict {
    use EntryKind::{Completed, Created, Dropped, Parked, Retried};
    for (order, entries) in &remains.orders {
        let news =
            entries.iter().filter(|entry| matches!(entry.kind, Created | Completed | Dropped | Parked | Retried));
        let mut steps = BTreeSet::new();
        let first_told = seen.changes.iter().filter(|change| change.id == order.id && steps.insert(change.step));
        let name = |entry: &Entry| (entry.step, entry.kind);
        let told: Vec<_> = first_told.flat_map(|change| &change.entries).map(name).collect();
        let news: Vec<_> = news.map(name).collect();
        require!(told == news, "{} has the news {news:?}, and the feed told {told:?}", order.id);
    }
    Ok(())
}

fn limits(Seen { weather, openings, most_splitting, .. }: &Seen, _: &Remains) -> Verdict {
    // An engine's first answer may be the one that stalls, and it has no other to compare that with.
    if weather.stall > 0 {
        return Ok(());
    }
    for window in openings.windows(OPENINGS_A_SECOND + 1) {
        let time = window[OPENINGS_A_SECOND] - window[0];
        require!(time > Duration::from_secs(1), "{} attempts began within {time:?}", window.len());
    }
    require!(*most_splitting <= 1, "{most_splitting} attempts ran at once");
    Ok(())
}

/// Children exist if and only if their action completed. None is left live, and each end is heard once.
fn children(_: &Seen, remains: &Remains) -> Verdict {
    let spawned: BTreeSet<_> = remains.orders.iter().flat_map(|(order, _)| &order.ctx.parcels).collect();
    let found: BTreeSet<_> = remains.parcels.iter().map(|parcel| &parcel.id).collect();
    require!(spawned == found, "{spawned:?} were spawned, and {found:?} exist");
    let live = remains.parcels.iter().find(|parcel| parcel.status != Status::Finished);
    require!(live.is_none(), "{live:?} is an orphan");
    for (Instance { id, state, ctx, .. }, _) in &remains.orders {
        let (heard, parcels) = (BTreeSet::from_iter(&ctx.heard), BTreeSet::from_iter(&ctx.parcels));
        require!(heard.len() == ctx.heard.len() && heard.is_subset(&parcels), "{id} has heard of {:?}", ctx.heard);
        require!(*state != OrderState::Complete || heard == parcels, "{id} is complete with {ctx:?}");
        require!(!matches!(state, OrderState::Paid | OrderState::Shipping), "{id} is stuck in {state} with {ctx:?}");
    }
    Ok(())
}

fn rare_paths(seen: &Seen, remains: &Remains) -> BTreeSet<&'static str> {
    let says = |entry: &Entry, text| entry.cause.as_ref().is_some_and(|cause| cause.to_string().contains(text));
    let told: BTreeSet<_> = seen.changes.iter().map(|change| (&change.id, change.step)).collect();
    let has_entry = |test: &dyn Fn(&Entry) -> bool| remains.entries().any(test);
    let reached = [
        ("a transactional undo", seen.ledger.iter().any(|(_, action)| *action == "unpost")),
        ("a value that was taken", has_entry(&|entry| says(entry, "belongs to the instance"))),
        ("a typed error", has_entry(&|entry| says(entry, "declined"))),
        ("a change that was told twice", told.len() < seen.changes.len()),
        ("a notice that waited", has_entry(&|entry| entry.kind == EntryKind::Deferred)),
        ("a parent that was parked with a notice", has_entry(&|it| it.kind == EntryKind::Parked && says(it, "thank"))),
        (
            "a parent that finished before its children",
            has_entry(&|entry| entry.kind == EntryKind::Noticed && entry.source == "Abandoned"),
        ),
    ];
    reached
        .into_iter()
        .filter_map(|(name, is_reached)| is_reached.then_some(name))
        .chain(seen.rare_paths.clone())
        .collect()
}
