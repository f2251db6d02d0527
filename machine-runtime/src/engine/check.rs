//! Whether this program can read the stored instances, found out without running or writing anything.

use futures_util::future::join_all;

use super::admin::{Admin, UNFINISHED};
use super::program::Program;
use super::versions::StartError;
use crate::format;
use crate::format::event::IncomingEvent;
use crate::format::record::{Body, Task, Trigger};
use crate::store::{Filter, InstanceKey, Listed, Record, StoreError, StoreErrorKind};

/// Records hold contexts, so few are read at once.
const PAGE: usize = 128;
const MAX_EXAMPLES: usize = 20;

pub(super) struct Checker<'a> {
    pub admin: &'a Admin,
    pub program: &'a dyn Program,
    /// The versions that the program has.
    pub versions: &'a [u32],
}

impl Checker<'_> {
    /// Reads every unfinished instance, and says how many there are.
    pub async fn check_all(&self) -> Result<u64, StartError> {
        let (mut checked, mut unreadable, mut examples) = (0, 0, Vec::new());
        for status in UNFINISHED {
            let (filter, mut after) = (Filter::default().status(status), None);
            loop {
                let mut page = self.admin.listed(&filter, after.as_deref(), PAGE).await?;
                let problems = self.check_page(&page).await?;
                checked += page.len() as u64;
                unreadable += problems.len() as u64;
                examples.extend(problems.into_iter().take(MAX_EXAMPLES - examples.len()));
                let Some(last) = page.pop() else { break };
                after = Some(last.id);
            }
        }
        if unreadable == 0 {
            return Ok(checked);
        }
        Err(StartError::Unreadable { machine: self.admin.machine.to_string(), checked, unreadable, examples })
    }

    /// The id of each instance that cannot be read, and why.
    pub async fn check_page(&self, page: &[Listed]) -> Result<Vec<(String, String)>, StoreError> {
        let mut problems = Vec::new();
        for (listed, problem) in page.iter().zip(join_all(page.iter().map(|listed| self.problem(&listed.id))).await) {
            let problem = match problem {
                Err(error) if error.kind() == StoreErrorKind::Incompatible => Some(error.to_string()),
                problem => problem?,
            };
            problems.extend(problem.map(|problem| (listed.id.clone(), problem)));
        }
        Ok(problems)
    }

    async fn problem(&self, id: &str) -> Result<Option<String>, StoreError> {
        let (gateway, instance) = (&self.admin.gateway, InstanceKey::new(self.admin.machine.clone(), id));
        let loaded = gateway.load(&instance, None).await?;
        let Some(record) = loaded.record else { return Ok(None) };
        let most_letters = match self.check_record(&record) {
            Err(problem) => return Ok(Some(problem)),
            // The count leaves out the notices of children.
            Ok(body) if !body.children.is_empty() => i32::MAX as usize,
            Ok(_) if loaded.inbox_len == 0 => return Ok(None),
            Ok(_) => loaded.inbox_len as usize,
        };
        let inbox = gateway.bounded(gateway.store.inbox(&instance, most_letters)).await?;
        Ok(inbox.iter().find_map(|mail| {
            let checked = format::decode("it", &mail.body).and_then(|incoming| self.check_event(&incoming));
            checked.err().map(|problem| format!("letter {:?}: {problem}", mail.key))
        }))
    }

    fn check_record(&self, record: &Record) -> Result<Body, String> {
        let version = record.listing.version;
        if !self.versions.contains(&version) {
            return Err(format!("it runs on version {version}, which this program does not have"));
        }
        let body: Body = format::decode("its record", &record.body)?;
        self.program.context(&record.context)?;
        for effect in &body.effects {
            self.program.check_arguments(&effect.undo, effect.arguments.as_ref())?;
        }
        for task in body.works().flat_map(|work| &work.tasks) {
            if let Task::Act { action, arguments, .. } = task {
                self.program.check_arguments(action, arguments.as_ref())?;
            }
        }
        let fired =
            body.firings().filter_map(|it| if let Trigger::Incoming(it) = &it.trigger { Some(it) } else { None });
        body.chains()
            .filter_map(|chain| chain.incoming.as_ref())
            .chain(fired)
            .try_for_each(|it| self.check_event(it))?;
        Ok(body)
    }

    fn check_event(&self, incoming: &IncomingEvent) -> Result<(), String> {
        self.program.event(incoming).map(drop)
    }
}
