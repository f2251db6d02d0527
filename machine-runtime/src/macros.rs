/// Declares a state machine as a table, proves it sound and generates its types.
///
/// ```
/// use machine_runtime::state_machine;
///
/// state_machine! {
///     /// A door that opens for the right code.
///     machine Door { context: u32, initial: Locked, terminal: [Removed] }
///
///     events { Enter(u32), Close, Remove }
///
///     transitions {
///         Locked + Enter(code) => Open { guard: code == ctx }
///         Open + Close => Locked,
///         _ + Remove => Removed,
///     }
/// }
///
/// let mut door = Door::new(4711);
/// assert!(door.fire(DoorEvent::Enter(1234)).is_err());
/// assert_eq!(door.fire(DoorEvent::Enter(4711)), Ok(DoorState::Open));
/// ```
///
/// # The table
///
/// One header, then sections in any order. Only `transitions` is required, and the order of rows never matters.
///
/// ```text
/// ATTRS VIS [durable | async] machine NAME {
///     context: TYPE, initial: STATE, terminal: [STATE, ..], error: TYPE, name: "..", versions: 1..=2,
///     strict: true, step_limit: 1000, io: TYPE, observer: method, saved: [TRAIT, ..], send: true, reply: TYPE
/// }
/// events      { Name, Name(TYPE, ..), Name { field: TYPE, .. } }
/// states      { Name(data: TYPE, ..),
///               Name { label: "..", external: true, timeout: 2d, entry: ACTIONS, exit: ACTIONS,
///                      defer: [EVENT, ..], initial: CHILD, states { .. } },
///               Name { regions { Name { initial: CHILD, terminal: [..], writes: [field, ..], states { .. } } } } }
/// actions     { name(param: TYPE, ..) { undo: name, timeout: 5s, retries: 3, backoff: exponential(100ms, 1h),
///                                       transactional: true, concurrency: 4, rate: 10/1s, spawns: MACHINE },
///               name(param: TYPE, ..) => EXPRESSION }
/// transitions { FROM [+ TRIGGER] => TO [{ OPTIONS }] }
/// rules       { never_twice(action), needs(action, action), clean(State) }
/// indexes     { name: EXPRESSION, unique name: EXPRESSION }
/// children    { MACHINE { cancel: EVENT, detach: true } }
/// ```
///
/// | Part | Forms |
/// |---|---|
/// | FROM | `A`, `A \| B`, `_`, `_ except A \| B` |
/// | TRIGGER | `Event`, `Event(x, _)`, `Event { x, .. }`, `Event(1..=3)`, `A \| B`, `_`, `after(15min)`, `at(ctx.renews_at)`, `done`, `ended(Child, child)`, `parked(Child, child)`, `all_ended(Child)`, or none to fire on arrival |
/// | TO | `B`, `B(value, ..)`, `B.history`, `B.deep_history`, `_` to stay, or `super` to pass the event on |
/// | OPTIONS | `guard`, `priority`, `action`, `fail_state`, `error_state`, `timeout_state`, `auto_event`, `fail_auto_event`, `reenter`, `interrupts`, `id`, `versions` |
///
/// # What it generates
///
/// For `machine Door`: the enums `DoorState` and `DoorEvent`, the trait `DoorActions`, and `Door`, with `next`,
/// `permitted`, `MERMAID` and `GRAPH`. A plain or async `Door` is the running value, and has `fire`. A durable one has
/// `engine`, and needs the feature of that name. [The table language](crate::manual::language) is the full reference.
#[macro_export]
macro_rules! state_machine {
    ($($table:tt)*) => {
        $crate::__private::expand! { $crate { $($table)* } }
    };
}
