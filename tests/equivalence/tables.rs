//! The tables. An undo that a row names is always of an action in effect: otherwise only a durable machine skips it.

three_kinds! {
    saga,
    calls [open(), reserve(amount), release(amount), charge(amount), refund(amount), mail(), lock(), unlock()],
    header { initial: Cart, terminal: [Closed], }

    states { Cart { entry: open } }

    actions {
        reserve(amount: u8) { undo: release }
        charge(amount: u8) { undo: refund }
        lock { undo: unlock }
    }

    transitions {
        Cart + Push(amount) => Paid { guard: [*amount > 0, *amount != ctx.level], action: [reserve(amount), mail, charge(3), mail] }
        Cart + Set { to } => _ { action: [charge(to), reserve(to), charge(1)] }
        Cart + Go => Locked { action: lock, fail_state: Review }
        Locked + Back => Cart { action: unlock, error_state: Review }
        Locked + Go => Paid { action: unlock }
        Paid + Go => Packing { action: mail, auto_event: Back }
        Packing + Back => Review { guard: ctx.flag, action: [reserve(7), mail] }
        Paid + Back => Paid { action: charge(2) }
        Review => Closed { guard: ctx.level == 9 }
        Review => Cart { guard: else, action: [lock, mail] }
        Closed + Back => _,
    }
}

three_kinds! {
    nested,
    calls [
        enter_on(), leave_on(), enter_busy(), also_busy(), leave_busy(), clear_busy(), enter_read(), leave_read(),
        enter_write(), leave_write(), enter_fault(), work(amount), unwork(amount), enter_idle()
    ],
    header { initial: On, terminal: [], }

    states {
        On {
            initial: Idle,
            entry: enter_on,
            exit: leave_on,
            states {
                Idle { entry: enter_idle }
                Busy {
                    initial: Read,
                    entry: [enter_busy, also_busy],
                    exit: [leave_busy, clear_busy],
                    states {
                        Read { entry: enter_read, exit: leave_read }
                        Write { entry: enter_write, exit: leave_write }
                    }
                }
            }
        }
        Fault { entry: enter_fault }
    }

    actions { work(amount: u8) { undo: unwork } }

    transitions {
        Idle + Go => Busy { action: work(1), error_state: Fault }
        Idle + Push(amount) => Write { action: work(amount), error_state: Read }
        Read + Go => Write { guard: ctx.flag, action: work(2), fail_state: Idle }
        Write + Go => Write { action: [work(3), work(4)] }
        Write + Push(amount) => Off { guard: *amount > 2, action: work(amount), fail_state: Read, fail_auto_event: Go }
        Busy + Push(_) => Busy { action: work(5), error_state: Write }
        Busy + Back => Idle { error_state: Fault }
        On + Back => Off,
        On + Set { to } => _ { action: work(to) }
        Off + Go => Write { error_state: Idle }
        Off + Back => On,
        Fault => Off { guard: ctx.level < 5 }
        Fault => On { guard: else }
    }
}

three_kinds! {
    decisions,
    calls [boot(), spin(), note(amount), alarm()],
    header { initial: Boot, terminal: [Gone], }

    actions { note(amount: u8) }

    transitions {
        Boot => Sort { action: boot, error_state: Low }
        Sort => Sort { guard: ctx.level > 6, priority: 2, action: spin }
        Sort => High { guard: ctx.level > 4 && ctx.flag, priority: 1, action: note(1), fail_state: Alarm }
        Sort => Low { guard: else }
        Low + Push(amount) => High { guard: *amount >= ctx.level, priority: 3, action: note(amount) }
        Low + Push(amount) => Sort { guard: *amount % 2 == 0, priority: 1, action: spin }
        Low + Push(_) => _ { guard: ctx.flag, priority: 2, action: spin, auto_event: Go }
        Low + Go => High { guard: ctx.level < 5, fail_state: Alarm, fail_auto_event: Back }
        High + Set { to } => Gone { guard: *to == 9 && ctx.flag }
        High + Set { to } => Low { guard: *to < 4, action: note(to), auto_event: Go }
        Alarm + Back => Sort { action: [alarm, spin], error_state: High, fail_auto_event: Go }
        High | Alarm + Go => Sort { action: spin }
        _ except Boot | Sort + Back => Low { action: alarm }
    }
}
