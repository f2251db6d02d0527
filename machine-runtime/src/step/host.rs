//! The stepper's host: it gets values from the user's code, and writes what happens into the draft.

use std::time::{Duration, UNIX_EPOCH};

use machine_step::configuration::{Alarm, Configuration, Lane, Reason, Work};
use machine_step::graph::{ActionId, Call, Graph, Kind, RowId, StateId};
use machine_step::{News, Obstacle};

use super::names::Names;
use super::translate::{self, Deadline, Payload, RowsUnderWay, Stored};
use super::{Code, Draft, Plan, Policy, Value};
use crate::api::machine;
use crate::format::family::NoticeName;
use crate::format::journal::{Cause, Entry, EntryKind};
use crate::format::json::{Json, stable_hash};
use crate::format::record::{Doubt, Due, RowRef, STATE_TIMEOUT};
use crate::graph::flat::Named;
use crate::store::{Status, Timestamp};

/// A record holds a context, an event, and the arguments of its effects and of the row under way. Together they may be
/// this many times `max_bytes`.
const VALUES_A_RECORD: usize = 8;

pub(super) type Stepper<'a, 'h> = machine_step::Stepper<'a, Named, Stored, Host<'h>>;

/// The user's program, which an operator's tool does not have.
#[derive(Clone, Copy)]
pub(super) struct Program<'a> {
    pub plan: &'a Plan,
    pub code: &'a dyn Code,
    pub ctx: &'a Value,
    pub policy: Policy,
}

pub(super) struct Host<'a> {
    pub draft: &'a mut Draft,
    pub names: Names<'a>,
    program: Option<Program<'a>>,
    rows: RowsUnderWay,
    /// The event from outside that is being fired, once it has been decoded.
    event: Option<Result<Value, String>>,
    /// The region of the lane that the last news was about, and its state if that is not the listing's.
    lane: (Option<StateId>, Option<StateId>),
    /// The bytes of the effects' arguments, and of those that have been worked out for the row.
    pub kept_bytes: usize,
    row_bytes: usize,
}

impl Draft {
    /// Lets `change` use the stepper on this instance. With no `program` it has an empty graph.
    pub(super) fn step<R>(&mut self, program: Option<Program>, change: impl FnOnce(&mut Stepper) -> R) -> R {
        let (plan, empty) = (program.map(|program| program.plan), Graph::empty(self.listing.version, Kind::Durable));
        let mut names = Names::new(plan);
        let (mut instance, rows) = translate::read(&mut self.body, &self.listing.state, &mut names);
        if !instance.regions.is_empty() {
            let has_turn = |lane: &Lane<Stored>| lane.attempt().is_some_and(|attempt| Some(attempt.key) == self.turn);
            let turn = instance.lanes().position(has_turn);
            instance.turn = turn.unwrap_or(0);
        }
        let kept_bytes = kept_bytes(&instance);
        let mut host =
            Host { draft: self, names, program, rows, event: None, lane: (None, None), kept_bytes, row_bytes: 0 };
        let graph = plan.map_or(&empty, |plan| &plan.flat);
        let result = change(&mut Stepper { graph, instance: &mut instance, host: &mut host });
        let Host { draft, names, rows, .. } = host;
        if graph.has_regions() {
            draft.listing.state = names.state_name(instance.main.state).into();
        }
        let outermost = instance.lanes().filter_map(Lane::work).filter(|work| work.scope.home.is_none());
        let entering = outermost.filter_map(Work::target).next().map(|state| graph.outermost(state));
        draft.listing.entering = entering.map(|state| names.state_name(state).into());
        translate::write(instance, rows, &names, &mut draft.body);
        result
    }
}

pub(super) fn kept_bytes(instance: &Configuration<Stored>) -> usize {
    instance.effects.iter().filter_map(|effect| effect.arguments.as_ref()).map(|json| json.as_str().len()).sum()
}

