//! The code generator behind `machine_runtime::state_machine!`.
//!
//! That `macro_rules!` wrapper passes `$crate`, so a renamed dependency works, and its hygiene keeps the generated
//! locals apart from the user's.

mod actions;
mod choice;
mod data;
mod dispatch;
mod durable;
mod enums;
mod fire;
mod generics;
mod model;
mod value;

use machine_graph::table::Kind;
use machine_graph::{Analysis, Error, Tag, analyze, diagram};
use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::quote;

use crate::model::Model;

/// Expands `$crate { TABLE }`.
#[proc_macro]
pub fn expand(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    generate(input.into(), true).into()
}

/// Expands `$crate { TABLE }` for a runtime that was built without its `engine` feature.
#[proc_macro]
pub fn expand_without_engine(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    generate(input.into(), false).into()
}

/// A table's diagram and rows as a Markdown string. It is a macro of its own so that only rustdoc pays for the layout.
#[proc_macro]
pub fn rustdoc(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let (table, graphs) = machine_graph::read(input.into(), &mut machine_graph::Errors::default());
    let page = table.map(|table| diagram::rustdoc(&table, &graphs)).unwrap_or_default();
    TokenStream::from(TokenTree::from(Literal::string(&format!("\n{page}")))).into()
}

fn generate(input: TokenStream, has_engine: bool) -> TokenStream {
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
    let (data, choice) = (data::module(&model), choice::implementation(&model, &assertions));
    let errors = errors.to_compile_errors();
    quote! {
        #errors
        #enums
        #actions
        #summary #attributes #page
        #machine

        #[allow(dead_code, irrefutable_let_patterns, unreachable_code, unreachable_patterns, unused_assignments)]
        #[allow(unused_imports, unused_labels, unused_mut, unused_parens, unused_variables, deprecated)]
        #[allow(clippy::ptr_arg, clippy::borrowed_box, clippy::ref_option, clippy::trivially_copy_pass_by_ref)]
        const _: () = {
            use #runtime::__private as __machine;
            #data
            #enum_methods
            #methods
            #choice
        };
    }
}
