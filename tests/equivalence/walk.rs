//! One table as three machines, and a scripted walk through each.

use std::fmt::Display;

use machine_runtime::{Builder, Engine, Error, FireError, Machine, MemoryStore, Outcome, Reason};

use crate::stage::{self, Dials, TURNS, Turn, Verdict};

/// Makes a module whose `plain`, `asynchronous` and `durable` modules each have a `walk`.
macro_rules! three_kinds {
    ($module:ident, calls $calls:tt, header { $($header:tt)* } $($sections:tt)*) => {
        pub mod $module {
            pub mod plain {
                kind!([] { $($header)* error: &'static str } $($sections)*);
                in_process!($calls [] []);
            }

            pub mod asynchronous {
                kind!([async] { $($header)* error: &'static str } $($sections)*);
                in_process!($calls [async] [.await]);
            }

            pub mod durable {
                kind!([durable] { $($header)* } $($sections)*);
                on_an_engine!($calls);
            }
        }
    };
}

macro_rules! kind {
    ([$($kind:tt)?] { $($header:tt)* } $($sections:tt)*) => {
        use crate::stage::{self, Dials, Turn};

        machine_runtime::state_machine! {
            pub $($kind)? machine Flow { context: Dials, $($header)* }
            events { Go, Back, Push(u8), Set { to: u8 } }
            $($sections)*
        }

        fn next_event() -> FlowEvent {
            match stage::next_event() {
                (0, _) => FlowEvent::Go,
                (1, _) => FlowEvent::Back,
                (2, amount) => FlowEvent::Push(amount),
                (_, to) => FlowEvent::Set { to },
            }
        }
    };
}

macro_rules! method {
    ([$($async:tt)?] $action:ident($($argument:ident)?)) => {
        $($async)? fn $action(&mut self, $($argument: u8)?) -> Result<(), &'static str> {
            stage::act(stringify!($action), None $(.or(Some($argument)))?, self)
        }
    };
}

macro_rules! in_process {
    ([$($action:ident $arguments:tt),*] $async:tt [$($wait:tt)*]) => {
        impl FlowActions for Dials {
            $(method!($async $action $arguments);)*
        }

        pub async fn walk(seed: u64) -> Vec<Turn> {
            stage::begin(seed);
            let mut flow = match Flow::start(Dials::default()) $($wait)* {
                Ok(flow) => flow,
                Err(error) => return vec![crate::walk::turn(Err(error))],
            };
            let mut turns = vec![crate::walk::turn(Ok(flow.state()))];
            for _ in 0..stage::TURNS {
                let turn = crate::walk::turn(flow.fire(next_event()) $($wait)*);
                while flow.resume() $($wait)* .is_err() {}
                turns.push(Turn { rest: Some((flow.state().to_string(), *flow.ctx(), stage::take_calls())), ..turn });
            }
            turns
        }
    };
}

macro_rules! on_an_engine {
    ([$($action:ident($($argument:ident)?)),*]) => {
        use machine_runtime::{ActionError, ActionResult, Step};

        // Any other failure would leave the action in doubt, which only a durable machine knows of.
        impl FlowActions for () {
            $(async fn $action(&self, step: &mut Step<Flow>, $($argument: u8)?) -> ActionResult {
                let argument = None $(.or(Some($argument)))?;
                stage::act(stringify!($action), argument, &mut step.ctx).map_err(ActionError::permanent)
            })*
        }

        pub async fn walk(seed: u64) -> Vec<Turn> {
            crate::walk::on_an_engine(seed, |store| Flow::engine(store, ()), next_event).await
        }
    };
}

pub fn turn<S: Copy + Display>(result: Result<S, FireError<S, &'static str>>) -> Turn {
    let verdict = match result {
        Ok(_) => Verdict::Taken,
        Err(FireError::Rejected { rejection, .. }) => match rejection.reason() {
            Reason::GuardRejected(guard) => Verdict::Guard(guard.into()),
            Reason::Finished => Verdict::Finished,
            _ => Verdict::NoRow,
        },
        Err(FireError::ActionFailed { action, .. }) => Verdict::Action(action.into()),
        Err(FireError::UndoFailed { .. }) => Verdict::Undo,
        Err(error) => panic!("{error}"),
    };
    let state = result.unwrap_or_else(|error| error.state()).to_string();
    Turn { verdict, state, calls: stage::take_calls(), rest: None }
}

pub async fn on_an_engine<M: Machine<Context = Dials>>(
    seed: u64,
    builder: fn(MemoryStore) -> Builder<M>,
    next_event: fn() -> M::Event,
) -> Vec<Turn> {
    stage::begin(seed);
    let engine = builder(MemoryStore::new()).start().await.unwrap();
    let mut turns = vec![durable_turn(&engine, engine.create("flow", Dials::default()).await).await];
    if turns[0].verdict != Verdict::Taken {
        return turns;
    }
    for _ in 0..TURNS {
        let turn = durable_turn(&engine, engine.fire("flow", next_event()).await).await;
        let mut instance = engine.get("flow").await.unwrap();
        // A move to where it is does what `resume` does.
        while instance.status.is_parked() {
            engine.move_to("flow", instance.state).await.unwrap();
            instance = engine.get("flow").await.unwrap();
        }
        turns.push(Turn { rest: Some((instance.state.to_string(), instance.ctx, stage::take_calls())), ..turn });
    }
    turns
}

async fn durable_turn<M: Machine>(engine: &Engine<M>, result: Result<Outcome<M::State>, Error<M::State>>) -> Turn {
    let instance = engine.get("flow").await.unwrap();
    assert_eq!(result.as_ref().map_or_else(Error::state, |outcome| Some(&outcome.state)), Some(&instance.state));
    let verdict = match result {
        _ if instance.status.is_parked() => Verdict::Parked,
        Ok(_) => Verdict::Taken,
        Err(Error::InvalidTransition { .. }) => Verdict::NoRow,
        Err(Error::Finished { .. }) => Verdict::Finished,
        Err(Error::GuardRejected { guard, .. }) => Verdict::Guard(guard),
        Err(Error::ActionFailed { action, .. }) => Verdict::Action(action),
        Err(error) => panic!("{error}"),
    };
    Turn { verdict, state: instance.state.to_string(), calls: stage::take_calls(), rest: None }
}
