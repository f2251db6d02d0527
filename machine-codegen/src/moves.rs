//! What changes in a plain machine once a row's calls have completed: its state, its data and its timers.

use machine_graph::Graph;
use machine_graph::graph::{self, StateId, Trigger};
use machine_graph::table::{self, Fragment, Name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::model::Model;
use crate::{calls, state_data, timers};

/// A transition that is complete.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub source: StateId,
    pub trigger: Trigger,
    /// `None` if it stays.
    pub target: Option<StateId>,
    /// The innermost parent that it does not leave.
    pub within: Option<StateId>,
    /// The row that gives the new data. `None` on the way to a failure state.
    pub row: Option<&'a table::Row>,
}

impl Move<'_> {
    /// Makes the changes, and then tells the observer.
    pub fn complete(&self, model: &Model, graph: &Graph) -> TokenStream {
        let mut tokens = TokenStream::new();
        if let Some(target) = self.target {
            let state = model.variant(graph, target);
            tokens.extend(if model.has_data {
                self.rebuild(model, graph, target)
            } else {
                quote!(self.state = #state;)
            });
            if model.timer_slots > 0 {
                tokens.extend(timers::restart(graph, self.source, target, self.within));
            }
        }
        if let Some(observer) = &model.table.observer {
            let (actions, method, trigger) =
                (&model.actions_trait, &observer.ident, graph::trigger_text(graph, self.trigger));
            let [source, target] =
                [self.source, self.target.unwrap_or(self.source)].map(|leaf| model.variant(graph, leaf));
            let (context, arguments) = (&model.context, &model.scopes.actions.arguments);
            tokens
                .extend(quote!(<#context as #actions #arguments>::#method(&mut self.ctx, #source, #trigger, #target);));
        }
        tokens
    }

    /// Replaces `self.data`. The values own the payload and the data being left, and borrow the data that is kept.
    fn rebuild(&self, model: &Model, graph: &Graph, target: StateId) -> TokenStream {
        let values = self.row.map_or(&[][..], |row| &row.values);
        if target == self.source && values.is_empty() {
            return TokenStream::new();
        }
        let is_read = |name: &&Name| values.iter().any(|value| value.mentions(&name.text));
        let kept: Vec<_> =
            self.within.into_iter().flat_map(|parent| state_data::names(&graph.states[parent])).collect();
        let holder = |name: &Name| format_ident!("__kept_{}", &*name.text);
        let kept_fields =
            kept.iter().map(|name| (&name.ident, holder(name))).map(|(name, holder)| quote!(#name: #holder,));
        let kept_fields: TokenStream = kept_fields.collect();
        let read = self.row.into_iter().flat_map(table::Row::data_names).filter(is_read);
        let (lent, owned): (Vec<_>, Vec<_>) = read.partition(|name| kept.contains(name));

        let take = (!kept.is_empty() || !owned.is_empty()).then(|| {
            let (data, source) = (&model.data, &graph.states[self.source].name.ident);
            let (owned, holders) = (owned.iter().map(|name| &name.ident), lent.iter().map(|name| holder(name)));
            let lent = lent.iter().map(|name| &name.ident);
            quote! {
                let __machine::Some(#data::#source { #kept_fields #(#owned,)* .. }) = self.data.take() else {
                    __machine::other_state()
                };
                #(let #lent = &#holders;)*
            }
        });
        let payload = self.row.into_iter().flat_map(|row| row.payload_names().filter(move |name| !row.moves(name)));
        let payload = payload.filter(is_read).map(|name| {
            let (owner, name) = (calls::owner(name), &name.ident);
            quote!(let #name = #owner;)
        });
        let new = construct(model, &graph.states[target], values, &kept_fields);
        quote!({ #take #(#payload)* self.data = __machine::Some(#new); })
    }
}

/// The variant for `leaf`, whose last fields get `values` and whose `others` are given.
pub fn construct(model: &Model, leaf: &graph::State, values: &[Fragment], others: &TokenStream) -> TokenStream {
    let (data, variant) = (&model.data, &leaf.name.ident);
    let names = state_data::names(leaf).skip(leaf.data().len() - values.len()).map(|name| &name.ident);
    let values = values.iter().map(|value| &value.tokens);
    quote!(#data::#variant { #(#names: #values,)* #others })
}
