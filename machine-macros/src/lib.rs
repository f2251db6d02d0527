//! The procedural macros behind `machine_runtime::state_machine!`. `machine-codegen` does their work.

mod manual;

use machine_codegen::Host;
use proc_macro::{Literal, TokenStream, TokenTree};

/// Expands `$crate { TABLE }`.
#[proc_macro]
pub fn expand(input: TokenStream) -> TokenStream {
    machine_codegen::expand(input.into(), host(true)).into()
}

/// Expands `$crate { TABLE }` for a runtime that was built without its `engine` feature.
#[proc_macro]
pub fn expand_without_engine(input: TokenStream) -> TokenStream {
    machine_codegen::expand(input.into(), host(false)).into()
}

/// A table's diagram and rows as a Markdown string. It is a macro of its own so that only rustdoc pays for the layout.
#[proc_macro]
pub fn rustdoc(input: TokenStream) -> TokenStream {
    machine_codegen::rustdoc(input.into()).into()
}

/// The page of the manual that has this name, as a Markdown string.
#[proc_macro]
pub fn manual_page(name: TokenStream) -> TokenStream {
    TokenTree::from(Literal::string(&manual::page(&name.to_string()))).into()
}

fn host(has_engine: bool) -> Host {
    Host { has_engine, lex: |code| code.parse::<TokenStream>().ok().map(Into::into) }
}
