//! The manual. Start with the [tutorial], and look words up in the [glossary].

macro_rules! pages {
    ($($name:ident)*) => {
        $(#[doc = machine_macros::manual_page!($name)]
        pub mod $name {})*
    };
}

pages! {
    application architecture children command concurrency console diagrams engine errors failure_tests fit formats
    glossary guarantees language metrics migrating modelling mongodb operating paths performance plain recipes redis
    simulation stores testing tutorial versions
}
