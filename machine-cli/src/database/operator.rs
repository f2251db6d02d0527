//! Who makes a change, whether they mean it, and what they are told of it.

use std::env;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail, ensure};
use clap::Args;
use machine_runtime::admin::Admin;
use serde_json::json;

use super::{Machine, Scope};
use crate::terminal;

#[derive(Args)]
pub struct Actor {
    /// Who the journal says did it [default: your login name]
    #[arg(long, env = "MACHINE_ACTOR", value_name = "NAME")]
    actor: Option<String>,
}

impl Actor {
    pub(super) fn on(&self, machine: &Machine) -> Admin {
        let login =
            || ["USER", "USERNAME"].into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
        machine.admin.clone().actor(self.actor.clone().or_else(login).unwrap_or_else(|| "command".into()))
    }
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// `lines` say what is about to happen.
    pub fn ask(&self, lines: &[String]) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        lines.iter().for_each(|line| terminal::remark(&terminal::harmless(line)));
        if !io::stdin().is_terminal() {
            bail!("nothing was changed: there is no terminal to ask on, so give --yes to go ahead");
        }
        write!(io::stderr(), "Go ahead? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was changed");
        Ok(())
    }
}

impl Scope {
    /// Reports a change to one instance: `result` to a script, and `text` to a person.
    pub(super) fn done(&self, machine: &Machine, id: &str, result: &str, text: &str) -> io::Result<()> {
        if self.json {
            terminal::json(&json!({ "machine": machine.name, "id": id, "result": result }))
        } else {
            terminal::line(&format!("{} {text}", machine.title(id)))
        }
    }
}
