//! The `match` on state and event. rustc's time on a function grows faster than its length, so a long one is split.

use machine_graph::Graph;
use machine_graph::graph::{Group, Trigger};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::model::{Model, number};

const ROWS_A_FUNCTION: usize = 200;

pub struct Dispatch(Vec<Part>);

#[derive(Default)]
struct Part {
    states: Vec<TokenStream>,
    arms: TokenStream,
    rows: usize,
}

/// A function's body, and the functions that it calls.
pub struct Split {
    pub body: TokenStream,
    pub helpers: Vec<(Ident, TokenStream)>,
}

impl Split {
    pub fn whole(body: TokenStream) -> Self {
        Self { body, helpers: Vec::new() }
    }
}

impl Dispatch {
    /// Over the event groups for which `arm` gives code.
    pub fn new(model: &Model, graph: &Graph, mut arm: impl FnMut(&Group) -> Option<TokenStream>) -> Self {
        let (mut parts, mut part) = (Vec::new(), Part::default());
        for state in 0..graph.states.len() {
            let (mut events, mut rows) = (Vec::new(), 0);
            for group in graph.groups_of(state) {
                if let Trigger::Event(event) = group.trigger
                    && let Some(body) = arm(group)
                {
                    let event = number(event);
                    events.push(quote!(#event => { #body }));
                    rows += group.rows.len();
                }
            }
            if events.is_empty() {
                continue;
            }
            if part.rows >= ROWS_A_FUNCTION {
                parts.push(std::mem::take(&mut part));
            }
            let variant = model.variant(graph, state);
            part.arms.extend(quote!(#variant => match __index { #(#events)* _ => {} }));
            part.states.push(variant);
            part.rows += rows;
        }
        parts.push(part);
        Self(parts)
    }

    /// `around` makes a whole body of one part's `match`. If there are several, each becomes a helper named after
    /// `name`, and the body is the `call` to the one that has the state `selector`.
    pub fn split(
        self,
        name: &str,
        selector: &TokenStream,
        around: impl Fn(TokenStream) -> TokenStream,
        call: impl Fn(&Ident) -> TokenStream,
    ) -> Split {
        let body = |Part { arms, .. }: &Part| {
            around(if arms.is_empty() { quote!() } else { quote!(match state { #arms _ => {} }) })
        };
        if let [part] = &self.0[..] {
            return Split::whole(body(part));
        }
        let (mut arms, mut helpers) = (TokenStream::new(), Vec::new());
        for (index, part) in self.0.iter().enumerate() {
            let helper = format_ident!("__{name}_{index}");
            let (states, call) = (&part.states, call(&helper));
            // Any part can serve the states that are in none.
            arms.extend(if index + 1 == self.0.len() { quote!(_ => #call) } else { quote!(#(#states)|* => #call,) });
            helpers.push((helper, body(part)));
        }
        Split { body: quote!(match #selector { #arms }), helpers }
    }
}
