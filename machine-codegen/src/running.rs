//! The methods of a plain or async machine that run actions.

use machine_graph::table::Kind;
use proc_macro2::TokenStream;
use quote::quote;

use crate::dispatch::Split;
use crate::fire::{Chain, SMALL_TABLE, Steps};
use crate::model::Model;
use crate::{chart, step_limit, value};

/// What all of these methods have in common.
struct Methods<'a> {
    model: &'a Model<'a>,
    /// `None` if the table has a mistake or a chart.
    steps: Option<Steps<'a>>,
    /// `fn` or `async fn`
    function: TokenStream,
    /// The `where` clause.
    has_actions: Option<TokenStream>,
}

pub fn methods(model: &Model, has_start: bool) -> TokenStream {
    let Model { table, context, actions_trait, .. } = model;
    // The binder puts off the check until a method is called, so `next` and the diagrams need no `impl`.
    let arguments = &model.scopes.actions.arguments;
    let has_actions = (model.sound && (!model.actions.is_empty() || table.observer.is_some()))
        .then(|| quote!(where for<'__any> #context: #actions_trait #arguments));
    let function = if table.kind == Kind::Async { quote!(async fn) } else { quote!(fn) };
    let steps =
        model.graphs.last().filter(|_| model.sound && model.chart.is_none()).map(|graph| Steps::new(model, graph));
    let mut methods = Methods { model, steps, function, has_actions };

    let (fire, is_split) = methods.fire();
    let start = has_start.then(|| methods.start());
    let has_arrivals = model.graphs.iter().flat_map(|graph| &graph.groups).any(|group| group.trigger.is_automatic());
    let resume = has_arrivals.then(|| methods.resume());
    let elapse = (model.timer_slots > 0).then(|| methods.elapse());
    let helpers = methods.chart_helpers();
    // A split `fire` would get a copy of `__chain` in each part.
    let chain = methods.chain(table.kind == Kind::Plain && !is_split);
    quote!(#fire #start #resume #elapse #chain #helpers)
}

impl<'a> Methods<'a> {
    /// A method that takes `parameters` and then `io`, and gives the state in which the machine rests.
    fn method(&self, name: &TokenStream, parameters: &TokenStream, body: &TokenStream) -> TokenStream {
        let Self { model, function, has_actions, .. } = self;
        let (state, error, io) = (&model.state, model.error_type(), model.io_parameter());
        let lifetimes = &model.scopes.call;
        quote!(#function #name #lifetimes(&mut self, #parameters #io) -> ::core::result::Result<#state, #error> #has_actions { #body })
    }

    fn event_type(&self) -> TokenStream {
        let (event, arguments) = (&self.model.event, &self.model.scopes.event_in_call);
        quote!(#event #arguments)
    }

    /// A body that is made of the steps, or else of the chart.
    fn body(&mut self, build: fn(&mut Steps<'a>) -> TokenStream, by_chart: fn(&Model) -> TokenStream) -> TokenStream {
        self.steps.as_mut().map_or_else(|| self.model.body(|_| by_chart(self.model)), build)
    }

    /// The methods that take a chart's moves.
    fn chart_helpers(&self) -> Option<TokenStream> {
        let Self { model, function, has_actions, .. } = self;
        let (chart, io) = (model.chart.as_ref().filter(|_| model.sound)?, model.io_parameter());
        let (run, moves, event) = (chart.run_type(model), chart.move_type(model), self.event_type());
        let lifetimes = &model.scopes.call;
        let parameters = quote!(mut __run: #run, mut event: __machine::Option<#event>,);
        let (run, state_calls) =
            (self.method(&quote!(__run), &parameters, &chart.run(model)), chart.state_calls(model));
        Some(
            quote!(#run #function __state_calls #lifetimes(&mut self, __move: &mut #moves, #io) #has_actions { #state_calls }),
        )
    }

    /// If the step limit has stopped the machine, goes on from there and hands the result to `then`.
    fn catch_up(&self, then: fn(TokenStream) -> TokenStream) -> Option<TokenStream> {
        let (io, wait) = (self.model.io(), self.model.wait());
        if self.model.chart.is_some() && self.model.sound {
            let then = then(chart::catch_up(self.model));
            return Some(quote!(if self.position.is_unfinished() { #then }));
        }
        let then = self.model.has_pending.then(|| then(quote!(self.__catch_up(#io) #wait)))?;
        Some(quote!(if self.pending.is_some() { #then }))
    }

    /// Also tells whether it is split into several functions.
    fn fire(&mut self) -> (TokenStream, bool) {
        let Split { body, helpers } =
            self.steps.as_mut().map_or_else(|| Split::whole(self.model.body(|_| chart::fire(self.model))), Steps::fire);
        let (event, catch_up) = (self.event_type(), self.catch_up(|result| quote!(#result?;)));
        let event = quote!(event: #event,);
        let fire = self.method(&quote!(fire), &event, &quote!(#catch_up #body));
        let parts = helpers.iter().map(|(name, body)| self.method(&quote!(#name), &event, body));
        let is_small = self.model.graphs.iter().all(|graph| graph.rows.len() <= SMALL_TABLE);
        let is_plain = self.model.table.kind == Kind::Plain && self.model.chart.is_none();
        let inline = if is_small && is_plain { quote!(inline(always)) } else { quote!(inline) };
        let tokens = quote! {
            /// Takes the row for `event` and the automatic steps that follow, and gives the state where they ended.
            ///
            /// # Errors
            ///
            /// If a step is refused or an action fails. The error tells the state that the machine is then in.
            #[#inline]
            pub #fire

            #(#parts)*
        };
        (tokens, !helpers.is_empty())
    }

    fn start(&mut self) -> TokenStream {
        let arrive = self.body(Steps::start, chart::start);
        let arrive = self.method(&quote!(__start), &quote!(), &arrive);
        let Self { model, function, has_actions, .. } = self;
        let (context, error, initial) =
            (&model.context, model.error_type(), model.body(|graph| value::initial(model, graph)));
        let (doc, output, finish) = match model.table.error {
            Some(_) => (
                "\n# Errors\n\nAs for `fire`. The machine is then dropped, with its context.",
                quote!(::core::result::Result<Self, #error>),
                quote!(__result.map(|_| __started)),
            ),
            None if model.table.step_limit.is_some() => (
                "\n# Errors\n\nIf it does not rest within the step limit. It is then dropped, with its context.",
                quote!(::core::result::Result<Self, #error>),
                quote!(__machine::within_step_limit(__result).map(|()| __started)),
            ),
            None => ("", quote!(Self), quote!(__started)),
        };
        let lifetimes = &model.scopes.call;
        let (io_parameter, io, wait) = (model.io_parameter(), model.io(), model.wait());
        quote! {
            /// A machine that has arrived in its initial state: its entries and automatic steps have run.
            #[doc = #doc]
            pub #function start #lifetimes(ctx: #context, #io_parameter) -> #output #has_actions {
                let mut __started = Self::restore(#initial, ctx);
                let __result = __started.__start(#io) #wait;
                #finish
            }

            #arrive
        }
    }

    fn resume(&mut self) -> TokenStream {
        let (body, catch_up) =
            (self.body(Steps::resume, chart::resume), self.catch_up(|result| quote!(return #result;)));
        let resume = self.method(&quote!(resume), &quote!(), &quote!(#catch_up #body));
        quote! {
            /// Tries the current state's triggerless rows again, after a chain stopped there. In a state that has none,
            /// it does nothing.
            ///
            /// # Errors
            ///
            /// As for `fire`.
            pub #resume
        }
    }

    fn elapse(&mut self) -> TokenStream {
        let time_out = self.body(Steps::time_out, chart::time_out);
        let time_out = self.method(&quote!(__time_out), &quote!(__slot: usize,), &time_out);
        let model = self.model;
        let (io, wait, current, limit) = (model.io(), model.wait(), model.current(), step_limit::of(model.table));
        let catch_up = self.catch_up(|result| quote!(__time.note(#result);));
        let timers = if model.chart.is_some() { quote!(self.position.timers) } else { quote!(self.timers) };
        let body = quote! {
            let mut __time = __machine::Elapsing::new(time, #limit);
            #catch_up
            while let __machine::Some(__slot) = __time.advance(#current, &mut #timers) {
                __time.note(self.__time_out(__slot, #io) #wait);
            }
            __time.finish(#current, &mut #timers)
        };
        let elapse = self.method(&quote!(elapse), &quote!(time: ::core::time::Duration,), &body);
        quote! {
            /// Lets `time` pass, fires each timer that falls due in it, and gives the state where that ended.
            ///
            /// # Errors
            ///
            /// The first error, as for `fire`. All of the time still passes.
            pub #elapse

            #time_out
        }
    }

    fn chain(mut self, is_inline: bool) -> Option<TokenStream> {
        let Chain { run, catch_up } = self.steps.take()?.chain()?;
        let (error, inline) = (self.model.error_type(), is_inline.then(|| quote!(#[inline(always)])));
        let run =
            self.method(&quote!(__chain), &quote!(mut __step: u32, mut __failure: __machine::Option<#error>,), &run);
        let catch_up = catch_up.map(|body| self.method(&quote!(__catch_up), &quote!(), &body)).into_iter();
        Some(quote!(#inline #run #(#[cold] #catch_up)*))
    }
}
