//! The bodies of `fire`, `start` and `resume`.
//!
//! Where a row leads is known at compile time, so each row's code ends by returning or by jumping to the numbered group
//! that follows automatically. Those groups are the arms of one loop, `__chain`.

use machine_graph::Graph;
use machine_graph::graph::{Call, Callee, EventId, Failure, Group, Place, Row, StateId, Trigger};
use machine_graph::table;
use machine_step::standing_effects;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::choice::{has_lookup_table, try_rows, unguarded};
use crate::dispatch::{Dispatch, Split};
use crate::model::{self, Model, number};
use crate::step_limit;

/// Up to this many rows with nothing to run stay in the `match` that the other rows need: a second dispatch costs more
/// than they do.
const QUIET_ROWS_IN_MATCH: usize = 64;

pub struct Steps<'a> {
    model: &'a Model<'a>,
    graph: &'a Graph,
    /// The type of `fire`'s error.
    error: &'a TokenStream,
    /// `.await`, or nothing.
    wait: &'a TokenStream,
    /// The groups that follow automatically, in the order met. Each is numbered by its first row.
    automatic: Vec<&'a Group>,
    is_automatic: Vec<bool>,
    /// Whether the code being made is that of `__chain`, where an earlier step may have failed.
    in_chain: bool,
}

/// The bodies of the functions that take automatic steps.
pub struct Chain {
    /// From the step `__step` until the machine rests.
    pub run: TokenStream,
    /// From the step at which the limit stopped it, if it keeps that.
    pub catch_up: Option<TokenStream>,
}

impl<'a> Steps<'a> {
    pub fn new(model: &'a Model, graph: &'a Graph, error: &'a TokenStream, wait: &'a TokenStream) -> Self {
        let is_automatic = vec![false; graph.rows.len()];
        Self { model, graph, error, wait, automatic: Vec::new(), is_automatic, in_chain: false }
    }

