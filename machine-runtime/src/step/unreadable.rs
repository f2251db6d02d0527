//! What this program cannot read, it leaves to one that can.
//!
//! It marks the record once, which notes the time, and spends no retry and takes no failure edge. The instance stays
//! due, so any other engine finds it. It is parked only if none has taken it up a while later.

use std::time::Duration;

use super::family::fire_mail;
use super::{Code, Draft, DueWork, Plan};
use crate::format;
use crate::format::event::IncomingEvent;
use crate::format::journal::Cause;
use crate::format::receipt::Claim;
use crate::format::record::{Firing, Next, Task, Trigger, Work};
use crate::store::Mail;

/// What a program cannot read of an instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnreadablePart {
    Context,
    /// The event or the arguments that the work that is due begins with.
    Work,
}

impl Draft {
    /// Whether this program can read the event or the arguments that the work begins with.
    pub fn check_readable(&self, due: &DueWork, plan: &Plan, code: &dyn Code) -> Result<(), String> {
        if let DueWork::Mail { mail, .. } = due
            && let Ok(incoming) = format::decode::<IncomingEvent>("a letter", &mail.body)
            && !self.holds_back(plan, &incoming.name)
            && !self.is_finished()
        {
            code.event(&incoming)?;
        }
        for next in self.body.next_steps() {
            match next {
                Next::Fire(Firing { trigger: Trigger::Incoming(incoming), .. }) => drop(code.event(incoming)?),
                Next::Work(work) => self.check_attempt(work, code)?,
                _ => {}
            }
        }
        let chains = self.body.chains().filter(|chain| chain.first_failure.is_none());
        chains.filter_map(|chain| chain.incoming.as_ref()).try_for_each(|incoming| code.event(incoming).map(drop))
    }

    fn check_attempt(&self, work: &Work, code: &dyn Code) -> Result<(), String> {
        let Some(attempt) = &work.attempt else { return Ok(()) };
        let arguments = match (attempt.undoes, work.tasks.front()) {
            (Some(key), _) => {
                self.body.effects.iter().rfind(|effect| effect.key == key).map(|effect| &effect.arguments)
            }
            (None, Some(Task::Act { arguments, .. })) => Some(arguments),
            (None, _) => None,
        };
        code.check_arguments(&attempt.action, arguments.and_then(Option::as_ref))
    }

    /// Notes in the next commit that this program stops here.
    pub fn mark_unreadable(&mut self) {
        self.body.unreadable = 1;
    }

    /// Marks the record, or parks it once it has been marked for `patience`. Says whether there is anything to commit.
    pub fn leave_unreadable(
        &mut self,
        due: &DueWork,
        part: UnreadablePart,
        reason: String,
        patience: Duration,
    ) -> bool {
        let is_marked = self.body.unreadable > 0;
        if is_marked && self.updated_at.until(self.now) < patience {
            return false;
        }
        self.doubt_lapsed_attempt();
        if !is_marked {
            self.mark_unreadable();
            return true;
        }
        match due {
            // Nothing can run in a terminal state, so there is nothing to wait for.
            DueWork::Mail { mail, receipt } if self.is_finished() => {
                self.drop_letter(mail, receipt.as_deref(), Cause::fault(reason));
                return true;
            }
            DueWork::Mail { mail, receipt } if part == UnreadablePart::Work => {
                self.keep_letter(mail, receipt.as_deref())
            }
            _ => {}
        }
        self.park_and_close(Cause::fault(reason));
        true
    }

    fn drop_letter(&mut self, mail: &Mail, receipt: Option<&[u8]>, cause: Cause) {
        self.consume(mail.key.clone(), receipt);
        let Ok(incoming) = format::decode::<IncomingEvent>("a letter", &mail.body) else { return };
        let claim = Claim::new(mail.key.clone(), Some(&incoming));
        if self.is_unanswered(&claim, receipt) {
            self.open_chain(Some(claim), Some(incoming));
            self.note_failure(None, &cause);
            self.close_chain();
        }
    }

    /// Takes the letter into the record, as if its row had failed, so that an operator can `skip` it.
    fn keep_letter(&mut self, mail: &Mail, receipt: Option<&[u8]>) {
        let Ok(incoming) = format::decode::<IncomingEvent>("a letter", &mail.body) else { return };
        let claim = Claim::new(mail.key.clone(), Some(&incoming));
        if self.is_unanswered(&claim, receipt) {
            self.consume(mail.key.clone(), receipt);
            // Only a commit that knows the table can tell which deferred letter is next.
            self.recall_all();
            self.open_chain(Some(claim), None);
            self.step(None, |stepper| fire_mail(stepper, incoming, false));
        }
    }
}
