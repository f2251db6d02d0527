//! The user's code behind one object, with its types erased and its panics caught.

use fnv::FnvHashMap;
use futures_util::future::BoxFuture;

use super::writes::OthersFields;
use crate::api::action::{Spawn, StepFacts};
use crate::api::input;
use crate::api::machine::Deadline;
use crate::format::event::IncomingEvent;
use crate::format::family::{NoticeBody, NoticeName};
use crate::format::index::{CheckedContext, Indexed};
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::format::json::{self, Json};
use crate::graph::{Graph, State};
use crate::step::{Code, Invocation, Value};
use crate::store::InstanceKey;
use crate::sync::caught;
use crate::{ActionError, ActionResult, Listener, Machine, Step, Transition};

/// A running action.
pub type ActionFuture<'a> = BoxFuture<'a, ActionResult>;
/// Starts one action, given its arguments as a JSON tuple.
pub type ActionFn<M, A> = for<'a> fn(&'a A, &'a mut Step<M>, &str) -> Result<ActionFuture<'a>, String>;

pub(crate) trait Actions<M: Machine>: Send + Sync {
    fn start<'a>(&'a self, name: &str, step: &'a mut Step<M>, arguments: &str) -> Result<ActionFuture<'a>, String>;
}

/// The user's actions, with the generated function that starts each.
pub(super) struct ActionTable<M: Machine, A> {
    actions: A,
    table: FnvHashMap<&'static str, ActionFn<M, A>>,
}

impl<M: Machine, A> ActionTable<M, A> {
    pub fn new(actions: A, table: &[(&'static str, ActionFn<M, A>)]) -> Self {
        Self { actions, table: table.iter().copied().collect() }
    }
}

impl<M: Machine, A: Send + Sync> Actions<M> for ActionTable<M, A> {
    fn start<'a>(&'a self, name: &str, step: &'a mut Step<M>, arguments: &str) -> Result<ActionFuture<'a>, String> {
        self.table.get(name).ok_or("this program has no such action")?(&self.actions, step, arguments)
    }
}

/// What a completed action leaves.
pub(super) struct ActionOutput {
    pub context: CheckedContext,
    pub ctx: Value,
    pub outbox: Vec<(InstanceKey, IncomingEvent)>,
    pub reply: Option<Json>,
    pub spawns: Vec<Spawn>,
}

pub(super) trait Program: Code {
    /// The `newest` context, with the fields that `region` writes taken from an attempt's.
    fn merge(&self, region: &State, attempts: &Json, newest: &[u8], max_bytes: usize)
    -> Result<CheckedContext, String>;
    /// A stored context's values in each index.
    fn indexes(&self, json: &[u8]) -> Result<Vec<Indexed>, String>;
    fn act<'a>(
        &'a self,
        call: &'a Invocation,
        ctx: Value,
        facts: StepFacts,
    ) -> BoxFuture<'a, Result<ActionOutput, ActionError>>;
    fn tell(&self, id: &str, graph: &'static Graph, entry: &Entry, ctx: &Value);
}

pub(super) struct Typed<M: Machine> {
    pub actions: Box<dyn Actions<M>>,
    pub listeners: Vec<Box<dyn Listener<M>>>,
}

const OWN_VALUES: &str = "a program is given only the values that it made";

fn typed<T: 'static>(value: &Value) -> &T {
    value.downcast_ref().expect(OWN_VALUES)
}

fn decode_event<M: Machine>(json: &Json) -> Result<M::Event, String> {
    caught("decoding", || json::decode("the event", json.as_str().as_bytes()))
}

impl<M: Machine> Code for Typed<M> {
    fn context(&self, json: &[u8]) -> Result<Value, String> {
        caught("decoding", || Ok(Box::new(json::decode::<M::Context>("its context", json)?) as Value))
    }

    fn inline(&self, call: &Invocation, ctx: &mut Value, max_bytes: usize) -> Result<CheckedContext, String> {
        let ctx = ctx.downcast_mut().expect(OWN_VALUES);
        caught("it", || {
            let others = call.region.map(|region| OthersFields::<M>::of(region, ctx)).transpose()?;
            M::inline(&call.action, ctx, call.arguments.as_ref().map_or("null", Json::as_str))?;
            others.map(|others| others.check(ctx)).transpose()?;
            let checked;
            (checked, *ctx) = input::context::<M>(ctx, max_bytes).map_err(|error| error.to_string())?;
            Ok(checked)
        })
    }

    fn event(&self, IncomingEvent { name, event, .. }: &IncomingEvent) -> Result<Value, String> {
        let Some(notice) = NoticeName::parse(name) else { return Ok(Box::new(decode_event::<M>(event)?)) };
        let child = M::GRAPH.children.iter().position(|child| child.name == notice.child);
        let child = child.ok_or_else(|| format!("the table has no child `{}`", notice.child))?;
        let NoticeBody { id, state, ctx } = json::decode("a child's notice", event.as_str().as_bytes())?;
        caught("decoding", || M::notice(child, &id, &state, ctx.as_str().as_bytes()))
    }

