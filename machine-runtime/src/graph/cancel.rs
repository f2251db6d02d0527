//! The check, while a parent is compiled, that its child can always be cancelled.

use super::Graph;
use crate::proof::constants::Message;

/// Why some version of the `child` might not heed `event`, if that is so.
#[must_use]
pub const fn unheeded_cancel(child: &Graph, name: &str, event: &str) -> Option<Message> {
    let mut older = child.older;
    while let [version, rest @ ..] = older {
        if let Some(message) = unheeded_cancel(version, name, event) {
            return Some(message);
        }
        older = rest;
    }
    let mut events = child.events;
    while let [found, rest @ ..] = events {
        if is_same(found.name.as_bytes(), event.as_bytes()) {
            let Some(state) = found.refused_in else { return None };
            return Some(Message::of(&[
                "`",
                name,
                "` can wait in `",
                state,
                "`, where `",
                event,
                "` would not cancel it [orphan]\n",
                "help: give that state a row for `",
                event,
                "`, which may stay with `=> _`, or let it `defer` the event",
            ]));
        }
        events = rest;
    }
    None
}

const fn is_same(left: &[u8], right: &[u8]) -> bool {
    let mut index = 0;
    while index < left.len() && index < right.len() && left[index] == right[index] {
        index += 1;
    }
    index == left.len() && index == right.len()
}
