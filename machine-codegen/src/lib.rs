//! The code generator behind `machine_runtime::state_machine!`.
//!
//! That `macro_rules!` wrapper passes `$crate`, so a renamed dependency works, and its hygiene keeps the generated
//! locals apart from the user's.

mod actions;
mod alike;
mod application;
mod calls;
mod chart;
mod choice;
mod constants;
mod data;
mod dispatch;
mod durable;
mod enums;
mod fire;
mod generics;
mod guards;
mod model;
mod moves;
mod running;
mod saved;
mod state_data;
pub mod static_graph;
mod step_limit;
mod timers;
mod value;
mod waiting;

use machine_graph::table::Kind;
use machine_graph::{Analysis, Error, Tag, analyze, diagram};
use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::quote;

use crate::model::Model;

/// What the generator is told of the build that it runs in.
#[derive(Clone, Copy)]
pub struct Host {
    /// Whether the runtime has its `engine` feature.
    pub has_engine: bool,
    /// Turns Rust source into tokens. A macro passes rustc's lexer, which is far faster than an unoptimised one.
    pub lex: fn(&str) -> Option<TokenStream>,
}

/// A table's diagram and rows, as a string literal of Markdown.
#[must_use]
pub fn rustdoc(table: TokenStream) -> TokenStream {
    let (table, graphs) = machine_graph::read(table, &mut machine_graph::Errors::default());
    let page = table.map(|table| diagram::rustdoc(&table, &graphs)).unwrap_or_default();
    TokenTree::from(Literal::string(&format!("\n{page}"))).into()
}

/// The items for `$crate { TABLE }`, with the errors and warnings of its proofs.
#[must_use]
pub fn expand(input: TokenStream, Host { has_engine, lex }: Host) -> TokenStream {
    let mut input = input.into_iter();
    let (Some(runtime), Some(TokenTree::Group(source))) = (input.next(), input.next()) else {
        return quote!(::core::compile_error!("use `machine_runtime::state_machine!`"););
    };
    let Analysis { table, graphs, assertions, mut errors } = analyze(source.stream());
    let Some(table) = table else { return errors.to_compile_errors() };
    let durable = table.kind == Kind::Durable;
    if durable && !has_engine {
        let error = Error::new(Tag::Misuse, &table.name, "a durable machine needs machine-runtime's `engine` feature");
        errors.push(error.help("add `features = [\"engine\"]` to that dependency in Cargo.toml"));
    }
    let model = Model::new(&table, &graphs, runtime, errors.is_empty(), durable && has_engine);

    let (attributes, name) = (&table.attributes, &table.name.ident);
    let summary = model::doc_unless_given(attributes, &format!("The `{name}` state machine."));
    let runtime = &model.runtime;
    let page = model.sound.then(|| quote!(#[cfg_attr(doc, doc = #runtime::__private::rustdoc! #source)]));
    let (machine, methods) = match (durable, has_engine) {
        (true, _) => (durable::marker(&model), has_engine.then(|| durable::implementation(&model))),
        (false, _) => (value::definition(&model), Some(value::implementation(&model))),
    };
    let actions = (!durable || has_engine).then(|| actions::definition(&model));
    let (enums, enum_methods) = (enums::definitions(&model), enums::implementations(&model));
    let (data, choice) = (data::module(&model, lex), choice::implementation(&model, &assertions));
    let (state_data, saved) = match &model.chart {
        Some(chart) => (chart::data::definition(&model), Some(chart.saved_definition(&model))),
        None => (state_data::definition(&model), saved::definition(&model)),
    };
    let saved_methods = model.chart.as_ref().map(|chart| chart.saved_implementation(&model));
    let deprecated = model.deprecates_a_name().then(|| quote!(#[allow(deprecated)]));
    let errors = errors.to_compile_errors();
    quote! {
        #errors
        #enums
        #state_data
        #saved
        #actions
        #summary #attributes #page
        #machine

        // A crate may forbid any lint, and an `allow` of it is then an error. So only lints that are not forbidden in
        // practice are named here. Others pass over tokens that come from a macro.
        #deprecated
        #[allow(warnings, irrefutable_let_patterns, unreachable_patterns, unused_parens, unused_variables)]
        #[allow(clippy::ptr_arg, clippy::borrowed_box, clippy::ref_option, clippy::trivially_copy_pass_by_ref)]
        const _: () = {
            use #runtime::__private as __machine;
            #data
            #enum_methods
            #saved_methods
            #methods
            #choice
        };
    }
}
