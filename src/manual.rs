//! Compiles and runs every Rust block of the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!($path)]
        mod $name {})*
    };
}

pages! {
    diagrams: "../docs/diagrams.md",
    mongodb: "../docs/mongodb.md",
    paths: "../docs/paths.md",
    redis: "../docs/redis.md",
    stores: "../docs/stores.md",
}
