//! Random guards against their truth tables.

use std::cmp::Ordering;

use fastrand::Rng;
use machine_graph::{Analysis, Tag};

use crate::{in_any_order, messages, tags};

const OPERATORS: [&str; 6] = ["<", "<=", "==", "!=", ">=", ">"];

/// One value of the context. `n` takes halves and NaN too, as a type that is no integer might.
#[derive(Clone, Copy)]
struct World {
    n: f64,
    /// How `ctx.x` compares with `ctx.y`.
    pair: Option<Ordering>,
    flags: [bool; 2],
    kind: usize,
}

enum Guard {
    Number(&'static str, i32),
    Range(i32, i32, bool),
    Pair(&'static str, bool),
    Flag(usize),
    Kind(usize, bool),
    Not(Box<Guard>),
    Both(Box<[Guard; 2]>),
    Either(Box<[Guard; 2]>),
}

fn compares(ordering: Option<Ordering>, operator: &str) -> bool {
    match ordering {
        Some(Ordering::Less) => matches!(operator, "<" | "<=" | "!="),
        Some(Ordering::Equal) => matches!(operator, "<=" | "==" | ">="),
        Some(Ordering::Greater) => matches!(operator, ">" | ">=" | "!="),
        None => operator == "!=",
    }
}

impl Guard {
    /// `subjects` are the kinds of test to draw from: with few, rows often exclude or complete each other.
    fn random(rng: &mut Rng, subjects: &[u8], depth: u8) -> Self {
        let part = |rng: &mut Rng| Self::random(rng, subjects, depth - 1);
        match if depth > 0 && rng.bool() { rng.u8(5..8) } else { subjects[rng.usize(..subjects.len())] } {
            0 => Self::Number(OPERATORS[rng.usize(..6)], rng.i32(-1..=2)),
            1 => Self::Range(rng.i32(-1..=1), rng.i32(1..=2), rng.bool()),
            2 => Self::Pair(OPERATORS[rng.usize(..6)], rng.bool()),
            3 => Self::Flag(rng.usize(..2)),
            4 => Self::Kind(rng.usize(..2), rng.bool()),
            5 => Self::Not(Box::new(part(rng))),
            6 => Self::Both(Box::new([part(rng), part(rng)])),
            _ => Self::Either(Box::new([part(rng), part(rng)])),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Number(operator, value) => format!("ctx.n {operator} {value}"),
            Self::Range(low, high, false) => format!("matches!(ctx.n, {low}..={high})"),
            Self::Range(low, high, true) => format!("({low}..={high}).contains(&ctx.n)"),
            Self::Pair(operator, false) => format!("ctx.x {operator} ctx.y"),
            Self::Pair(operator, true) => format!("ctx.y {operator} ctx.x"),
            Self::Flag(flag) => format!("ctx.flag{flag}"),
            Self::Kind(kind, false) => format!("ctx.kind == Kind::V{kind}"),
            Self::Kind(kind, true) => format!("matches!(ctx.kind, Kind::V{kind})"),
            Self::Not(inner) => format!("!({})", inner.text()),
            Self::Both(parts) => format!("({}) && ({})", parts[0].text(), parts[1].text()),
            Self::Either(parts) => format!("{} || {}", parts[0].text(), parts[1].text()),
        }
    }

    fn holds(&self, world: &World) -> bool {
        match self {
            Self::Number(operator, value) => compares(world.n.partial_cmp(&f64::from(*value)), operator),
            Self::Range(low, high, _) => (f64::from(*low)..=f64::from(*high)).contains(&world.n),
            Self::Pair(operator, flipped) => {
                compares(world.pair.map(|pair| if *flipped { pair.reverse() } else { pair }), operator)
            }
            Self::Flag(flag) => world.flags[*flag],
            Self::Kind(kind, _) => world.kind == *kind,
            Self::Not(inner) => !inner.holds(world),
            Self::Both(parts) => parts[0].holds(world) && parts[1].holds(world),
            Self::Either(parts) => parts[0].holds(world) || parts[1].holds(world),
        }
    }
}

fn worlds() -> Vec<World> {
    let mut worlds = Vec::new();
    for n in (-4..=6).map(|halves| f64::from(halves) / 2.0).chain([f64::NAN]) {
        for pair in [Some(Ordering::Less), Some(Ordering::Equal), Some(Ordering::Greater), None] {
            worlds.extend((0..12).map(|rest| World { n, pair, flags: [rest & 1 > 0, rest & 2 > 0], kind: rest / 4 }));
        }
    }
    worlds
}

/// Which worlds have types for which the assertions compile.
fn allowed_by(analysis: &Analysis) -> impl Fn(&&World) -> bool {
    let texts: Vec<_> = analysis.assertions.iter().map(|assertion| assertion.tokens.to_string()).collect();
    let has = |word| texts.iter().any(|text| text.contains(word));
    let (unsigned, integer, ordered) = (has(" unsigned "), has(" integer "), has(" ordered "));
    let exhaustive = texts.iter().any(|text| text.contains(" match ") && !text.contains("_ =>"));
    move |world| {
        (!(integer || unsigned) || world.n.fract() == 0.0)
            && (!unsigned || world.n >= 0.0)
            && (!ordered || world.pair.is_some())
            && (!exhaustive || world.kind < 2)
    }
}

/// Whether `world` is as one part of a printed witness says.
fn agrees(world: &World, part: &str) -> bool {
    match part.split(' ').collect::<Vec<_>>()[..] {
        ["ctx.n", "=", value] => value.parse() == Ok(world.n),
        ["ctx.kind", "=", name] => name == format!("Kind::V{}", world.kind),
        ["ctx.kind", "is", "not", ..] => !part.contains(&format!("V{}", world.kind)),
        ["ctx.x", operator, "ctx.y"] => compares(world.pair, operator),
        ["ctx.y", operator, "ctx.x"] => compares(world.pair.map(Ordering::reverse), operator),
        [flag, "=", value] => value.parse() == Ok(world.flags[usize::from(flag == "ctx.flag1")]),
        _ => panic!("cannot read {part:?}"),
    }
}

fn witnessed<'a>(analysis: &Analysis, tag: Tag, worlds: &'a [World]) -> Option<Vec<&'a World>> {
    let error = analysis.errors.iter().find(|error| error.tag == tag)?;
    let values = error.notes.iter().find_map(|note| Some(note.split_once(" when ")?.1));
    let mut found: Vec<_> = worlds.iter().collect();
    values
        .into_iter()
        .flat_map(|values| values.split(" and "))
        .for_each(|part| found.retain(|world| agrees(world, part)));
    assert!(!found.is_empty(), "{error}");
    Some(found)
}

