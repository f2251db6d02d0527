//! The engine as its users see it.

mod bad_input;
mod compensation;
mod concurrency;
mod flows;
mod history;
mod isolation;
mod keys;
mod kit;
mod listeners;
mod mail;
mod operators;
mod races;
mod recovery;
mod retries;
mod stored_data;
mod support;
mod timers;
mod unserved;
mod versions;
