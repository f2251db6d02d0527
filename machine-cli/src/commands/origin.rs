//! The machines of an argument that may name source, exported JSON or a database.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use machine_graph::diagram::Outline;
use machine_graph::table::Kind;
use machine_runtime::admin::{self, Admin, Version};
use machine_runtime::definition::Definition;
use machine_runtime::store::{Store, VersionStatus};

use crate::database::Tables;
use crate::outline::outline;
use crate::secret;
use crate::source::{self, SourceFile};
use crate::terminal::choices;

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

pub struct Origin {
    /// The argument, with no password.
    pub name: String,
    pub machines: Vec<Machine>,
    pub store: Option<Arc<dyn Store>>,
}

pub struct Machine {
    /// What the store calls it.
    pub stored_name: String,
    /// Oldest first, and never empty.
    pub versions: Vec<Definition>,
    /// The versions that a database holds as drafts.
    pub drafts: Vec<u32>,
    pub source: Option<source::Machine>,
}

impl Origin {
    pub async fn read(argument: &str, tables: &Tables) -> Result<Self> {
        let (name, path) = (secret::hide_of(argument, argument), Path::new(argument));
        if argument.contains("://") || argument.starts_with("sqlite:") {
            return Self::stored(name, tables.open(argument).await?).await;
        }
        let calls = if path.is_dir() {
            source::calls(path)?
        } else {
            // It may be a pipe, which can be read only once.
            let (mut head, trouble) = (Vec::new(), || format!("cannot read {name}"));
            let file = File::open(path).with_context(trouble)?;
            (&file).take(SQLITE_HEADER.len() as u64).read_to_end(&mut head).with_context(trouble)?;
            if head == SQLITE_HEADER {
                // To close a file later would release the locks that SQLite holds on it.
                drop(file);
                return Self::stored(name, tables.open(argument).await?).await;
            }
            let text = source::read_text(head.chain(file)).with_context(trouble)?;
            let start = text.trim_start_matches('\u{feff}');
            if start.trim_start().starts_with(['[', '{']) {
                let machines = exported(start).with_context(|| {
                    format!("{name} is not what `machine diagram --format json` writes (a flow needs `machine import`)")
                })?;
                return Ok(Self { name, machines, store: None });
            }
            SourceFile::new(path, &text).calls()
        };
        Ok(Self {
            name,
            machines: source::machines(path, calls)?.into_iter().map(Machine::from).collect(),
            store: None,
        })
    }

    async fn stored(name: String, store: Arc<dyn Store>) -> Result<Self> {
        let mut machines = Vec::new();
        for stored_name in admin::machines(&store).await? {
            let stored = Admin::new(store.clone(), &stored_name).versions().await?;
            let drafts = stored.iter().filter(|version| version.status == VersionStatus::Draft);
            let drafts = drafts.map(|draft| draft.definition.version).collect();
            let versions = stored.into_iter().map(|Version { definition, .. }| definition).collect();
            machines.push(Machine { stored_name, versions, drafts, source: None });
        }
        Ok(Self { name, machines, store: Some(store) })
    }

    /// The machine of this name, or the only one.
    pub fn choose(&self, name: Option<&str>) -> Result<&Machine> {
        let matching = |test: &dyn Fn(&Machine) -> bool| self.machines.iter().filter(|each| test(each)).collect();
        let mut found: Vec<_> = matching(&|each| name.is_none_or(|name| each.name() == name));
        if let Some(name) = name.filter(|_| found.is_empty()) {
            found = matching(&|each| each.stored_name == name || each.name().ends_with(&format!("::{name}")));
        }
        match (&*found, name) {
            ([only], _) => Ok(only),
            ([], None) => bail!("{} has no machine", self.name),
            ([], Some(name)) => {
                let known: Vec<_> = self.machines.iter().map(Machine::name).collect();
                bail!("{} has no machine `{name}`; {}", self.name, choices(name, &known))
            }
            _ => Err(self.ambiguity(&found)),
        }
    }

    pub fn ambiguity(&self, machines: &[&Machine]) -> anyhow::Error {
        let line = |machine: &&Machine| match &machine.source {
            Some(source) => format!("\n  {} ({})", source.name, source.place),
            None => format!("\n  {}", machine.stored_name),
        };
        let lines: String = machines.iter().map(line).collect();
        anyhow::anyhow!("{} has several machines; choose with --machine, or name one file:{lines}", self.name)
    }
}

fn exported(text: &str) -> Result<Vec<Machine>> {
    let is_list = text.trim_start().starts_with('[');
    let mut all: Vec<Definition> =
        if is_list { serde_json::from_str(text)? } else { vec![serde_json::from_str(text)?] };
    ensure!(!all.is_empty(), "it is an empty list");
    all.sort_by(|first, second| (&first.machine, first.version).cmp(&(&second.machine, second.version)));
    if let Some([twice, _]) = all.array_windows().find(|[a, b]| a.machine == b.machine && a.version == b.version) {
        bail!("it has version {} of `{}` twice", twice.version, twice.machine);
    }
    let machines = all.chunk_by(|first, second| first.machine == second.machine).map(|versions| Machine {
        stored_name: versions[0].machine.clone(),
        versions: versions.to_vec(),
        drafts: Vec::new(),
        source: None,
    });
    Ok(machines.collect())
}

impl From<source::Machine> for Machine {
    fn from(source: source::Machine) -> Self {
        let versions = source.graph.versions().map(Definition::of).collect();
        Self { stored_name: source.graph.name.into(), versions, drafts: Vec::new(), source: Some(source) }
    }
}

impl Machine {
    pub fn name(&self) -> &str {
        self.source.as_ref().map_or(&self.stored_name, |source| &source.name)
    }

    pub fn is_durable(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.table.kind == Kind::Durable)
    }

    /// The index of this version, or of the newest.
    pub fn index_of(&self, version: Option<u32>) -> Result<usize> {
        self.versions.iter().rposition(|each| version.is_none_or(|version| each.version == version)).with_context(
            || {
                let known: Vec<_> = self.versions.iter().map(|each| each.version.to_string()).collect();
                format!("`{}` has no such version; choose from {}", self.name(), known.join(", "))
            },
        )
    }

    pub fn outline(&self, index: usize) -> Outline {
        match &self.source {
            Some(source) => Outline::of(&source.table, &source.lowered[index]),
            None => outline(&self.versions[index]),
        }
    }
}
