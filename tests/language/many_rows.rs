//! A table long enough that `fire` and `next` are split into several functions.

use machine_runtime::state_machine;

macro_rules! ring {
    ($name:ident $($kind:ident)?) => {
        ring! { @ $name [$($kind)?] A B, B C, C D, D E, E F, F G, G H, H I, I J, J K, K L, L M, M N, N O, O P, P Q, Q R,
            R S, S T, T U, U V, V W, W X, X Y, Y Z, Z A }
    };
    (@ $name:ident [$($kind:ident)?] $($source:ident $target:ident),*) => {
        state_machine! {
            $($kind)? machine $name { context: u32, initial: A, terminal: [End] }
            events { Turn, Leave, Pick(u32) }
            transitions {
                $($source + Turn => $target { action: count })*
                $($source)|* + Leave => Leaving,
                $($source)|* + Pick(n) => A { guard: *n == 0 }
                $($source)|* + Pick(n) => B { guard: *n == 1 }
                $($source)|* + Pick(n) => C { guard: *n == 2 }
                $($source)|* + Pick(n) => D { guard: *n == 3 }
                $($source)|* + Pick(n) => E { guard: *n == 4 }
                $($source)|* + Pick(n) => F { guard: *n == 5 }
                $($source)|* + Pick(n) => G { guard: *n == 6 }
                $($source)|* + Pick(n) => H { guard: *n == 7 }
                $($source)|* + Pick(n) => I { guard: *n == 8 }
                Leaving => End { action: count }
            }
        }
    };
}

ring!(Ring);
ring!(Slow async);

impl RingActions for u32 {
    fn count(&mut self) {
        *self += 1;
    }
}

impl SlowActions for u32 {
    async fn count(&mut self) {
        *self += 1;
    }
}

#[test]
fn every_state_takes_its_own_rows() {
    let mut ring = Ring::new(0);
    for letter in ('B'..='Z').chain(['A']) {
        let state = ring.fire(RingEvent::Turn).unwrap();
        assert_eq!(state.to_string(), letter.to_string());
        assert_eq!(Ring::next(state, &RingEvent::Pick(8), &0), Ok(RingState::I));
        assert_eq!(Ring::next(state, &RingEvent::Leave, &0), Ok(RingState::Leaving));
        assert_eq!(Ring::restore(state, 0).fire(RingEvent::Pick(3)).unwrap(), RingState::D);
        assert_eq!(Ring::restore(state, 0).fire(RingEvent::Leave).unwrap(), RingState::End);
        assert!(ring.fire(RingEvent::Pick(9)).unwrap_err().to_string().contains("*n == "));
    }
    assert_eq!(*ring.ctx(), 26);
    assert!(Ring::restore(RingState::End, 0).fire(RingEvent::Turn).is_err());
    assert!(Ring::next(RingState::End, &RingEvent::Turn, &0).is_err());
}

#[tokio::test]
async fn an_async_machine_does_too() {
    let mut ring = Slow::new(0);
    for _ in 0..25 {
        ring.fire(SlowEvent::Turn).await.unwrap();
    }
    assert_eq!(ring.state(), SlowState::Z);
    assert_eq!(ring.fire(SlowEvent::Leave).await.unwrap(), SlowState::End);
    assert_eq!(*ring.ctx(), 26);
}
