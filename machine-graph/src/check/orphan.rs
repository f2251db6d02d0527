//! `orphan`: a path on which a parent finishes while a child that nobody cancels is live.

use machine_step::proof::{Prover, TooLong};

use super::findings::{Findings, Subject};
use super::interleaving::Story;
use crate::graph::{Child, Graph};
use crate::rules::{BUDGET, by_name};
use crate::table::Table;
use crate::{Error, Tag};

pub(super) fn check(table: &Table, graph: &Graph, findings: &mut Findings) {
    let mut prover = Prover {
        graph,
        budget: BUDGET / table.versions.clone().count().max(1),
        order: &|inputs| by_name(graph, inputs),
    };
    let is_spawned = |child: &usize| graph.actions.iter().any(|action| action.spawns.contains(child));
    for child in (0..graph.children.len()).filter(|&child| graph.children[child] == Child::Joined).filter(is_spawned) {
        let (machine, name) = (&table.name, &table.children[child].name);
        let (subject, others) = (Subject::Name(name.symbol, "child"), "declare its `cancel` event or `detach: true`");
        match prover.orphan(child) {
            Ok(None) => {}
            Ok(Some(breach)) => findings.add(Tag::Orphan, subject, |tag| {
                let error = Error::new(tag, name, format!("`{machine}` can finish while a `{name}` is live"))
                    .help(format!("wait for `all_ended({name})` on this path, or {others}"));
                Story::of(table, graph, &breach.path).told(error)
            }),
            Err(TooLong) => findings.add(Tag::Limit, subject, |tag| {
                Error::new(
                    tag,
                    name,
                    format!("there are too many paths to prove that no `{name}` outlives `{machine}`"),
                )
                .help(others)
            }),
        }
    }
}
