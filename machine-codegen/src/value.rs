//! A plain or async machine as a value: the struct and the signatures of its methods.

use machine_graph::graph::Trigger;
use machine_graph::table::{GenericKind, Kind};
use proc_macro2::TokenStream;
use quote::quote;

use crate::dispatch::Split;
use crate::fire::{Chain, Steps};
use crate::generics::angled;
use crate::model::{Model, stand_in};

pub fn definition(model: &Model) -> TokenStream {
    let Model { table, state, context, .. } = model;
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
    let pending = model.has_pending.then(|| quote!(pending: ::core::option::Option<u16>,));
    quote!(#visibility struct #name #parameters #bounds { state: #state, ctx: #context, #pending #marker })
}

pub fn implementation(model: &Model) -> TokenStream {
    let Model { table, state, context, .. } = model;
    let (header, bounds) = (model.impl_machine(), &model.scopes.machine.bounds);
    let marker = (!table.generics.parameters.is_empty()).then(|| quote!(marker: ::core::marker::PhantomData));
    let must_start = model
        .graphs
        .last()
        .is_some_and(|graph| !graph.start.is_empty() || graph.group(graph.initial, Trigger::Arrival).is_some());
    // A mistake may hide which of the two the table has.
    let (has_new, has_start) = (!must_start || table.incomplete, must_start || table.incomplete);
    let new = has_new.then(|| {
        let initial = model.body(|graph| model.variant(graph, graph.initial));
        quote! {
            /// A machine in its initial state.
            #[must_use]
            pub const fn new(ctx: #context) -> Self {
                Self::restore(#initial, ctx)
            }
        }
    });
    let running = running(model, has_start);
    let pending = model.has_pending.then(|| quote!(pending: __machine::None,));
    quote! {
        #header #bounds {
            #new

            /// A machine in `state`, such as one that was saved. Nothing runs.
            #[must_use]
            pub const fn restore(state: #state, ctx: #context) -> Self {
                Self { state, ctx, #pending #marker }
            }

            /// The state that it is in.
            #[must_use]
            pub const fn state(&self) -> #state {
                self.state
            }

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
        }

        #running
    }
}

/// The methods that run actions.
fn running(model: &Model, has_start: bool) -> TokenStream {
    let Model { table, state, context, actions_trait, runtime, .. } = model;
    let (header, bounds, event) = (model.impl_machine(), &model.scopes.machine.bounds, model.event_type());
    // The binder puts off the check until a method is called, so `next` and the diagrams need no `impl`.
    let arguments = &model.scopes.actions.arguments;
    let has_actions = (model.sound && !model.actions.is_empty())
        .then(|| quote!(where for<'__any> #context: #actions_trait #arguments));
    let error = table.error.iter().map(|error| &error.value.tokens);
    let error = quote!(#runtime::FireError<#state #(, #error)*>);
    let result = quote!(::core::result::Result<#state, #error>);
    let (function, wait) =
        if table.kind == Kind::Async { (quote!(async fn), quote!(.await)) } else { (quote!(fn), quote!()) };

    let mut steps = model.graphs.last().filter(|_| model.sound).map(|graph| Steps::new(model, graph, &error, &wait));
    let Split { body: fire, helpers } = steps.as_mut().map_or(Split::whole(stand_in()), Steps::fire);
    // A split `fire` would get a copy of `__chain` in each part.
    let inline = (table.kind == Kind::Plain && helpers.is_empty()).then(|| quote!(#[inline(always)]));
    let helpers = helpers
        .iter()
        .map(|(name, body)| quote!(#function #name(&mut self, event: #event) -> #result #has_actions { #body }));
    let mut body = |build: fn(&mut Steps) -> TokenStream| steps.as_mut().map_or(stand_in(), build);
    let start = has_start.then(|| {
        let (arrive, initial) = (body(|steps| steps.start()), model.body(|graph| model.variant(graph, graph.initial)));
        let (doc, output, finish) = match table.error {
            Some(_) => (
                "\n# Errors\n\nAs for `fire`. The machine is then dropped, with its context.",
                quote!(::core::result::Result<Self, #error>),
                quote!(__result.map(|_| __started)),
            ),
            None if table.step_limit.is_some() => (
                "\n# Errors\n\nIf it does not rest within the step limit. It is then dropped, with its context.",
                quote!(::core::result::Result<Self, #error>),
                quote!(__machine::within_step_limit(__result).map(|()| __started)),
            ),
            None => ("", quote!(Self), quote!(__started)),
        };
        quote! {
            /// A machine that has arrived in its initial state: its entries and automatic steps have run.
            #[doc = #doc]
            pub #function start(ctx: #context) -> #output #has_actions {
                let mut __started = Self::restore(#initial, ctx);
                let __result = __started.__start() #wait;
                #finish
            }

            #function __start(&mut self) -> #result #has_actions { #arrive }
        }
    });
    let has_arrivals =
        model.graphs.iter().flat_map(|graph| &graph.groups).any(|group| group.trigger == Trigger::Arrival);
    let resume = has_arrivals.then(|| {
        let resume = body(|steps| steps.resume());
        let catch_up = model.has_pending.then(|| quote!(if self.pending.is_some() { return self.__catch_up() #wait; }));
        quote! {
            /// Tries the current state's triggerless rows again, after a chain stopped there. In a state that has none,
            /// it does nothing.
            ///
            /// # Errors
            ///
            /// As for `fire`.
            pub #function resume(&mut self) -> #result #has_actions { #catch_up #resume }
        }
    });
    let chain = steps.and_then(Steps::chain).map(|Chain { run, catch_up }| {
        let catch_up = catch_up.map(|body| quote!(#[cold] #function __catch_up(&mut self) -> #result #has_actions { #body }));
        quote! {
            #inline #function __chain(&mut self, mut __step: u32, mut __failure: __machine::Option<#error>) -> #result #has_actions { #run }
            #catch_up
        }
    });
    let catch_up = model.has_pending.then(|| quote!(if self.pending.is_some() { self.__catch_up() #wait?; }));
    quote! {
        #header #bounds {
            /// Takes the row for `event` and the automatic steps that follow, and gives the state where they ended.
            ///
            /// # Errors
            ///
            /// If a step is refused or an action fails. The error tells the state that the machine is then in.
            #[inline]
            pub #function fire(&mut self, event: #event) -> #result #has_actions { #catch_up #fire }

            #(#helpers)*
            #start
            #resume
            #chain
        }
    }
}
