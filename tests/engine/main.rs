//! The engine as its users see it.

mod bad_input;
mod compensation;
mod concurrency;
mod deadlines;
mod deferred;
mod flows;
mod history;
mod inboxes;
mod isolation;
mod keys;
mod kit;
mod letters;
mod listeners;
mod mail;
mod migration;
mod operators;
mod races;
mod recovery;
mod retries;
mod rules;
mod stored_data;
mod support;
mod timers;
mod unreadable;
mod unserved;
mod versions;
