//! The guards and actions of every table. Two contexts with one seed give the same answers to the same questions.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use machine_random_tables::ledger::Fate;
use machine_random_tables::path::Cue;
use machine_random_tables::table::Name;

/// No constant argument has this value.
pub const PAYLOAD: u8 = 7;

/// A question that a machine asked, with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asked {
    Guard { row: usize, holds: bool },
    Action { name: Name, argument: Option<u8>, completes: bool },
}

/// How a call of `fire` or `resume` ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Rests,
    Fails,
    StepLimit,
}

/// How the questions of one call are answered.
#[derive(Clone, Copy, Debug)]
pub enum Mood {
    Fickle {
        percent_failing: u32,
    },
    /// No action fails, and each guard keeps to the bit of its row, so a loop that is entered runs to the step limit.
    Stubborn {
        guards: u64,
    },
}

pub struct Script {
    rng: Rng,
    pub mood: Mood,
    /// What is left of the path that it follows, whatever its mood. What is asked after that is not noted.
    pub cues: Option<VecDeque<Cue>>,
    pub asked: Vec<Asked>,
}

/// Clones share a script, which so outlives a machine whose start fails.
#[derive(Clone)]
pub struct Context(Rc<RefCell<Script>>);

impl Context {
    pub fn new(seed: u64, mood: Mood, cues: Option<VecDeque<Cue>>) -> Self {
        Self(Rc::new(RefCell::new(Script { rng: Rng::with_seed(seed), mood, cues, asked: Vec::new() })))
    }

    pub fn script(&self) -> RefMut<'_, Script> {
        self.0.borrow_mut()
    }

    pub fn holds(&self, row: usize) -> bool {
        let mut script = self.script();
        let by_mood = match script.mood {
            Mood::Fickle { .. } => script.rng.bool(),
            Mood::Stubborn { guards } => (guards >> (row % 64)) & 1 == 1,
        };
        script.answer(by_mood, |holds| Cue::Guard(row, holds), |holds| Asked::Guard { row, holds })
    }

    /// An action that cannot fail.
    pub fn act(&self, name: Name, argument: Option<u8>) {
        self.call(name, argument, true);
    }

    pub fn attempt(&self, name: Name, argument: Option<u8>) -> Result<(), ()> {
        let mood = self.script().mood;
        let by_mood = match mood {
            Mood::Fickle { percent_failing } => self.script().rng.u32(..100) >= percent_failing,
            Mood::Stubborn { .. } => true,
        };
        self.call(name, argument, by_mood).then_some(()).ok_or(())
    }

    fn call(&self, name: Name, argument: Option<u8>, by_mood: bool) -> bool {
        let cue = |completes| Cue::Call(name, if completes { Fate::Done } else { Fate::Refused });
        self.script().answer(by_mood, cue, |completes| Asked::Action { name, argument, completes })
    }
}

impl Script {
    /// A cue that does not fit its question stays, so the path is never finished.
    fn answer(&mut self, by_mood: bool, cue: impl Fn(bool) -> Cue, asked: impl Fn(bool) -> Asked) -> bool {
        let answer = match &mut self.cues {
            None => by_mood,
            Some(cues) => match cues.pop_front_if(|next| [cue(true), cue(false)].contains(next)) {
                Some(next) => next == cue(true),
                None => return by_mood,
            },
        };
        self.asked.push(asked(answer));
        answer
    }
}
