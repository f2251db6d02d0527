//! The bodies of the methods that run a chart's actions. The runtime says which is next, and these call it.

use machine_graph::graph::{Action, Call, Callee};
use proc_macro2::TokenStream;
use quote::quote;

use super::{Chart, data, place};
use crate::calls::{self, Site};
use crate::model::{Model, number};

/// Takes all the moves of `run`.
fn go(model: &Model, run: &TokenStream, event: &TokenStream) -> TokenStream {
    let (io, wait) = (model.io(), model.wait());
    quote!(self.__run(#run, #event, #io) #wait)
}

fn new_run() -> TokenStream {
    quote!(__machine::chart::Run::new(&__data::CHART, self.state()))
}

fn holds(model: &Model, event: &TokenStream) -> TokenStream {
    place::holds(model, event, &quote!(&self.ctx), &quote!(&self.data))
}

pub fn catch_up(model: &Model) -> TokenStream {
    go(model, &new_run(), &quote!(__machine::None))
}

pub fn start(model: &Model) -> TokenStream {
    let run = new_run();
    go(model, &quote!(#run.starting()), &quote!(__machine::None))
}

pub fn resume(model: &Model) -> TokenStream {
    let go = catch_up(model);
    quote!(self.position.arrive_again(&__data::CHART); #go)
}

pub fn fire(model: &Model) -> TokenStream {
    let (run, holds) = (new_run(), holds(model, &quote!(__machine::Some(&event))));
    let go = go(model, &quote!(__run), &quote!(__machine::Some(event)));
    quote!(let __run = #run.offering_event(&self.position, event.__index(), #holds)?; #go)
}

/// Fires the timer in `__slot`.
pub fn time_out(model: &Model) -> TokenStream {
    let (run, holds) = (new_run(), holds(model, &quote!(__machine::None)));
    let go = go(model, &quote!(__run), &quote!(__machine::None));
    quote!(let __run = #run.offering_timer(&self.position, __slot, #holds); #go)
}

impl<'a> Chart<'a> {
    /// The body of `__run`.
    pub fn run(&self, model: &Model) -> TokenStream {
        let (graph, state, holds) = (self.graph(), &model.state, holds(model, &quote!(__machine::None)));
        let (io, wait) = (model.io(), model.wait());
        let state_calls = quote!(self.__state_calls(&mut __move, #io) #wait;);
        let mut is_made = vec![false; graph.rows.len().max(model.table.rows.len())];
        let rows = (0..graph.rows.len()).filter_map(|row| {
            let (code, written) = (self.row_code(model, row), &graph.rows[row].written);
            let has_code = !written.actions.is_empty() || !written.values.is_empty();
            let body = (has_code && !std::mem::replace(&mut is_made[code], true))
                .then(|| self.row(model, row, &state_calls))?;
            let code = number(code);
            Some(quote!(__machine::Some(#code) => { #body }))
        });
        let observer = model.table.observer.as_ref().map(|observer| {
            let (method, actions) = (&observer.ident, &model.actions_trait);
            let (context, arguments) = (&model.context, &model.scopes.actions.arguments);
            quote! {
                <#context as #actions #arguments>::#method(&mut self.ctx, #state::ALL[__source], __trigger, #state::ALL[__target]);
            }
        });
        let drop_data = self.drop_data();
        quote! {
            while let __machine::Some(mut __move) = __run.next(&mut self.position, #holds) {
                #state_calls
                match __move.row() { #(#rows)* _ => {} }
                #state_calls
                let __arrived = __run.finish(__move, &mut self.position, |__timer| Self::__delay(__timer, &self.ctx));
                if let __machine::Some((__source, __trigger, __target)) = __arrived { #drop_data #observer }
            }
            __run.result(self.state())
        }
    }

    /// The row's own actions, the entries, the undos of its own actions if it has failed, and the new data if not.
    fn row(&self, model: &Model, id: usize, state_calls: &TokenStream) -> TokenStream {
        let (graph, row) = (self.graph(), &self.graph().rows[id]);
        let site = Site { leaf: row.source, row: Some(&row.written) };
        let bind = calls::bind_payload(model, &row.written).map(|bind| {
            let event = if row.written.takes_payload() { quote!(event.take()) } else { quote!(&event) };
            quote!(let __machine::Some(event) = #event else { __machine::other_event() }; #bind)
        });
        let own =
            || graph.own_calls(id).iter().enumerate().filter_map(|(at, call)| Some((at, call, self.action(call)?)));
        let actions = own().map(|(position, call, action)| {
            let attempt = self.attempt(model, site, action, call);
            quote!(if __move.is_at(#position) { #attempt })
        });
        let is_undone = model.table.error.is_some() && row.written.failure_states().next().is_none();
        let undos = own().rev().filter(|_| is_undone).filter_map(|(position, call, action)| {
            let attempt = self.attempt(model, site, &graph.actions[action.undo?], call);
            Some(quote!(if __move.undoes(#position) { #attempt }))
        });
        let build = data::build(graph, row).into_iter();
        quote!(#bind #(#actions)* #state_calls #(#undos)* #(if __move.has_completed() { #build })*)
    }

    /// The body of `__state_calls`, which runs exits, entries and their undos for as long as one of those is next.
    pub fn state_calls(&self, model: &Model) -> TokenStream {
        let graph = self.graph();
        let calls = graph.states.iter().enumerate().flat_map(|(leaf, state)| {
            state.entry.iter().chain(&state.exit).map(move |call| (Site { leaf, row: None }, call))
        });
        let arms = calls.filter_map(|(site, call)| {
            let (code, action) = (number(call.written.index), self.action(call)?);
            let attempt = self.attempt(model, site, action, call);
            let undo = action.undo.filter(|_| model.table.error.is_some());
            let undo = undo.map(|undo| self.attempt(model, site, &graph.actions[undo], call)).into_iter();
            Some(
                quote!(__machine::Some((#code, false)) => { #attempt } #(__machine::Some((#code, true)) => { #undo })*),
            )
        });
        quote!(loop { match __move.state_call() { #(#arms)* _ => return } })
    }

    fn action(&self, call: &Call) -> Option<&'a Action> {
        if let Callee::Action(action) = call.callee { Some(&self.graph().actions[action]) } else { None }
    }

    /// Runs `action` with the arguments of `call`, and tells the move how that ended.
    fn attempt(&self, model: &Model, site: Site, action: &Action, call: &Call) -> TokenStream {
        let (invocation, name) = (calls::invoke(model, self.graph(), site, action, call), &*action.name.text);
        if model.table.error.is_none() || action.body().is_some() {
            return quote!(#invocation; __move.complete(););
        }
        quote!(let __result = #invocation; __move.answer(&self.position, #name, __result);)
    }
}