    fn guard(&self, code: u32, event: Option<&Value>, ctx: &Value) -> Result<Option<&'static str>, String> {
        caught("a guard", || match event {
            Some(notice) if !notice.is::<M::Event>() => Ok(M::notice_guard(code, &**notice, typed(ctx))),
            event => Ok(M::guard(code, event.map(typed), typed(ctx))),
        })
    }

    fn arguments(&self, code: u32, event: Option<&Value>) -> Result<Json, String> {
        let json = caught("an argument", || match event {
            Some(notice) if !notice.is::<M::Event>() => M::notice_arguments(code, &**notice),
            event => M::arguments(code, event.map(typed)),
        });
        json?.parse().map_err(|error| format!("{error}"))
    }

    fn check_arguments(&self, action: &str, arguments: Option<&Json>) -> Result<(), String> {
        let checked = caught("decoding", || M::check_arguments(action, arguments.map_or("null", Json::as_str)));
        checked.map_err(|reason| format!("it cannot run `{action}`: {reason}"))
    }

    fn deadline(&self, code: u32, ctx: &Value) -> Result<Deadline, String> {
        caught("a timer's expression", || Ok(M::deadline(code, typed(ctx))))
    }
}

impl<M: Machine> Program for Typed<M> {
    fn merge(
        &self,
        region: &State,
        attempts: &Json,
        newest: &[u8],
        max_bytes: usize,
    ) -> Result<CheckedContext, String> {
        caught("merging its context", || {
            let mut merged = json::decode("its context", newest)?;
            M::swap_writes(region.code, &mut merged, &mut json::decode("its context", attempts.as_str().as_bytes())?);
            input::context::<M>(&merged, max_bytes).map(|(checked, _)| checked).map_err(|error| error.to_string())
        })
    }

    fn indexes(&self, json: &[u8]) -> Result<Vec<Indexed>, String> {
        input::indexes::<M>(typed(&self.context(json)?)).map_err(|error| error.to_string())
    }

    fn act<'a>(
        &'a self,
        call: &'a Invocation,
        ctx: Value,
        facts: StepFacts,
    ) -> BoxFuture<'a, Result<ActionOutput, ActionError>> {
        Box::pin(async move {
            let mut step = Step::new(*ctx.downcast().expect(OWN_VALUES), facts);
            let arguments = call.arguments.as_ref().map_or("null", Json::as_str);
            let others = call.region.map(|region| OthersFields::<M>::of(region, &mut step.ctx)).transpose()?;
            self.actions.start(&call.action, &mut step, arguments).map_err(ActionError::permanent)?.await?;
            others.map(|others| others.check(&mut step.ctx)).transpose().map_err(ActionError::fault)?;
            let (context, ctx) = input::context::<M>(&step.ctx, step.facts.max_bytes)?;
            Ok(ActionOutput {
                context,
                ctx: Box::new(ctx),
                outbox: step.outbox,
                reply: step.reply.transpose()?,
                spawns: step.spawns,
            })
        })
    }

    fn tell(&self, id: &str, graph: &'static Graph, entry: &Entry, ctx: &Value) {
        if self.listeners.is_empty() {
            return;
        }
        let Ok(source) = entry.source.parse() else { return };
        let unit_event = || entry.event.as_deref().map(Json::string);
        let event = entry.payload.clone().or_else(unit_event).and_then(|json| decode_event::<M>(&json).ok());
        let transition = Transition {
            id,
            version: graph.version,
            source,
            target: entry.target.as_ref().and_then(|name| name.parse().ok()).unwrap_or(source),
            trigger: entry.event.as_deref(),
            event: event.as_ref(),
            ctx: typed(ctx),
            row: entry.row_index.and_then(|index| graph.rows.get(index)),
        };
        for listener in &self.listeners {
            let told = caught("a listener", || {
                notify(listener.as_ref(), &transition, entry);
                Ok(())
            });
            if let Err(panic) = told {
                tracing::error!(machine = graph.name, id, "{panic}");
            }
        }
    }
}

fn notify<M: Machine>(listener: &dyn Listener<M>, transition: &Transition<'_, M>, entry: &Entry) {
    let action = entry.action.as_deref().unwrap_or_default();
    match (entry.kind, &entry.cause) {
        (EntryKind::Started, _) => listener.on_start(transition),
        (EntryKind::Completed, _) => listener.on_success(transition),
        (EntryKind::Failed | EntryKind::Cut, Some(cause)) => listener.on_failure(transition, cause),
        (EntryKind::Rejected, Some(Cause::GuardRejected { guard })) => listener.on_guard_rejected(transition, guard),
        (EntryKind::Undone, _) => listener.on_compensation(transition, action, Ok(())),
        (EntryKind::UndoFailed, Some(cause)) => listener.on_compensation(transition, action, Err(cause)),
        (EntryKind::Diverted, Some(cause)) => listener.on_failure_state(transition, cause),
        (EntryKind::Dropped, Some(cause)) => listener.on_dropped(transition, cause),
        (EntryKind::Parked, Some(cause)) => listener.on_parked(transition.id, transition.source, cause),
        _ => {}
    }
}