impl<'a> Host<'a> {
    fn program(&self) -> Result<Program<'a>, Cause> {
        self.program.ok_or_else(|| Cause::fault("only an engine can take this step"))
    }

    fn decode(&mut self, code: &dyn Code, payload: Option<&Payload>) -> Result<Option<&Value>, String> {
        let Some(payload) = payload else { return Ok(None) };
        // Where there are lanes, one step may meet several events.
        self.event.take_if(|_| self.draft.has_lanes);
        let decoded = self.event.get_or_insert_with(|| code.event(&payload.incoming));
        decoded.as_ref().map(Some).map_err(Clone::clone)
    }

    /// The first expression of the row's guard that does not hold.
    pub fn guard(&mut self, row: RowId, payload: Option<&Payload>) -> Result<Option<&'static str>, Cause> {
        let Program { plan, code, ctx, .. } = self.program()?;
        let event = self.decode(code, payload).map_err(Cause::fault)?;
        code.guard(plan.graph.rows[row].code, event, ctx).map_err(Cause::fault)
    }

    fn name_row(&mut self, row: Option<RowId>) {
        self.names.begin_row(row);
        let name = row.zip(self.program).map(|(index, Program { plan, .. })| {
            let row = &plan.graph.rows[index];
            let event = Some(plan.graph.trigger_text(row.trigger)).filter(|text| !text.is_empty());
            RowRef {
                structure: plan.row_names[index].structure,
                id: row.id.map(Into::into),
                event: event.map(Into::into),
                index: Some(index),
            }
        });
        self.rows.set(self.lane.0, name);
    }

    /// Has the entries that follow be of the lane and the chain that the news is about.
    fn turn_to(&mut self, news: &News<'_, Stored>, now: &Configuration<Stored>) {
        self.lane = (now.region, self.draft.has_lanes.then_some(now.state));
        let firing = match news {
            News::Discarded(firing, _) => Some(*firing),
            News::Parked(_) => now.firing(),
            news => news.work().map(|work| &work.firing),
        };
        firing.into_iter().for_each(|firing| self.draft.turn_to_chain(firing.chain));
    }

    /// Whether the row that cuts a transition of this chain is of the same one, whose caller then has what it asked for.
    fn cuts_itself(chain: u64, now: &Configuration<Stored>) -> bool {
        now.lanes().filter_map(|lane| lane.queued.as_ref()).any(|pick| pick.firing.chain == chain)
    }

    fn note(&mut self, kind: EntryKind, work: &Work<Stored>, cause: Option<&Cause>) -> &mut Entry {
        let entry = self.draft.note(kind);
        self.lane.1.into_iter().for_each(|state| entry.source = self.names.state_name(state).into());
        entry.region = self.lane.0.map(|region| self.names.state_name(region).into());
        entry.target = work.target().map(|state| self.names.state_name(state).into());
        entry.cause = cause.cloned();
        if let Some(row) = self.rows.get(self.lane.0).filter(|_| work.row.is_some()) {
            row.describe(entry);
        }
        if let Some(Payload { incoming, .. }) = work.firing.reason.payload() {
            entry.payload = incoming.payload();
            entry.actor.clone_from(&incoming.actor);
        }
        if let Some(attempt) = &work.attempt {
            entry.action = Some(self.names.action_name(attempt.action).into());
            entry.attempt = Some(attempt.failures.saturating_add(1));
        }
        entry
    }

    fn note_failure(&mut self, kind: EntryKind, work: &Work<Stored>, cause: &Cause) {
        let event = self.note(kind, work, Some(cause)).event.clone();
        self.draft.note_failure(event, cause);
    }
}

