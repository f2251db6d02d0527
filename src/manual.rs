//! Compiles and runs the Rust blocks of the manual. `scripts/acceptance` follows the tutorial in a crate of its own.

macro_rules! pages {
    ($($(#[$needs:meta])* $name:ident: $path:literal,)*) => {
        $($(#[$needs])*
        #[doc = include_str!($path)]
        mod $name {})*
    };
}

pages! {
    readme: "../README.md",
    application: "../docs/application.md",
    children: "../docs/children.md",
    concurrency: "../docs/concurrency.md",
    diagrams: "../docs/diagrams.md",
    engine: "../docs/engine.md",
    language: "../docs/language.md",
    plain: "../docs/plain.md",
    migrating: "../docs/migrating.md",
    modelling: "../docs/modelling.md",
    #[cfg(feature = "mongodb")]
    mongodb: "../docs/mongodb.md",
    operating: "../docs/operating.md",
    paths: "../docs/paths.md",
    recipes: "../docs/recipes.md",
    #[cfg(feature = "servers")]
    redis: "../docs/redis.md",
    stores: "../docs/stores.md",
    testing: "../docs/testing.md",
    #[cfg(feature = "postgres")]
    tutorial: "../docs/tutorial.md",
    versions: "../docs/versions.md",
}
