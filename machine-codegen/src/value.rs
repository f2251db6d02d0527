//! A plain or async machine as a value: the struct, and the methods that run no action.

use machine_graph::Graph;
use machine_graph::graph::{Border, StateId, Trigger, entered_by};
use machine_graph::table::GenericKind;
use proc_macro2::TokenStream;
use quote::quote;

use crate::generics::angled;
use crate::model::{Model, number};
use crate::{actions, chart, moves, running, saved, timers};

/// A field that only some machines have.
pub struct Field {
    pub doc: &'static str,
    pub name: TokenStream,
    pub ty: TokenStream,
}

/// The fields that say how far the machine has come within its state.
pub fn progress(model: &Model) -> Vec<Field> {
    let slots = number(model.timer_slots);
    let timers = (model.timer_slots > 0).then(|| Field {
        doc: "The time that each running timer has left, those of the outermost state first.",
        name: quote!(timers),
        ty: quote!([::core::option::Option<::core::time::Duration>; #slots]),
    });
    let pending = model.has_pending.then(|| Field {
        doc: "The trigger of the step at which the step limit stopped it.",
        name: quote!(pending),
        ty: quote!(::core::option::Option<u16>),
    });
    timers.into_iter().chain(pending).collect()
}

/// The value of the field that uses the generic parameters.
pub fn marker(model: &Model) -> Option<TokenStream> {
    (!model.table.generics.parameters.is_empty()).then(|| quote!(marker: ::core::marker::PhantomData))
}

pub fn definition(model: &Model) -> TokenStream {
    let Model { table, context, .. } = model;
    let (visibility, name, bounds) = (&table.visibility, &table.name.ident, &model.scopes.machine.bounds);
    let parameters = angled(table.generics.parameters.iter().map(|parameter| {
        let (bare, default) = (&parameter.bare, &parameter.default);
        quote!(#bare #default)
    }));
    let marks = table.generics.parameters.iter().filter_map(|parameter| {
        let argument = &parameter.argument;
        match parameter.kind {
            GenericKind::Lifetime => Some(quote!(&#argument ())),
            GenericKind::Type => Some(quote!(::core::marker::PhantomData<#argument>)),
            GenericKind::Constant => None,
        }
    });
    let marker = (!parameters.is_empty()).then(|| quote!(marker: ::core::marker::PhantomData<fn() -> (#(#marks,)*)>));
    let place = model.place_type();
    // The data is `None` only while a row builds the new from the old.
    let place = match &model.chart {
        Some(chart) => chart.fields(model),
        None if model.has_data => quote!(data: ::core::option::Option<#place>),
        None => quote!(state: #place),
    };
    let progress =
        progress(model).into_iter().filter(|_| model.chart.is_none()).map(|Field { name, ty, .. }| quote!(#name: #ty,));
    quote!(#visibility struct #name #parameters #bounds { #place, ctx: #context, #(#progress)* #marker })
}

/// The argument of `restore` for a machine in its initial state.
pub fn initial(model: &Model, graph: &Graph) -> TokenStream {
    if model.chart.is_some() {
        chart::initial(model, graph)
    } else if model.has_data {
        moves::construct(model, &graph.states[graph.initial], &model.table.initial_values, &TokenStream::new())
    } else {
        model.variant(graph, graph.initial)
    }
}

/// Whether anything runs or fires on the first arrival.
fn must_start(graph: &Graph) -> bool {
    let entered = entered_by(graph, Border { within: None, only: None }, graph.initial);
    let is_done = |&region: &StateId| {
        entered.iter().any(|&state| graph.region_of(state) == Some(region) && graph.states[state].completes)
    };
    let is_busy = |&state: &StateId| {
        !graph.states[state].entry.is_empty()
            || graph.group(state, Trigger::Arrival).is_some()
            || graph.group(state, Trigger::Done).is_some() && graph.states[state].regions.iter().all(is_done)
    };
    !graph.start.is_empty() || entered.iter().any(is_busy)
}

pub fn implementation(model: &Model) -> TokenStream {
    let Model { table, context, .. } = model;
    let (header, bounds) = (model.impl_machine(), &model.scopes.machine.bounds);
    let must_start = model.graphs.last().is_some_and(must_start);
    // A mistake may hide which of the two the table has.
    let (has_new, has_start) = (!must_start || table.incomplete, must_start || table.incomplete);
    let delays = timers::delay_functions(model);
    let new = has_new.then(|| {
        let initial = model.body(|graph| initial(model, graph));
        let constness =
            (delays.is_empty() && table.initial_values.is_empty() && model.chart.is_none()).then(|| quote!(const));
        quote! {
            /// A machine in its initial state.
            #[must_use]
            pub #constness fn new(ctx: #context) -> Self {
                Self::restore(#initial, ctx)
            }
        }
    });
    let (place, timers) = match &model.chart {
        Some(chart) => (chart.place_methods(model), quote!(self.position.timers)),
        None => {
            let (restore, state, saved) = (restore(model, delays.is_empty()), state(model), saved::methods(model));
            (quote!(#restore #state #saved), quote!(self.timers))
        }
    };
    let next_timeout = (model.timer_slots > 0).then(|| {
        quote! {
            /// How long it is until a timer falls due, if one is running.
            #[must_use]
            pub fn next_timeout(&self) -> ::core::option::Option<::core::time::Duration> {
                __machine::next_timeout(&#timers)
            }
        }
    });
    let (inline, running) = (actions::inline_functions(model), running::methods(model, has_start));
    quote! {
        #header #bounds {
            #new
            #place

            /// The context.
            #[must_use]
            pub const fn ctx(&self) -> &#context {
                &self.ctx
            }

            /// The context, to change between events.
            pub const fn ctx_mut(&mut self) -> &mut #context {
                &mut self.ctx
            }

            /// Gives the context back.
            #[must_use]
            pub fn into_ctx(self) -> #context {
                self.ctx
            }

            #next_timeout
            #inline
            #(#delays)*
        }

        #header #bounds { #running }
    }
}

fn restore(model: &Model, is_const: bool) -> TokenStream {
    let (place, context, marker) = (model.place_type(), &model.context, marker(model));
    let (field, state) = if model.has_data {
        (quote!(data: __machine::Some(state)), quote!(state.state()))
    } else {
        (quote!(state), quote!(state))
    };
    let timers = (model.timer_slots > 0).then(|| {
        let slots = number(model.timer_slots);
        let fresh = model.graphs.last().filter(|_| model.sound).map(|graph| timers::fresh(model, graph, &state));
        let timers = fresh.unwrap_or(quote!([__machine::None; #slots]));
        quote!(timers: #timers,)
    });
    let pending = model.has_pending.then(|| quote!(pending: __machine::None,));
    let constness = is_const.then(|| quote!(const));
    quote! {
        /// A machine in `state`, as if it had just come there. No action runs.
        #[must_use]
        pub #constness fn restore(state: #place, ctx: #context) -> Self {
            Self { #timers #field, ctx, #pending #marker }
        }
    }
}

fn state(model: &Model) -> TokenStream {
    let (state, place) = (&model.state, model.place_type());
    let body = if model.has_data { quote!(self.data().state()) } else { quote!(self.state) };
    let data = model.has_data.then(|| {
        quote! {
            /// The state that it is in, with its data.
            #[must_use]
            #[inline]
            pub const fn data(&self) -> &#place {
                match &self.data { __machine::Some(data) => data, __machine::None => __machine::data_lost() }
            }
        }
    });
    quote! {
        /// The state that it is in.
        #[must_use]
        #[inline]
        pub const fn state(&self) -> #state {
            #body
        }

        #data
    }
}
