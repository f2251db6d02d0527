//! What `state_machine!` generates, used as a user would.

mod alike;
mod application;
mod automatic;
mod declarations;
mod durable;
mod failures;
pub mod forbidden_lints;
mod generics;
mod graphs;
mod guards;
mod history;
mod hygiene;
pub mod lints;
mod many_actions;
mod many_rows;
mod nesting;
mod outputs;
mod passing_on;
mod patterns;
mod regions;
mod rows;
mod state_data;
mod timers;
mod waiting;

/// A context that notes the actions run on it, and fails those that it is told to.
#[derive(Default)]
struct Log {
    ran: Vec<String>,
    failing: Vec<&'static str>,
}

impl Log {
    fn failing(failing: &[&'static str]) -> Self {
        Self { ran: Vec::new(), failing: failing.to_vec() }
    }

    fn note(&mut self, action: &str) -> Result<(), String> {
        self.ran.push(action.into());
        if self.failing.contains(&action) { Err(format!("no {action}")) } else { Ok(()) }
    }

    fn take(&mut self) -> String {
        std::mem::take(&mut self.ran).join(" ")
    }
}

/// Methods of an actions trait that only note their own name.
macro_rules! noted {
    ($($action:ident)*) => {
        $(fn $action(&mut self) -> Result<(), String> {
            self.note(stringify!($action))
        })*
    };
}
use noted;
