//! The commands that work on a database, from its stored definitions.

pub mod definitions;
pub mod feeds;
pub mod history;
pub mod indexes;
pub mod list;
pub mod send;
pub mod show;
pub mod steer;
pub mod sweep;

mod operator;
mod overdue;
mod payload;
mod time;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use machine_runtime::admin::{self, Admin};
use machine_runtime::definition::{Definition, State};
use machine_runtime::store::Store;
use machine_runtime::{Error, Instance, Json};

use crate::secret;
use crate::terminal::{self, choices};

/// The environment variable that stands in for `--db`.
pub const VARIABLE: &str = "MACHINE_DB";

/// Which database.
#[derive(Args)]
pub struct Database {
    /// A SQLite file, or a postgres://, mysql:// or mongodb:// URL
    #[arg(long, env = VARIABLE, hide_env_values = true, value_name = "URL", global = true)]
    pub db: Option<String>,
    #[command(flatten)]
    tables: Tables,
}

/// Which of a database's tables are the store.
#[derive(Args, Default)]
pub struct Tables {
    /// What the names of the store's tables start with [default: machine_]
    #[arg(long, env = "MACHINE_PREFIX", global = true)]
    prefix: Option<String>,
}

impl Database {
    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        let url = self.db.as_deref().with_context(|| format!("name the database with --db URL, or in {VARIABLE}"))?;
        self.tables.open(url).await
    }
}

impl Tables {
    pub async fn open(&self, url: &str) -> Result<Arc<dyn Store>> {
        let store = machine_any::connect_existing(url, self.prefix.as_deref()).await;
        store.map_err(|error| anyhow!("cannot open the database: {}", secret::hide_of(url, &error.to_string())))
    }
}

/// What every command on a database takes.
#[derive(Args)]
#[command(next_help_heading = "Database")]
struct Scope {
    #[command(flatten)]
    database: Database,
    /// Which machine, by the name that the store has for it
    #[arg(long, short, value_name = "NAME", global = true)]
    machine: Option<String>,
    /// Print each result as a line of JSON
    #[arg(long, global = true)]
    json: bool,
}

/// One machine of the store.
#[derive(Clone)]
struct Machine {
    name: String,
    admin: Admin,
}

/// An instance as it was when it was looked up.
struct Found {
    machine: Machine,
    instance: Instance<String, Json>,
}

impl Scope {
    /// The machine that was named, or else all. Never none.
    async fn machines(&self) -> Result<Vec<Machine>> {
        let store = self.database.open().await?;
        let mut names = admin::machines(&store).await?;
        ensure!(!names.is_empty(), "no engine has ever started on this database; is it the right one?");
        if let Some(name) = &self.machine {
            let known: Vec<_> = names.iter().map(String::as_str).collect();
            ensure!(names.contains(name), "the database has no machine `{name}`; {}", choices(name, &known));
            names.retain(|each| each == name);
        }
        Ok(names.into_iter().map(|name| Machine::new(&store, name)).collect())
    }

    /// Ends a command that lists things. With `--json`, it has printed them already.
    fn table<const N: usize>(&self, headings: [&str; N], rows: &[[String; N]], if_none: &str) -> Result<ExitCode> {
        if !rows.is_empty() {
            terminal::table(headings, rows)?;
        } else if !self.json {
            terminal::remark(if_none);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn names<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> String {
    machines.into_iter().map(|machine| &*machine.name).collect::<Vec<_>>().join(", ")
}

fn only(machines: &[Machine]) -> Result<&Machine> {
    let [only] = machines else { bail!("choose a machine with --machine: {}", names(machines)) };
    Ok(only)
}

/// The machine that has an instance of this id, even one that cannot be read.
async fn owner<'a>(machines: &'a [Machine], id: &str) -> Result<&'a Machine> {
    let mut owners = Vec::new();
    for machine in machines {
        match machine.admin.get(id).await {
            Ok(_) | Err(Error::Undecodable { .. }) => owners.push(machine),
            Err(Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    match *owners {
        [only] => Ok(only),
        [] => bail!("there is no instance {id:?} of {}", names(machines)),
        _ => bail!("several machines have an instance {id:?}; choose one with --machine: {}", names(owners)),
    }
}

impl Found {
    async fn among(machines: &[Machine], id: &str) -> Result<Self> {
        let machine = owner(machines, id).await?.clone();
        Ok(Self { instance: machine.admin.get(id).await?, machine })
    }

    /// `Order "o-1"`
    fn title(&self) -> String {
        self.machine.title(&self.instance.id)
    }

    async fn definition(&self) -> Result<Definition> {
        let (versions, version) = (self.machine.admin.versions().await?, self.instance.version);
        let definition = versions.into_iter().map(|stored| stored.definition).find(|each| each.version == version);
        definition.with_context(|| format!("the database has no version {version} of `{}`", self.machine.name))
    }
}

impl Machine {
    fn new(store: &Arc<dyn Store>, name: String) -> Self {
        Self { admin: Admin::new(store.clone(), &name), name }
    }

    fn title(&self, id: &str) -> String {
        format!("{} {id:?}", self.name)
    }

    /// The library's advice on a conflict is for those who fire events.
    fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Conflict { id, .. } => {
                anyhow!("an engine is at work on {}; try again when its action or its lease has ended", self.title(&id))
            }
            error => error.into(),
        }
    }
}

/// The states that an instance can be in: the leaves, and those with regions.
fn places(definition: &Definition) -> impl Iterator<Item = &str> {
    let is_parent = |name: &str| definition.states.iter().any(|state| state.parent.as_deref() == Some(name));
    let places = definition.states.iter().filter(move |state| !state.regions.is_empty() || !is_parent(&state.name));
    places.map(|state| state.name.as_str())
}

/// A state and those around it, innermost first. A damaged definition may make a ring of them.
fn lineage<'a>(definition: &'a Definition, name: &str) -> impl Iterator<Item = &'a State> + use<'a> {
    let find = |name: &str| definition.states.iter().find(|state| state.name == name);
    std::iter::successors(find(name), move |state| find(state.parent.as_ref()?)).take(definition.states.len())
}

/// The instance's leaves, each with all the states around it.
fn active_states<'a>(
    definition: &'a Definition,
    instance: &'a Instance<String, Json>,
) -> impl Iterator<Item = &'a State> {
    instance.active.iter().flat_map(|leaf| lineage(definition, leaf))
}