#[test]
fn a_group_is_rejected_exactly_when_it_has_a_fault() {
    let (worlds, mut rng) = (worlds(), Rng::with_seed(1));
    let mut seen = [0; 4];
    for _ in 0..3_000 {
        let subjects = [rng.u8(..5), rng.u8(..5)];
        let subjects = &subjects[..rng.usize(1..=2)];
        let guards: Vec<_> = (0..rng.usize(2..=3)).map(|_| Guard::random(&mut rng, subjects, 2)).collect();
        let (triggerless, ranked) = (rng.bool(), rng.u8(..3) == 0);
        let row = |(rank, guard): (usize, &Guard)| {
            let (trigger, priority) = (
                if triggerless { "" } else { "+ E" },
                if ranked { format!("priority: {rank}") } else { String::new() },
            );
            format!("A {trigger} => Z {{ guard: {}, {priority} }}", guard.text())
        };
        let rows: Vec<_> = guards.iter().enumerate().map(row).collect();
        let (text, analysis) = in_any_order(&mut rng, "machine M { initial: A, terminal: [Z] }", &rows, tags);
        let report = || format!("{text}\n{}", messages(&analysis));
        let holding = |world: &World| guards.iter().filter(|guard| guard.holds(world)).count();

        let integers = || worlds.iter().filter(|world| world.n.fract() == 0.0);
        let outranking = |row: usize| &guards[..if ranked { row } else { 0 }];
        let wins =
            |row: usize, world| guards[row].holds(world) && !outranking(row).iter().any(|guard| guard.holds(world));
        let dead = (0..guards.len()).filter(|&row| !integers().any(|world| wins(row, world))).count();
        assert_eq!(analysis.errors.iter().filter(|error| error.tag == Tag::DeadRow).count(), dead, "{}", report());

        let allowed = || worlds.iter().filter(allowed_by(&analysis));
        let overlap = witnessed(&analysis, Tag::Nondeterministic, &worlds);
        match &overlap {
            Some(found) => assert!(!ranked && found.iter().all(|world| holding(world) > 1), "{}", report()),
            None => assert!(ranked || allowed().all(|world| holding(world) <= 1), "{}", report()),
        }
        let gap = witnessed(&analysis, Tag::NotTotal, &worlds);
        match &gap {
            Some(found) => assert!(triggerless && found.iter().all(|world| holding(world) == 0), "{}", report()),
            None => assert!(!triggerless || dead > 0 || allowed().all(|world| holding(world) > 0), "{}", report()),
        }
        let proved = analysis.errors.is_empty() && !analysis.assertions.is_empty();
        for (count, happened) in seen.iter_mut().zip([overlap.is_some(), gap.is_some(), dead > 0, proved]) {
            *count += usize::from(happened);
        }
    }
    assert!(seen.iter().all(|&count| count > 100), "some outcome is rarely drawn: {seen:?}");
}