impl machine_step::Host<Named, Stored> for Host<'_> {
    fn step_limit(&self) -> u32 {
        self.program.map_or(0, |program| program.policy.step_limit)
    }

    fn arguments(&mut self, call: &Call<Named>, payload: Option<&Payload>) -> Result<Option<Json>, Cause> {
        if call.arguments.is_empty() {
            return Ok(None);
        }
        let Program { plan, code, policy, .. } = self.program()?;
        let unfit = |reason| Cause::fault(format!("the arguments of `{}` cannot be stored: {reason}", call.action));
        // An exit on the way to a failure state needs no event, so it is for the generated code to miss one.
        let arguments = code.arguments(call.code, self.decode(code, payload).ok().flatten()).map_err(unfit)?;
        self.row_bytes += arguments.as_str().len();
        let event_bytes = payload.map_or(0, |payload| payload.incoming.event.as_str().len());
        // Only an action with an undo makes the record grow for good, and a row that ends effects must not be refused.
        let piles_up = plan.action(call.action).is_some_and(|action| action.undo.is_some());
        let size = self.draft.context.len() + event_bytes + self.row_bytes + if piles_up { self.kept_bytes } else { 0 };
        match policy.max_bytes.saturating_mul(VALUES_A_RECORD) {
            limit if size > limit => Err(unfit(format!(
                "with its context and the arguments of its effects the record would be {size} bytes, over the limit \
                 of {limit}; a row must `settle` those"
            ))),
            _ => Ok(Some(arguments)),
        }
    }

    fn deadline(&mut self, alarm: Alarm) -> Result<Option<Deadline>, Cause> {
        let Program { plan, code, ctx, .. } = self.program()?;
        let (deadline, text) = match alarm {
            Alarm::Timer(timer) => {
                let timer = &plan.graph.timers[timer];
                (code.deadline(timer.code, ctx).map_err(Cause::fault)?, timer.text)
            }
            Alarm::Timeout(state) => (
                plan.graph.states[state].timeout.map_or(machine::Deadline::Never, machine::Deadline::After),
                STATE_TIMEOUT,
            ),
        };
        let due = match deadline {
            machine::Deadline::After(delay) => Due::In(Timestamp::delay_millis(delay).unsigned_abs()),
            // By way of a delay, which rounds up.
            machine::Deadline::At(time) => {
                Due::At(Timestamp::default().after(time.duration_since(UNIX_EPOCH).unwrap_or_default()))
            }
            machine::Deadline::Never => return Ok(None),
        };
        Ok(Some(Deadline { due, text: text.into() }))
    }

    fn lateness(&self, deadline: &Deadline) -> Option<Duration> {
        let (due, now) = (deadline.due.resolve(self.draft.now), self.draft.now);
        (due <= now).then(|| due.until(now))
    }

    fn name_call(&self, action: ActionId, place: Option<(StateId, &Option<Json>)>) -> u64 {
        let action = self.names.action_name(action);
        match place {
            Some((state, arguments)) => Doubt::call_from(&self.names.state_name(state), &action, arguments.as_ref()),
            None => Doubt::any_call_of(&action),
        }
    }

    fn name_arguments(&self, action: ActionId, arguments: &Option<Json>) -> u64 {
        Doubt::call_from_anywhere(&self.names.action_name(action), arguments.as_ref())
    }

    fn name_state(&self, state: StateId) -> u32 {
        stable_hash(&[&self.names.state_name(state)]) as u32
    }

    fn stands_in_for(&self, row: RowId, remembered: RowId) -> bool {
        self.names.row_name(row).structure == self.names.row_name(remembered).structure
    }

    fn cause(&self, obstacle: Obstacle) -> Cause {
        let message =
            || obstacle.describe(|state| self.names.state_name(state), |action| self.names.action_name(action));
        match obstacle {
            Obstacle::NoRow => Cause::NoRow,
            Obstacle::StateTimedOut(state) => Cause::StateTimedOut { state: self.names.state_name(state).into() },
            Obstacle::Steps(_) | Obstacle::Timers(_) | Obstacle::Effects(_) | Obstacle::Takeovers(..) => {
                Cause::Limit { message: message() }
            }
            Obstacle::Cut => Cause::Cut,
            Obstacle::NotIn(row) => {
                let conditions = self.program.map_or(&[][..], |program| program.plan.graph.rows[row].guard);
                let about_states = conditions.iter().find(|condition| condition.contains("in("));
                Cause::GuardRejected { guard: about_states.map_or_else(message, |&condition| condition.into()) }
            }
            Obstacle::UnknownState(_) | Obstacle::SpentDeadline | Obstacle::OtherArguments(_) => {
                Cause::fault(message())
            }
        }
    }

    fn hear(&mut self, news: News<'_, Stored>, now: &Configuration<Stored>) {
        let is_undo = |work: &Work<Stored>| work.attempt.as_ref().is_some_and(|attempt| attempt.undoes.is_some());
        self.turn_to(&news, now);
        match news {
            News::Started(work) => {
                self.name_row(work.row);
                self.note(EntryKind::Started, work, None);
            }
            News::Rejected(work, cause) => self.note_failure(EntryKind::Rejected, work, cause),
            News::Refused(Payload { incoming, .. }, _) if NoticeName::parse(&incoming.name).is_some() => {
                self.draft.note_incoming(EntryKind::Noticed, incoming);
            }
            News::CancelsChildren(child) => self.draft.cancel_children(&self.names.child_name(child)),
            News::Refused(Payload { incoming, .. }, cause) => {
                self.draft.note_failure(Some(incoming.name.clone()), cause);
                self.draft.note_dropped(incoming, cause.clone());
                self.draft.changes.refused = true;
            }
            News::Completed(work) if is_undo(work) => _ = self.note(EntryKind::Undone, work, None),
            News::Completed(work) => _ = self.note(EntryKind::ActionCompleted, work, None),
            News::AttemptFailed(work, cause) => _ = self.note(EntryKind::AttemptFailed, work, Some(cause)),
            News::GaveUp(work, cause) if is_undo(work) => self.note_failure(EntryKind::UndoFailed, work, cause),
            News::GaveUp(work, cause) => self.note_failure(EntryKind::ActionFailed, work, cause),
            News::TakenOver(work) => _ = self.note(EntryKind::TakenOver, work, None),
            News::RowFailed(work, cause) => self.note(EntryKind::Failed, work, Some(cause)).attempt = None,
            News::InDoubt(work) => self.note(EntryKind::InDoubt, work, None).attempt = None,
            News::Arrived(work) if work.row.is_some() => {
                let kind = if work.failure.is_some() { EntryKind::Diverted } else { EntryKind::Completed };
                self.note(kind, work, work.failure.as_ref());
            }
            News::Abandoned(work) => {
                if let (Reason::Event { payload, is_kept: false, .. }, Some(cause)) =
                    (&work.firing.reason, &work.failure)
                    && payload.is_letter
                {
                    self.draft.note_dropped(&payload.incoming, cause.clone());
                }
            }
            News::Entered => self.draft.put_in(&self.names.state_name(now.main.state)),
            News::Finished => {
                self.draft.listing.status = Status::Finished;
                self.draft.recall_all();
            }
            // The instance parks once its running attempts have ended.
            News::Parked(cause) if self.draft.has_lanes => self.draft.note_failure(None, cause),
            News::Parked(cause) => self.draft.note_parked(cause),
            News::Arrived(_) | News::NothingToUndo(_) | News::Settled(_) | News::CutShort(_) => {}
            News::Cut(work, cause) => {
                self.note(EntryKind::Cut, work, Some(cause)).attempt = None;
                if work.firing.reason.has_caller() && !Self::cuts_itself(work.firing.chain, now) {
                    self.draft.note_failure(None, cause);
                }
            }
            News::Discarded(firing, cause) => {
                if let Some(payload) = firing.reason.payload().filter(|payload| payload.is_letter) {
                    self.draft.note_dropped(&payload.incoming, cause.clone());
                }
                if firing.chain != now.chain || firing.reason.has_caller() {
                    self.draft.note_failure(None, cause);
                }
                self.draft.turn_to_chain(now.chain);
            }
            News::PutBack(payload) => self.draft.put_back_notice(&payload.incoming),
            News::PutOff(work) => {
                let action = work.attempt.as_ref().map(|attempt| self.names.action_name(attempt.action));
                let cause = Cause::action_failed(&action.unwrap_or_default(), "it asked to be tried again later");
                self.note(EntryKind::AttemptFailed, work, Some(&cause));
            }
            News::MustWait => self.draft.changes.must_wait = true,
        }
    }
}
