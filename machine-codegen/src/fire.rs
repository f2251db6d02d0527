//! The bodies of `fire`, `start`, `resume` and `elapse`.
//!
//! Where a row leads is known at compile time, so each row's code ends by returning or by jumping to the numbered group
//! that follows automatically. Those groups are the arms of one loop, `__chain`.

use machine_graph::Graph;
use machine_graph::graph::{Action, Call, Callee, EventId, Failure, Group, Row, StateId, Trigger};
use machine_step::standing_effects;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::calls::{self, Site};
use crate::choice::{has_lookup_table, try_rows, unguarded};
use crate::dispatch::{Dispatch, Split};
use crate::model::{Model, number};
use crate::moves::Move;
use crate::{alike, step_limit, timers};

/// Up to this many rows with nothing to run stay in the `match` that the other rows need: a second dispatch costs more
/// than they do.
const QUIET_ROWS_IN_MATCH: usize = 64;

/// Up to this many rows are fastest with code of their own, inlined where `fire` is called.
pub const SMALL_TABLE: usize = 32;

pub struct Steps<'a> {
    model: &'a Model<'a>,
    graph: &'a Graph,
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
    pub fn new(model: &'a Model, graph: &'a Graph) -> Self {
        let is_automatic = vec![false; graph.rows.len()];
        Self { model, graph, automatic: Vec::new(), is_automatic, in_chain: false }
    }

    pub fn fire(&mut self) -> Split {
        let (model, graph, state) = (self.model, self.graph, &self.model.state);
        let mut is_quiet = vec![false; graph.rows.len()];
        let (mut quiet, mut busy) = (0, 0);
        for group in graph.groups.iter().filter(|group| group.trigger != Trigger::Arrival) {
            match unguarded(graph, group) {
                Some(row)
                    if row.calls.is_empty() && self.follower(row.source, row.target, row.auto_event).is_none() =>
                {
                    is_quiet[group.rows.start] = true;
                    quiet += 1;
                }
                _ => busy += 1,
            }
        }
        let by_table =
            model.changes_only_state() && (busy == 0 || quiet > QUIET_ROWS_IN_MATCH) && has_lookup_table(model, graph);
        let (event, current) = (quote!(__machine::Some(&event)), model.current());
        let groups = Dispatch::new(model, graph, |group| {
            (!model.is_shared(group) && (!by_table || !is_quiet[group.rows.start])).then(|| self.group(group, &event))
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
        let shared = model.alike.as_ref().map(|alike| alike.arms(|row| self.shared_row(row)));
        let around = |groups| {
            let groups = alike::dispatch(model, shared.as_ref(), groups);
            self.first_step(&quote! {
                let (state, __index, mut __miss) = (#current, event.__index(), __machine::Miss::NO_ROW);
                #groups
                #lookup
                return __machine::Err(__machine::rejected(state, #rejection));
            })
        };
        let (io, wait) = (model.io(), model.wait());
        groups.split("fire", &current, around, |helper| quote!(self.#helper(event, #io) #wait))
    }

    pub fn start(&mut self) -> TokenStream {
        let (graph, initial) = (self.graph, self.graph.initial);
        // A delay is read after the entries, which may set it.
        let mut arrive = timers::restart(graph, initial, initial, None);
        arrive.extend(self.go_on(initial, Some(initial), None, false));
        let body = self.run(&graph.start, Site { leaf: initial, row: None }, &arrive, None);
        self.first_step(&body)
    }

    pub fn resume(&mut self) -> TokenStream {
        let (model, graph) = (self.model, self.graph);
        let arms = graph.groups.iter().filter(|group| group.trigger == Trigger::Arrival).map(|group| {
            let (state, step) = (model.variant(graph, group.source), self.number(group));
            quote!(#state => #step,)
        });
        let (arms, current) = (arms.collect::<TokenStream>(), model.current());
        self.first_step(&quote!(match #current { #arms state => return __machine::Ok(state) }))
    }

    /// Fires the timer in `__slot`. It is no error if no guard holds.
    pub fn time_out(&mut self) -> TokenStream {
        let (model, graph, mut arms) = (self.model, self.graph, TokenStream::new());
        for group in &graph.groups {
            if let Trigger::Timer(timer) = group.trigger {
                let (state, slot) = (model.variant(graph, group.source), number(timers::slot(graph, timer)));
                let body = self.group(group, &quote!(__machine::None));
                arms.extend(quote!((#state, #slot) => { #body }));
            }
        }
        let current = model.current();
        self.first_step(&quote! {
            let (state, mut __miss) = (#current, __machine::Miss::NO_ROW);
            match (state, __slot) { #arms _ => {} }
            return __machine::Ok(state);
        })
    }

    /// `None` if no step is automatic.
    pub fn chain(mut self) -> Option<Chain> {
        self.in_chain = true;
        let (event, mut arms) = (quote!(__machine::None), Vec::new());
        while let Some(&group) = self.automatic.get(arms.len()) {
            let (step, body, refusal) = (self.number(group), self.group(group, &event), self.refusal(group));
            arms.push(
                quote!(#step => { let mut __miss = __machine::Miss::NO_ROW; #body return __machine::Err(#refusal); }),
            );
        }
        let (keep, catch_up) = self.model.has_pending.then(|| self.pending()).unzip();
        let (limit, current) = (step_limit::of(self.model.table), self.model.current());
        let run = quote! {
            for _ in 0..#limit {
                __step = 'step: { match __step { #(#arms)* _ => ::core::unreachable!() } };
            }
            #keep
            __machine::Err(__machine::step_limit(#current, #limit))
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
        let (current, io, wait) = (self.model.current(), self.model.io(), self.model.wait());
        let catch_up = quote! {
            let __step = match (#current, self.pending.take()) { #steps (state, _) => return __machine::Ok(state) };
            self.__chain(__step, __machine::None, #io) #wait
        };
        (quote!(self.pending = match __step { #triggers _ => __machine::None };), catch_up)
    }

    /// Wraps code that returns, or breaks with the number of the group that follows.
    fn first_step(&self, body: &TokenStream) -> TokenStream {
        let (error, io, wait) = (self.model.error_type(), self.model.io(), self.model.wait());
        let failure = quote!(let mut __failure: __machine::Option<#error> = __machine::None;);
        if self.automatic.is_empty() {
            return quote!(#failure #body);
        }
        quote! {
            #failure
            let __step: u32 = 'step: { #body };
            self.__chain(__step, __failure, #io) #wait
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

    /// Returns, or breaks with the step that follows.
    fn go_on(&mut self, source: StateId, target: Option<StateId>, event: Option<EventId>, failed: bool) -> TokenStream {
        let state = self.model.variant(self.graph, target.unwrap_or(source));
        match self.follower(source, target, event).map(|group| self.number(group)) {
            Some(step) => quote!(break 'step #step;),
            None if failed || self.in_chain => quote!(return __machine::rested(#state, __failure);),
            None => quote!(return __machine::Ok(#state);),
        }
    }

    /// Falls through only if no guard holds and there is no fail state.
    fn group(&mut self, group: &Group, event: &TokenStream) -> TokenStream {
        let data = self.model.has_data.then(|| quote!(self.data()));
        let mut tokens = try_rows(self.graph.rows_of(group), &quote!(#event, &self.ctx, #data), |row| self.row(row));
        if let Some(failure) = &group.on_reject {
            let refusal = self.refusal(group);
            tokens.extend(self.fail(group.source, group.trigger, failure, &refusal));
        }
        tokens
    }

    fn refusal(&self, group: &Group) -> TokenStream {
        let state = self.model.variant(self.graph, group.source);
        let event = number(if let Trigger::Event(event) = group.trigger { event } else { self.graph.events.len() });
        quote!(__machine::rejected(#state, __data::NAMES.rejection(#state as usize, #event, __miss)))
    }

    fn row(&mut self, row: &Row) -> TokenStream {
        let Row { source, trigger, target, within, .. } = *row;
        let bind = calls::bind_payload(self.model, &row.written);
        let mut arrive =
            Move { source, trigger, target, within, row: Some(&row.written) }.complete(self.model, self.graph);
        arrive.extend(self.go_on(source, target, row.auto_event, false));
        let on_error = row.on_error.as_ref().map(|failure| {
            let state = self.model.variant(self.graph, source);
            self.fail(source, trigger, failure, &quote!(__machine::action_failed(#state, __action, __error)))
        });
        let run = self.run(&row.calls, Site { leaf: source, row: Some(&row.written) }, &arrive, on_error);
        quote!(#bind #run)
    }

    /// The code of all the rows that are like `row`, each of which leads to its own `__target`.
    fn shared_row(&self, row: &Row) -> TokenStream {
        try_rows(std::slice::from_ref(row), &quote!(__machine::Some(&event), &self.ctx,), |row| {
            let arrive = quote!(self.state = __target; return __machine::Ok(__target););
            let run = self.run(&row.calls, Site { leaf: row.source, row: Some(&row.written) }, &arrive, None);
            let bind = calls::bind_payload(self.model, &row.written);
            quote!(#bind #run)
        })
    }

    /// The action that `call` runs. The built-in ones are only for durable machines.
    fn action(&self, call: &Call) -> Option<&'a Action> {
        if let Callee::Action(action) = call.callee { Some(&self.graph.actions[action]) } else { None }
    }

    fn can_fail(&self, action: &Action) -> bool {
        self.model.table.error.is_some() && action.body().is_none()
    }

    /// Runs `action` with the arguments of `call`. If it fails, `on_error` follows, with its error in `error`.
    fn attempt(
        &self,
        (action, call, site): (&Action, &Call, Site),
        error: &TokenStream,
        on_error: impl FnOnce(&str) -> TokenStream,
    ) -> TokenStream {
        let invocation = calls::invoke(self.model, self.graph, site, action, call);
        if !self.can_fail(action) {
            return quote!(#invocation;);
        }
        let on_error = on_error(&action.name.text);
        quote!(if let __machine::Err(#error) = #invocation { #on_error })
    }

    /// Runs `calls`, then `arrive`. If one fails, `on_error` follows, or else the completed ones are undone.
    fn run(&self, calls: &[Call], site: Site, arrive: &TokenStream, on_error: Option<TokenStream>) -> TokenStream {
        let attempts = calls.iter().enumerate().filter_map(|(completed, call)| {
            let on_error = |name: &str| quote!(break 'calls (#completed, #name, __error););
            Some(self.attempt((self.action(call)?, call, site), &quote!(__error), on_error))
        });
        let Some(last) = calls.iter().rposition(|call| self.action(call).is_some_and(|action| self.can_fail(action)))
        else {
            return quote!(#(#attempts)* #arrive);
        };
        let on_error = on_error.unwrap_or_else(|| self.undo(&calls[..last], site));
        quote! {
            let (__completed, __action, __error) = 'calls: { #(#attempts)* #arrive };
            #on_error
        }
    }

    /// Undoes those of the `__completed` first `calls` whose effects still stand.
    fn undo(&self, calls: &[Call], site: Site) -> TokenStream {
        let (ends, state) = (self.ends_of_effects(calls), self.model.current());
        let undos = calls.iter().enumerate().rev().filter_map(|(index, call)| {
            let undo = &self.graph.actions[self.action(call)?.undo?];
            let attempt = self.attempt((undo, call, site), &quote!(__undo_error), |name| {
                quote!(return __machine::Err(__machine::undo_failed(#state, __action, __error, #name, __undo_error));)
            });
            let not_ended = ends[index].map(|end| quote!(&& __completed <= #end));
            Some(quote!(if __completed > #index #not_ended { #attempt }))
        });
        quote!(#(#undos)* return __machine::Err(__machine::action_failed(#state, __action, __error));)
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
    fn fail(&mut self, source: StateId, trigger: Trigger, failure: &Failure, cause: &TokenStream) -> TokenStream {
        let (site, state) = (Site { leaf: source, row: None }, self.model.variant(self.graph, source));
        let (mut routes, target) = (TokenStream::new(), Some(failure.target));
        for route in failure.routes.iter().rev() {
            let calls = route.calls.iter().filter_map(|call| {
                let on_error =
                    |name: &str| quote!(return __machine::Err(__machine::action_failed(#state, #name, __error)););
                Some(self.attempt((self.action(call)?, call, site), &quote!(__error), on_error))
            });
            let complete =
                Move { source, trigger, target, within: route.within, row: None }.complete(self.model, self.graph);
            let (from, block) = (route.completed, quote!({ #(#calls)* #complete }));
            routes.extend(if from == 0 { block } else { quote!(if __completed >= #from #block else) });
        }
        let go_on = self.go_on(source, target, failure.auto_event, true);
        quote! {
            #routes
            if __failure.is_none() { __failure = __machine::Some(#cause); }
            #go_on
        }
    }
}
