//! Making one change to the instance, and committing it.

use machine_step::configuration::Cut;
use tokio::time::Instant;

use super::super::attempt::Ending;
use super::super::recovery::Refusal;
use super::super::transaction::Open;
use super::super::{LastCommit, store_failed};
use super::{Caller, Exit, Inbox, Lanes};
use crate::Error;
use crate::api::reply::Delivery;
use crate::api::transaction::HeldTurn;
use crate::engine::gateway::{CommitError, Urgency};
use crate::engine::metrics;
use crate::format::receipt::Claim;
use crate::step::{Draft, DueWork, Failure, Invocation, Lease};
use crate::store::{StoreError, StoreErrorKind};

#[derive(Clone)]
pub(super) enum Change {
    /// The attempt with this key has ended.
    Ending(u64),
    /// The attempts with these keys have lost their engine.
    TakeOver(Vec<u64>),
    /// Take the steps that need nothing from outside, and begin the attempts that are ready.
    GoOn,
    Due(DueWork),
    Call,
}

impl Lanes<'_, '_, '_> {
    pub(super) async fn make(&mut self, change: Change) -> Result<(), Exit> {
        let mut transaction = if let Change::Ending(key) = change { self.take_transaction(key).await } else { None };
        let mut turn = None;
        if let Some(any) = self.chain.turn.as_ref().filter(|_| transaction.is_none()) {
            turn = tokio::select! {
                biased;
                finished = self.jobs.next() => return self.receive(finished).await,
                turn = any.take() => Some(turn),
            };
        }
        let before = self.chain.draft.clone();
        let mut opened = None;
        if !self.apply(&change, &mut opened)? {
            return Ok(self.go_back(before)?);
        }
        let ran_inline = self.chain.before_inline.is_some();
        let calls = self.choose_launches();
        let lease = self.lease();
        let ended = self.open_chain(opened.as_ref()).and_then(|chain| self.chain.draft.end_of_chain(chain).cloned());
        let was_in_transaction = transaction.is_some();
        let committed = match transaction.take() {
            Some(open) => self.chain.commit_in_transaction((open, before.clone()), lease).await,
            None => self.commit(&change, lease, turn.as_mut()).await,
        };
        let last = match committed {
            Ok(last) => last,
            Err(error) => {
                // A transaction that was rolled back has put the draft back, and may have committed a fence.
                if !was_in_transaction {
                    self.chain.draft = before;
                }
                self.chain.before_inline = None;
                self.chain.runner().restore_context()?;
                return Box::pin(self.recover(change, error, turn, ran_inline, was_in_transaction)).await;
            }
        };
        (self.has_committed, self.read_at) = (true, Instant::now());
        self.chain.driver.doorbells.ring(&self.chain.draft.instance.id, Some(self.chain.lock.token));
        opened.into_iter().for_each(|caller| self.caller = caller);
        match change {
            Change::Ending(key) => self.end_job(key).await,
            Change::Due(DueWork::Timer { lag, .. }) => metrics::timer_fired(&self.chain.driver.machine, lag),
            _ => {}
        }
        // It may write, so no transaction may begin before it has.
        let launched = self.launch(calls, last).await;
        drop(turn);
        ended.into_iter().for_each(|report| self.answer_with(report, Delivery::Rested));
        launched?;
        self.look_at_inbox(last).await
    }

    async fn end_job(&mut self, key: u64) {
        let Some(job) = self.jobs.remove(key) else { return };
        if matches!(job.ending, Some(Ending::Completed(_))) {
            self.chain.conflicts = 0;
        }
        let Some(slot) = job.slot else { return };
        let limits = self.chain.driver.limits.clone();
        let release = async move { limits.release(Some(slot)).await };
        if self.chain.turn.is_some() && !self.jobs.is_empty() {
            // That write may have to wait for another attempt's transaction, which waits for this task to commit it.
            tokio::spawn(release);
        } else {
            release.await;
        }
    }

    /// The transaction is rolled back if its attempt has been interrupted, and has then done nothing, or if its context
    /// cannot be kept, which fails it.
    async fn take_transaction(&mut self, key: u64) -> Option<Open> {
        let job = self.jobs.get(key)?;
        let transaction = job.transaction.take()?;
        let outlook = self.chain.runner().outlook();
        if outlook.attempts.iter().any(|it| it.call.key == key && it.cut == Some(Cut::Interrupted)) {
            job.ending = Some(Ending::Withdrawn);
        } else if let Some(Ending::Completed(completion)) = &job.ending
            && let Err(failure) = self.chain.merge(&job.call, &mut completion.clone())
        {
            job.ending = Some(Ending::Failed(failure));
        } else {
            return Some(transaction);
        }
        self.chain.driver.roll_back(Some(transaction)).await;
        None
    }

    /// Says whether there is anything to commit. A call leaves what will become of its caller in `opened`.
    fn apply(&mut self, change: &Change, opened: &mut Option<Caller>) -> Result<bool, String> {
        let chain = &mut self.chain;
        match change {
            Change::Ending(key) => {
                let Some(job) = self.jobs.get(*key) else { return Ok(false) };
                chain.observer.attempt_began = job.began;
                chain.draft.turn_to(&job.call);
                chain.draft.stop_running(*key);
                chain.apply(&job.call, job.ending.clone().unwrap_or(Ending::Withdrawn))?;
            }
            Change::TakeOver(keys) => chain.runner().take_over(keys),
            Change::GoOn => {}
            Change::Due(due) => {
                let readable = chain.draft.check_readable(due, chain.plan, &*chain.driver.program);
                if let Err(reason) = readable.and_then(|()| chain.runner().take_up(due.clone())) {
                    self.trouble = Some(Error::undecodable(&chain.draft.instance.id, reason));
                    return Ok(false);
                }
                // With nothing behind it, it may as well stay where it is. Notices are not counted.
                let is_alone = self.inbox.is_alone && chain.plan.graph.children.is_empty();
                if chain.draft.only_postpones_mail() && is_alone && chain.draft.has_running() {
                    self.inbox.first = None;
                    return Ok(false);
                }
            }
            Change::Call => return Ok(self.begin_call(opened)),
        }
        // It stops at an inline action only once each is to have a commit, and is then asked to go on.
        if let Some(call) = self.chain.advance().filter(|_| matches!(change, Change::GoOn)) {
            self.chain.runner().run_inline(&call);
        }
        Ok(true)
    }

    /// An event that does not fit commits nothing, and so does not use up its key.
    fn begin_call(&mut self, opened: &mut Option<Caller>) -> bool {
        let Caller::Waiting(request) = self.caller else { return false };
        let chain = request.open_chain(&mut self.chain.draft);
        self.chain.runner().begin_call();
        let draft = &mut self.chain.draft;
        if let Some(entries) = draft.refusal() {
            self.chain.observer.tell(entries, &self.chain.ctx);
            let report = draft.report();
            self.answer_with(report, Delivery::Uncommitted);
            return false;
        }
        let claim = request.claim.clone().unwrap_or_else(|| {
            let claim = Claim::new(format!("~{:016x}", self.chain.driver.random.token()), request.incoming.as_ref());
            if draft.has_chain(chain) {
                draft.turn_to_chain(chain);
                draft.claim_chain(claim.clone());
            }
            claim
        });
        *opened = Some(Caller::Open { chain, claim });
        true
    }

    fn open_chain(&self, opened: Option<&Caller>) -> Option<u64> {
        if let Caller::Open { chain, .. } = opened.unwrap_or(&self.caller) { Some(*chain) } else { None }
    }

    fn go_back(&mut self, before: Draft) -> Result<(), String> {
        self.chain.draft = before;
        self.chain.before_inline = None;
        self.chain.runner().restore_context()
    }

    /// Marks the attempts that this task will begin once the draft is committed.
    fn choose_launches(&mut self) -> Vec<Invocation> {
        let may_launch = self.may_launch() && self.trouble.is_none();
        let outlook = self.chain.runner().outlook();
        self.chain.draft.wake_by(&outlook);
        let mut calls: Vec<_> = outlook.ready().filter(|_| may_launch && !outlook.can_go_on).cloned().collect();
        if let Some(reason) = calls.iter().find_map(|call| self.chain.check_readable(call).err()) {
            self.trouble = Some(Error::undecodable(&self.chain.draft.instance.id, reason));
            calls.clear();
        }
        calls.iter().for_each(|call| self.chain.draft.mark_running(call.key));
        calls
    }

    /// With none, the write leaves another's lease as it was.
    fn lease(&self) -> Option<Lease> {
        let (own, lifetime) = (self.chain.lock.token, self.chain.driver.settings.lease);
        let token = match self.chain.draft.lease() {
            _ if self.may_launch() => own,
            // Its holder is a task of this engine, which is alive.
            Some((token, true)) => token,
            _ => return None,
        };
        self.chain.draft.has_running().then_some(Lease { token, lifetime })
    }

    async fn commit(
        &mut self,
        change: &Change,
        lease: Option<Lease>,
        turn: Option<&mut HeldTurn>,
    ) -> Result<LastCommit, CommitError> {
        let urgency = if matches!(change, Change::Ending(_)) { self.chain.owed() } else { Urgency::Optional };
        self.chain.commit_in_turn(lease, urgency, turn).await
    }

    async fn look_at_inbox(&mut self, last: LastCommit) -> Result<(), Exit> {
        let may_have_mail = std::mem::take(&mut self.inbox).may_have_more || last.may_have_mail;
        let stays = !self.jobs.is_empty() || self.caller.is_waiting() || self.caller.is_open();
        if !(may_have_mail && stays) {
            self.chain.lock.due_soon |= may_have_mail;
            return Ok(());
        }
        match self.reload(false).await {
            Err(Exit::Interrupted(_)) if !self.jobs.is_empty() => Ok(()),
            reloaded => reloaded,
        }
    }

    /// Goes on after a write that was not applied, or may not have been. The draft is as it was before the change.
    async fn recover(
        &mut self,
        change: Change,
        error: CommitError,
        turn: Option<HeldTurn>,
        ran_inline: bool,
        was_in_transaction: bool,
    ) -> Result<(), Exit> {
        let refusal = Refusal::of(&error);
        let turn = turn.filter(|_| refusal.is_some());
        if let Change::Ending(key) = change
            && let Some(job) = self.jobs.get(key)
        {
            // What an action did in a transaction has gone with the write.
            let again = if was_in_transaction { Some(Ending::Withdrawn) } else { job.ending.take() };
            job.ending = match (&error, refusal) {
                (_, Some(_)) if ran_inline => again,
                (_, Some(refusal)) if matches!(again, Some(Ending::Completed(_))) || was_in_transaction => {
                    Some(Ending::Failed(refusal.into_failure(&job.call)))
                }
                (CommitError::Stale, _) => again,
                (CommitError::Failed(error), _) if was_in_transaction => {
                    let reason = format!("its transaction failed: {error}");
                    Some(match error.kind() {
                        StoreErrorKind::Unavailable => Ending::RolledBack(reason),
                        _ => Ending::Failed(Failure::in_doubt(&job.call.action, reason)),
                    })
                }
                _ => return Err(Exit::Interrupted(format!("the store failed: {error}"))),
            };
            self.chain.commits_inline |= ran_inline && Refusal::of(&error).is_some();
            return if matches!(error, CommitError::Stale) { self.reload(true).await } else { Ok(()) };
        }
        let id = self.chain.draft.instance.id.clone();
        match (error, refusal) {
            (CommitError::Stale, _) if self.chain.draft.stamp.revision == 0 => Err(Exit::TakenOver),
            (CommitError::Stale, _) => {
                if self.caller.is_waiting() {
                    self.going_first = self.going_first.saturating_sub(1);
                    (self.going_first == 0).then(|| self.refuse_as_busy::<()>());
                }
                self.reload(true).await
            }
            (error, _) if matches!(change, Change::Call) => {
                self.answer(Err(error.before_commit(&id)));
                if self.jobs.is_empty() { Err(Exit::TakenOver) } else { self.reload(false).await }
            }
            (_, Some(_)) if ran_inline => {
                self.chain.commits_inline = true;
                Ok(())
            }
            (error, Some(refusal)) => self.park(&error, &refusal, turn).await,
            (error, None) if self.jobs.is_empty() => Err(Exit::Failed(error.before_commit(&id))),
            (_, None) => {
                self.inbox = Inbox::default();
                tokio::time::sleep(self.chain.driver.settings.poll_interval).await;
                self.reload(false)
                    .await
                    .or_else(|exit| if let Exit::Interrupted(_) = exit { Ok(()) } else { Err(exit) })
            }
        }
    }

    /// The store will never take the step that is due, which may be that of one inline action.
    async fn park(&mut self, error: &CommitError, refusal: &Refusal, mut turn: Option<HeldTurn>) -> Result<(), Exit> {
        let inline = self.chain.commits_inline.then(|| self.chain.runner().pending_inline()).flatten();
        match inline {
            Some(call) => drop(self.chain.runner().fault_inline(&call, &refusal.reason)),
            None => self.chain.runner().park_unstorable(error),
        }
        let lease = self.lease();
        let committed = self.commit(&Change::GoOn, lease, turn.as_mut()).await;
        drop(turn);
        match committed {
            Ok(_) => self.has_committed = true,
            Err(CommitError::Stale) => return self.reload(true).await,
            Err(_) => return Err(store_failed(&StoreError::new(StoreErrorKind::Rejected, error.to_string())).into()),
        }
        Ok(())
    }
}
