//! Tables among names and macros that generated code could trip over.

use machine_runtime::state_machine;

#[allow(dead_code)]
mod shadowed {
    type Result<T> = std::result::Result<T, Error>;
    struct Error;
    struct Option;
    struct String;
    struct Box;
    mod core {}
    mod serde {}

    use self::OddState::*;

    machine_runtime::state_machine! {
        pub machine Odd { context: u8, initial: None, terminal: [已支付], error: () }

        events { r#return(u8), Some }
        actions { r#move(event: u8) { undo: drop } }

        transitions {
            None + r#return(state) => Err { guard: *state > *ctx, action: [r#move(state), clone], fail_state: Ok }
            Err | Ok + Some => Some,
            Some => 已支付,
        }
    }

    machine_runtime::state_machine! {
        pub durable machine Stored { initial: None, terminal: [Err] }

        events { Ok(u8) }
        actions { clone(step: u8) }

        transitions { None + Ok(code) => Err { guard: *code > 0, action: clone(code) } }
    }

    impl OddActions for u8 {
        fn r#move(&mut self, event: u8) -> ::core::result::Result<(), ()> {
            *self = event;
            ::core::result::Result::Ok(())
        }

        fn drop(&mut self, _: u8) -> ::core::result::Result<(), ()> {
            ::core::result::Result::Ok(())
        }

        fn clone(&mut self) -> ::core::result::Result<(), ()> {
            ::core::result::Result::Ok(())
        }
    }

    pub const END: OddState = 已支付;
}

#[test]
fn any_identifier_is_a_name_whatever_is_in_scope() {
    use shadowed::{END, Odd, OddEvent, OddState, Stored, StoredEvent, StoredState};
    let mut odd = Odd::new(1);
    assert_eq!(odd.fire(OddEvent::r#return(2)), Ok(OddState::Err));
    assert_eq!((odd.fire(OddEvent::Some), *odd.ctx()), (Ok(END), 2));
    assert_eq!((END.name(), OddEvent::r#return(0).name()), ("已支付", "return"));
    assert_eq!(Stored::next(StoredState::None, &StoredEvent::Ok(1), &()), Ok(StoredState::Err));
}

macro_rules! gate {
    ($(#[$meta:meta])* $visibility:vis $name:ident, $context:ty, $guard:expr, $action:expr, $scale:expr) => {
        state_machine! {
            $(#[$meta])*
            $visibility machine $name { context: $context, initial: Shut, terminal: [Open] }

            actions { note(amount: u32) }

            transitions {
                Shut + Never => Open { guard: $guard && ctx.1 }
                Shut + Push => Open { guard: $guard, action: [$action, note($scale * 2)] }
            }
        }
    };
}

gate!(
    #[derive(Clone)]
    pub(crate) Gate,
    (u32, bool),
    ctx.0 == 1 || ctx.0 == 2,
    note(1),
    1 + 2
);

impl GateActions for (u32, bool) {
    fn note(&mut self, amount: u32) {
        self.0 += amount;
    }
}

#[test]
fn a_wrapping_macros_expressions_stay_whole_and_see_the_context() {
    let mut gate = Gate::new((1, false));
    let refused = gate.clone().fire(GateEvent::Never).unwrap_err().rejection().unwrap();
    assert_eq!(refused.guard(), Some("(ctx.0 == 1 || ctx.0 == 2) && ctx.1"));
    assert_eq!((gate.fire(GateEvent::Push), gate.ctx().0), (Ok(GateState::Open), 8));
}

#[test]
fn a_durable_machine_may_stand_in_a_function() {
    const LEAST: u8 = 3;
    state_machine! {
        durable machine Local { initial: A, terminal: [B] }
        #[derive(Debug, PartialEq)]
        events { Go(u8) }
        transitions { A + Go(n) => B { guard: *n >= LEAST } }
    }
    let event: LocalEvent = serde_json::from_str(r#"{"Go":3}"#).unwrap();
    assert_eq!((Local::next(LocalState::A, &event, &()), event), (Ok(LocalState::B), LocalEvent::Go(3)));
}

/// A pattern names a variant that is in scope, whichever macro wrote the pattern.
mod imported {
    #[allow(unused_imports)]
    use self::{LowerEvent::*, LowerState::*};

    machine_runtime::state_machine! {
        pub machine Lower { context: u8, initial: index, terminal: [completed], error: () }
        actions { first { undo: second } }
        transitions {
            index + step => target { guard: *ctx > 0, action: [first, first] }
            target => result { action: first, fail_state: miss }
            result | miss + failure => completed,
            result + error => completed,
            result + action => completed,
            result + text => completed,
        }
    }
}

#[test]
fn lowercase_names_may_be_imported() {
    use imported::{Lower, LowerEvent, LowerState};
    assert_eq!(Lower::next(LowerState::index, &LowerEvent::step, &1), Ok(LowerState::target));
}
