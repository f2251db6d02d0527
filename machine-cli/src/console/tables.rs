//! The tables of a source file or folder, read again whenever they have been edited.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::Result;
use axum::http::StatusCode;
use machine_graph::{Graph, Table};
use machine_runtime::definition::Definition;
use tokio::sync::{mpsc, oneshot};

use super::chart::Chart;
use super::refusal::{Answer, Refusal};
use crate::simulator::{BrokenRule, broken_rules};
use crate::source::{self, Call, Machine};

/// One version of one table.
pub(super) struct Version {
    pub chart: Chart,
    pub table: Rc<Table>,
    pub graph: Graph,
    pub broken: Vec<BrokenRule>,
}

pub(super) struct Tables {
    path: PathBuf,
    stamps: Vec<Stamp>,
    /// The last that could be simulated: each table's versions together, oldest first.
    pub versions: Vec<Version>,
    /// How often those have been replaced.
    pub revision: u64,
    /// What keeps the files, as they are now, from being simulated.
    pub mistakes: Vec<String>,
}

/// A file, when it was last changed, and its length.
type Stamp = (PathBuf, Option<(SystemTime, u64)>);
type Job = Box<dyn FnOnce(&mut Tables) + Send>;

/// Tokens cannot leave the thread that read them, so requests send their work there.
pub(super) struct Remote(mpsc::UnboundedSender<Job>);

impl Remote {
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&mut Tables) -> T + Send + 'static) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        // Either end is gone only when the request or the program is.
        drop(self.0.send(Box::new(|tables| drop(reply.send(work(tables))))));
        answer.await.map_err(|_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "the simulator is stopping".into()))
    }
}

impl Tables {
    /// Reads the tables, and returns the future that does the remote's work.
    pub fn open(path: &Path) -> Result<(Remote, impl Future<Output = ()> + use<>)> {
        let stamps = stamps(path);
        let versions = versions(source::runnable(path, source::calls(path)?)?);
        let mut tables = Self { path: path.into(), stamps, versions, revision: 0, mistakes: Vec::new() };
        let (remote, mut jobs) = mpsc::unbounded_channel::<Job>();
        let serve = async move {
            while let Some(job) = jobs.recv().await {
                job(&mut tables);
            }
        };
        Ok((Remote(remote), serve))
    }

    pub fn follow_edits(&mut self) {
        let stamps = stamps(&self.path);
        if stamps == self.stamps {
            return;
        }
        self.stamps = stamps;
        self.mistakes.clear();
        let machines = source::calls(&self.path).and_then(|calls| {
            self.mistakes.extend(calls.iter().flat_map(Call::obstacles));
            source::runnable(&self.path, calls)
        });
        match machines {
            Ok(machines) => (self.versions, self.revision) = (versions(machines), self.revision + 1),
            Err(error) if self.mistakes.is_empty() => self.mistakes.push(format!("{error:#}")),
            Err(_) => {}
        }
    }

    pub fn version(&self, machine: &str, version: u32) -> Option<&Version> {
        self.versions.iter().find(|each| each.chart.definition.machine == machine && each.graph.version == version)
    }
}

/// Whatever keeps a file from being looked at is reported when it is read.
fn stamps(path: &Path) -> Vec<Stamp> {
    let stamp = |file: PathBuf| {
        let seen = file.metadata().ok().filter(Metadata::is_file);
        let seen = seen.and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
        (file, seen)
    };
    source::files(path).unwrap_or_default().into_iter().map(stamp).collect()
}

fn versions(machines: Vec<Machine>) -> Vec<Version> {
    let names: Vec<String> = machines.iter().map(|machine| machine.name.clone()).collect();
    let mut versions = Vec::new();
    for Machine { name, place, table, lowered, graph } in machines {
        let is_shared = names.iter().filter(|other| **other == name).count() > 1;
        let table = Rc::new(table);
        for (generated, graph) in graph.versions().zip(lowered) {
            let mut definition = Definition::of(generated);
            definition.machine = if is_shared { format!("{name} at {place}") } else { name.clone() };
            let broken = broken_rules(&table, &graph);
            versions.push(Version { chart: Chart::new(definition), table: table.clone(), graph, broken });
        }
    }
    versions
}
