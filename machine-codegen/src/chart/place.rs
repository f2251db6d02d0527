//! Where a machine with a chart is: its fields, its saved form, and what can be asked of that with no machine.

use machine_graph::Graph;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{Chart, data};
use crate::choice::Choosing;
use crate::generics::Scope;
use crate::model::{Model, number};
use crate::{guards, saved, timers, value};

fn saved_name(model: &Model) -> Ident {
    format_ident!("{}Saved", model.table.name.ident)
}

fn saved_type(model: &Model) -> TokenStream {
    let (name, arguments) = (saved_name(model), &model.scopes.data.arguments);
    quote!(#name #arguments)
}

/// The argument of `restore` for a machine in its initial state.
pub fn initial(model: &Model, graph: &Graph) -> TokenStream {
    let (saved, data) = (saved_name(model), model.has_data.then(|| data::initial(model, graph)));
    quote!(#saved::of(&[], #data))
}

/// A closure that reads a guard by its code, given the row's source.
pub(super) fn holds(model: &Model, event: &TokenStream, ctx: &TokenStream, data: &TokenStream) -> TokenStream {
    let state = &model.state;
    let data = model.has_data.then(|| quote!(#state::ALL[__source], #data));
    quote!(|__guard, __source: usize| Self::__holds(__guard, #event, #ctx, #data))
}

impl Chart<'_> {
    /// The machine's fields, but for its context.
    pub fn fields(&self, model: &Model) -> TokenStream {
        let (position, data) = (self.position_type(model), model.place_type());
        let data = model.has_data.then(|| quote!(, data: #data));
        quote!(position: #position #data)
    }

    pub fn saved_definition(&self, model: &Model) -> TokenStream {
        let Model { table, state, .. } = model;
        let (visibility, derives, saved) = (&table.visibility, saved::derives(table), saved_name(model));
        let doc = format!("The configuration of a `{}`: all that it holds but its context.", table.name);
        let [lanes, memories, timers] = [self.lanes(), self.remembered.len(), self.slot_count].map(number);
        let data = model.has_data.then(|| model.place_type()).into_iter();
        let Scope { parameters, bounds, .. } = &model.scopes.data;
        quote! {
            #[doc = #doc] #derives
            #visibility struct #saved #parameters #bounds {
                /// The state that it is in, and then that of each region which is active.
                pub active: [::core::option::Option<#state>; #lanes],
                /// The state that it was last in, inside each parent that a history goes back to.
                pub history: [::core::option::Option<#state>; #memories],
                /// The time that each running timer has left.
                pub timers: [::core::option::Option<::core::time::Duration>; #timers],
                /// What the machine and each region wait for, and any step at which the step limit stopped them.
                pub progress: [u32; #lanes],
                #(
                    /// The data of the active states.
                    pub data: #data,
                )*
            }
        }
    }

    pub fn saved_implementation(&self, model: &Model) -> TokenStream {
        let (state, position, saved) = (&model.state, self.position_type(model), saved_type(model));
        let (data_type, data) = model.has_data.then(|| (model.place_type(), quote!(data))).unzip();
        let data_parameter = data_type.map(|ty| quote!(data: #ty));
        let of = model.body(
            |_| quote!(Self::__of(&<#position>::of(&__data::CHART, states.iter().map(|&state| state as usize)), #data)),
        );
        let read = model.body(|_| {
            quote!(<#position>::read(&__data::CHART, |state| state as usize, (self.active, self.history, self.timers, self.progress)))
        });
        let Scope { parameters, bounds, .. } = &model.scopes.data;
        quote! {
            impl #parameters #saved #bounds {
                /// The configuration of a machine that has just come to `states`, and remembers nothing. Each region
                /// that none of them is in has its initial state, and with no states so does the machine.
                #[must_use]
                pub fn of(states: &[#state], #data_parameter) -> Self {
                    #of
                }

                fn __of(__position: &#position, #data_parameter) -> Self {
                    let (active, history, timers, progress) = __position.written(&#state::ALL);
                    Self { active, history, timers, progress, #data }
                }

                fn __position(&self) -> #position {
                    #read
                }
            }
        }
    }

    /// The methods that tell, save and restore where the machine is.
    pub fn place_methods(&self, model: &Model) -> TokenStream {
        let Model { state, context, .. } = model;
        let (saved, name, data_type, marker) =
            (saved_type(model), saved_name(model), model.place_type(), value::marker(model));
        let with_data = |tokens: TokenStream| model.has_data.then_some(tokens);
        let is_clone = with_data(quote!(where for<'__any> #data_type: ::core::clone::Clone));
        let (cloned, taken) =
            (with_data(quote!(::core::clone::Clone::clone(&self.data))), with_data(quote!(self.data)));
        let (put, lend) = (
            with_data(quote!(data: saved.data,)),
            with_data(quote! {
                /// The data of the active states.
                #[must_use]
                pub const fn data(&self) -> &#data_type {
                    &self.data
                }
            }),
        );
        let active = match model.sound {
            true => quote!(self.position.leaves(&__data::CHART).map(|leaf| #state::ALL[leaf])),
            false => quote!(::core::iter::empty()),
        };
        let restore = model.body(|_| {
            quote! {
                let mut position = saved.__position();
                position.start_timers_if_new(&__data::CHART, |__timer| Self::__delay(__timer, &ctx));
                Self { position, #put ctx, #marker }
            }
        });
        let delays = self.graph.filter(|_| model.sound).into_iter().flat_map(|graph| {
            (0..graph.timers.len()).map(|timer| {
                let (code, delay) = (number(timer), timers::started(graph, Some(timer), &quote!(ctx)));
                quote!(#code => #delay,)
            })
        });
        quote! {
            /// A machine in that configuration. No action runs. If it has just come there, its timers start.
            #[must_use]
            pub fn restore(saved: #saved, ctx: #context) -> Self {
                #restore
            }

            /// The same as `restore`.
            #[must_use]
            pub fn from_saved(saved: #saved, ctx: #context) -> Self {
                Self::restore(saved, ctx)
            }

            /// A copy of all that it holds but its context.
            #[must_use]
            pub fn save(&self) -> #saved #is_clone {
                #name::__of(&self.position, #cloned)
            }

            /// Takes it apart, into what `restore` needs.
            #[must_use]
            pub fn into_saved(self) -> (#saved, #context) {
                (#name::__of(&self.position, #taken), self.ctx)
            }

            /// The leaf that it is in, or the outermost active state that has regions.
            #[must_use]
            #[inline]
            pub const fn state(&self) -> #state {
                #state::ALL[self.position.state()]
            }

            /// The leaves that it is in, in the order that their regions are declared.
            pub fn active(&self) -> impl ::core::iter::Iterator<Item = #state> {
                #active
            }

            #lend

            fn __delay(__timer: u32, ctx: &#context) -> __machine::Option<::core::time::Duration> {
                match __timer { #(#delays)* _ => __machine::None }
            }
        }
    }

    pub fn choosing(&self, model: &Model) -> Choosing {
        let (Model { state, context, .. }, saved, event) = (model, saved_type(model), model.event_type());
        let (breadth, data) = (number(self.breadth), quote!(&state.data));
        let next = model.body(|_| {
            let holds = holds(model, &quote!(__machine::Some(event)), &quote!(ctx), &data);
            quote!(state.__position().target::<#breadth>(&__data::CHART, event.__index(), #holds).map(|it| #state::ALL[it]))
        });
        let permitted = model.body(|_| {
            let holds = holds(model, &quote!(__machine::None), &quote!(ctx), &data);
            quote! {
                let __position = state.__position();
                ::core::array::from_fn(|__index| __position.permit(&__data::CHART, __index, #holds))
            }
        });
        let inputs = model.has_data.then(|| quote!(__source, data));
        let rows = model.table.rows.iter().filter(|row| !row.rust_conditions().is_empty() && row.notice().is_none());
        let arms = rows.filter(|_| model.sound).map(|row| {
            let (code, guard) = (number(row.index), guards::name(row));
            quote!(#code => Self::#guard(event, ctx, #inputs),)
        });
        let data = guards::data_parameter(model);
        let helpers = quote! {
            fn __holds(__guard: u32, event: __machine::Option<&#event>, ctx: &#context, #data)
                -> __machine::Option<__machine::Miss>
            {
                match __guard { #(#arms)* _ => __machine::None }
            }
        };
        Choosing { place: quote!(&#saved), next, permitted, helpers }
    }
}