    pub fn fire(&mut self) -> Split {
        let (model, graph, state) = (self.model, self.graph, &self.model.state);
        let mut is_quiet = vec![false; graph.rows.len()];
        let (mut quiet, mut busy) = (0, 0);
        for group in graph.groups.iter().filter(|group| group.trigger != Trigger::Arrival) {
            match unguarded(graph, group) {
                Some((_, row))
                    if row.calls.is_empty() && self.follower(row.source, row.target, row.auto_event).is_none() =>
                {
                    is_quiet[group.rows.start] = true;
                    quiet += 1;
                }
                _ => busy += 1,
            }
        }
        let by_table = (busy == 0 || quiet > QUIET_ROWS_IN_MATCH) && has_lookup_table(model, graph);
        let inputs = quote!(__machine::Some(&event), &self.ctx);
        let groups = Dispatch::new(model, graph, |group| {
            (!by_table || !is_quiet[group.rows.start]).then(|| self.group(group, &inputs))
        });
        let lookup = by_table.then(|| {
            quote! {
                if let __machine::Some(__target) = #state::__TARGETS[state as usize][__index] {
                    self.state = __target;
                    return __machine::Ok(__target);
                }
            }
        });
        let rejection = quote!(__data::NAMES.rejection(state as usize, __index, __miss));
        let around = |groups| {
            self.first_step(&quote! {
                let (state, __index, mut __miss) = (self.state, event.__index(), __machine::Miss::NO_ROW);
                #groups
                #lookup
                return __machine::Err(__machine::rejected(state, #rejection));
            })
        };
        let wait = self.wait;
        groups.split("fire", &quote!(self.state), around, |helper| quote!(self.#helper(event) #wait))
    }

    pub fn start(&mut self) -> TokenStream {
        let graph = self.graph;
        let arrive = self.arrive(graph.initial, Some(graph.initial), None, false);
        let body = self.run(&graph.start, None, &arrive, None);
        self.first_step(&body)
    }

    pub fn resume(&mut self) -> TokenStream {
        let (model, graph) = (self.model, self.graph);
        let arms = graph.groups.iter().filter(|group| group.trigger == Trigger::Arrival).map(|group| {
            let (state, step) = (model.variant(graph, group.source), self.number(group));
            quote!(#state => #step,)
        });
        let arms: TokenStream = arms.collect();
        self.first_step(&quote!(match self.state { #arms state => return __machine::Ok(state) }))
    }

    /// `None` if no step is automatic.
    pub fn chain(mut self) -> Option<Chain> {
        self.in_chain = true;
        let (inputs, mut arms) = (quote!(__machine::None, &self.ctx), Vec::new());
        while let Some(&group) = self.automatic.get(arms.len()) {
            let (step, body, refusal) = (self.number(group), self.group(group, &inputs), self.refusal(group));
            arms.push(
                quote!(#step => { let mut __miss = __machine::Miss::NO_ROW; #body return __machine::Err(#refusal); }),
            );
        }
        let (keep, catch_up) = self.model.has_pending.then(|| self.pending()).unzip();
        let limit = step_limit::of(self.model.table);
        let run = quote! {
            for _ in 0..#limit {
                __step = 'step: { match __step { #(#arms)* _ => ::core::unreachable!() } };
            }
            #keep
            __machine::Err(__machine::step_limit(self.state, #limit))
        };
        (!arms.is_empty()).then_some(Chain { run, catch_up })
    }

    /// The code that keeps `__step`, and the code that goes on with it. A step is kept as its trigger, which still
    /// means the same to a saved machine when rows have been added.
    fn pending(&self) -> (TokenStream, TokenStream) {
        let (mut triggers, mut steps) = (TokenStream::new(), TokenStream::new());
        for group in &self.automatic {
            let (step, state) = (number(group.rows.start), self.model.variant(self.graph, group.source));
            let trigger = number(if let Trigger::Event(event) = group.trigger { event + 1 } else { 0 });
            triggers.extend(quote!(#step => __machine::Some(#trigger),));
            steps.extend(quote!((#state, __machine::Some(#trigger)) => #step,));
        }
        let wait = self.wait;
        let catch_up = quote! {
            let __step = match (self.state, self.pending.take()) { #steps (state, _) => return __machine::Ok(state) };
            self.__chain(__step, __machine::None) #wait
        };
        (quote!(self.pending = match __step { #triggers _ => __machine::None };), catch_up)
    }

    /// Wraps code that returns, or breaks with the number of the group that follows.
    fn first_step(&self, body: &TokenStream) -> TokenStream {
        let (error, wait) = (self.error, self.wait);
        let failure = quote!(let mut __failure: __machine::Option<#error> = __machine::None;);
        if self.automatic.is_empty() {
            return quote!(#failure #body);
        }
        quote! {
            #failure
            let __step: u32 = 'step: { #body };
            self.__chain(__step, __failure) #wait
        }
    }

    fn number(&mut self, group: &'a Group) -> Literal {
        if !std::mem::replace(&mut self.is_automatic[group.rows.start], true) {
            self.automatic.push(group);
        }
        number(group.rows.start)
    }

    /// The group that fires by itself after a move from `source`. Staying is no arrival.
    fn follower(&self, source: StateId, target: Option<StateId>, event: Option<EventId>) -> Option<&'a Group> {
        self.graph.follower(source, target, event).map(|group| &self.graph.groups[group])
    }

    fn arrive(
        &mut self,
        source: StateId,
        target: Option<StateId>,
        event: Option<EventId>,
        failed: bool,
    ) -> TokenStream {
        let state = self.model.variant(self.graph, target.unwrap_or(source));
        let enter = target.map(|_| quote!(self.state = #state;));
        match self.follower(source, target, event).map(|group| self.number(group)) {
            Some(step) => quote!(#enter break 'step #step;),
            None if failed || self.in_chain => quote!(#enter return __machine::rested(#state, __failure);),
            None => quote!(#enter return __machine::Ok(#state);),
        }
    }

    /// Falls through only if no guard holds and there is no fail state.
    fn group(&mut self, group: &Group, inputs: &TokenStream) -> TokenStream {
        let mut tokens = try_rows(self.graph, group, inputs, |row| self.row(row));
        if let Some(failure) = &group.on_reject {
            let refusal = self.refusal(group);
            tokens.extend(self.fail(group.source, failure, &refusal));
        }
        tokens
    }

    fn refusal(&self, group: &Group) -> TokenStream {
        let state = self.model.variant(self.graph, group.source);
        let event = number(if let Trigger::Event(event) = group.trigger { event } else { self.graph.events.len() });
        quote!(__machine::rejected(#state, __data::NAMES.rejection(#state as usize, #event, __miss)))
    }

    fn row(&mut self, row: &Row) -> TokenStream {
        let has_arguments = row.written.actions.iter().any(|call| !call.arguments.is_empty());
        let pattern = self.model.pattern(&row.written).filter(|_| has_arguments);
        let bind = pattern.map(|pattern| quote!(let #pattern = &event else { __machine::other_event() };));
        let arrive = self.arrive(row.source, row.target, row.auto_event, false);
        let cause = quote!(__machine::action_failed(self.state, __action, __error));
        let on_error = row.on_error.as_ref().map(|failure| self.fail(row.source, failure, &cause));
        let run = self.run(&row.calls, Some(&row.written), &arrive, on_error);
        quote!(#bind #run)
    }

    /// Runs `calls`, then `arrive`. If one fails, `on_error` follows, or else the completed ones are undone.
    fn run(
        &self,
        calls: &[Call],
        row: Option<&table::Row>,
        arrive: &TokenStream,
        on_error: Option<TokenStream>,
    ) -> TokenStream {
        let invocations = calls.iter().map(|call| self.invoke(&call.written.name, call, row));
        if calls.is_empty() || self.model.table.error.is_none() {
            return quote!(#(#invocations;)* #arrive);
        }
        let attempts = invocations.zip(calls).enumerate().map(|(completed, (invocation, call))| {
            let name = &*call.written.name.text;
            quote!(if let __machine::Err(__error) = #invocation { break 'calls (#completed, #name, __error); })
        });
        let on_error = on_error.unwrap_or_else(|| self.undo(&calls[..calls.len() - 1], row));
        quote! {
            let (__completed, __action, __error) = 'calls: { #(#attempts)* #arrive };
            #on_error
        }
    }

    /// Undoes those of the `__completed` first `calls` whose effects still stand.
    fn undo(&self, calls: &[Call], row: Option<&table::Row>) -> TokenStream {
        let ends = self.ends_of_effects(calls);
        let undos = calls.iter().enumerate().rev().filter_map(|(index, call)| {
            let Callee::Action(action) = call.callee else { return None };
            let undo = &self.graph.actions[self.graph.actions[action].undo?].name;
            let (invocation, name) = (self.invoke(undo, call, row), &*undo.text);
            let not_ended = ends[index].map(|end| quote!(&& __completed <= #end));
            Some(quote! {
                if __completed > #index #not_ended {
                    if let __machine::Err(__undo_error) = #invocation {
                        return __machine::Err(__machine::undo_failed(self.state, __action, __error, #name, __undo_error));
                    }
                }
            })
        });
        quote!(#(#undos)* return __machine::Err(__machine::action_failed(self.state, __action, __error));)
    }

    /// For each of `calls`, the position of the later one that ends its effect.
    fn ends_of_effects(&self, calls: &[Call]) -> Vec<Option<usize>> {
        let mut ends = vec![None; calls.len()];
        for (position, call) in calls.iter().enumerate() {
            if matches!(call.callee, Callee::Action(action) if self.graph.actions[action].is_undo) {
                let after = standing_effects(self.graph, &calls[..=position]);
                let before = standing_effects(self.graph, &calls[..position]);
                for ended in before.into_iter().filter(|effect| after.binary_search(effect).is_err()) {
                    ends[ended] = Some(position);
                }
            }
        }
        ends
    }

    /// Goes to a failure state. The chain's first `cause` is the one that `fire` returns.
    fn fail(&mut self, source: StateId, failure: &Failure, cause: &TokenStream) -> TokenStream {
        let mut routes = TokenStream::new();
        for route in failure.routes.iter().rev() {
            let calls = route.calls.iter().map(|call| {
                let (invocation, name) = (self.invoke(&call.written.name, call, None), &*call.written.name.text);
                if self.model.table.error.is_none() {
                    return quote!(#invocation;);
                }
                quote! {
                    if let __machine::Err(__error) = #invocation {
                        return __machine::Err(__machine::action_failed(self.state, #name, __error));
                    }
                }
            });
            let from = route.completed;
            routes.extend(if from == 0 {
                quote!({ #(#calls)* })
            } else {
                quote!(if __completed >= #from { #(#calls)* } else)
            });
        }
        let arrive = self.arrive(source, Some(failure.target), failure.auto_event, true);
        quote! {
            #routes
            if __failure.is_none() { __failure = __machine::Some(#cause); }
            #arrive
        }
    }

    /// Calls `method` with the arguments of `call`.
    fn invoke(&self, method: &table::Name, call: &Call, row: Option<&table::Row>) -> TokenStream {
        let (actions, method, wait) = (&self.model.actions_trait, &method.ident, self.wait);
        let arguments = model::arguments(&call.written, row.filter(|_| call.place == Place::Row));
        quote!(#actions::#method(&mut self.ctx, #(#arguments),*) #wait)
    }
}
