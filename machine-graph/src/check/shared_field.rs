//! `shared-field`: a field of the context that two regions write, so that one's change would undo the other's.

use super::findings::{Findings, Subject};
use crate::graph::Graph;
use crate::{Error, Tag};

pub(super) fn check(graph: &Graph, findings: &mut Findings) {
    let declared = graph.states.iter().enumerate().filter_map(|(id, state)| Some((id, state.declaration.as_ref()?)));
    let mut fields: Vec<_> = declared
        .flat_map(|(id, state)| state.region.iter().flat_map(|region| &region.writes).map(move |field| (id, field)))
        .collect();
    // A field then stands just before its parts.
    fields.sort_by(|left, right| left.1.text.cmp(&right.1.text));
    for (position, &(first, whole)) in fields.iter().enumerate() {
        let parts = fields[position + 1..].iter().take_while(|(_, field)| whole.holds_field(field));
        for &(second, part) in parts.filter(|&&(second, _)| graph.are_concurrent(first, second)) {
            let [first, second] = [first, second].map(|region| &graph.states[region].name);
            findings.add(Tag::SharedField, Subject::Name(second.symbol, "writes"), |tag| {
                Error::new(tag, part.location, format!("regions `{first}` and `{second}` both write `{}`", part.text))
                    .note("their actions run at the same time, each on its own copy of the context")
                    .help("give each region a field of its own, and combine them in the row for `done`")
                    .also(whole.location, "the other is here")
            });
        }
    }
}
