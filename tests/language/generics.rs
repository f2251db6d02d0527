//! Generic contexts and payloads that borrow.

use std::fmt::Write;

use machine_runtime::state_machine;

struct Batch<'a, T, const N: usize>(&'a mut Vec<T>);

state_machine! {
    machine Collector<'a, T: Clone + PartialOrd, const N: usize = 2> where T: Default {
        context: Batch<'a, T, N>,
        initial: Filling,
        terminal: [Full],
    }

    events { Add(T) }
    actions { push(item: T) }

    transitions {
        Filling + Add(item) => Checking { guard: *item > T::default(), action: push(item) }
        Checking => Full { guard: ctx.0.len() == N }
        Checking => Filling { guard: else }
    }
}

impl<T: Clone + PartialOrd + Default, const N: usize> CollectorActions<T> for Batch<'_, T, N> {
    fn push(&mut self, item: T) {
        self.0.push(item);
    }
}

#[test]
fn a_context_may_be_generic_and_borrow() {
    let mut items = Vec::new();
    let mut collector: Collector<'_, f64> = Collector::new(Batch(&mut items));
    let states = [1.5, -1.0, 2.5].map(|item| collector.fire(CollectorEvent::Add(item)).ok());
    assert_eq!(states, [Some(CollectorState::Filling), None, Some(CollectorState::Full)]);
    assert_eq!(items, [1.5, 2.5]);
}

state_machine! {
    machine Echo<'line, W> { context: W, initial: Open, terminal: [Closed], error: std::fmt::Error }

    events { Line(&'line str), Close }
    actions { write(text: &'line str) }

    transitions {
        Open + Line(text) => _ { guard: !text.is_empty(), action: write(text) }
        Open + Close => Closed,
    }
}

impl<W: Write> EchoActions for W {
    fn write(&mut self, text: &str) -> std::fmt::Result {
        self.write_str(text)
    }
}

#[test]
fn a_payload_need_not_outlive_the_machine() {
    let mut echo: Echo<'static, _> = Echo::new(String::new());
    for number in 1..=3 {
        let line = number.to_string();
        echo.fire(EchoEvent::Line(&line)).unwrap();
    }
    assert_eq!(echo.ctx(), "123");
}
