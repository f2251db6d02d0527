//! Three published graphs as tables, each checked in every state and for every event against the facts in `graphs/`,
//! whose files name their sources.

use std::collections::BTreeSet;

use machine_runtime::{Reason, Rejection, state_machine};

state_machine! {
    /// The context says whether the connection was opened passively.
    machine Tcp { context: bool, initial: CLOSED, terminal: [] }

    #[derive(Clone, Copy)]
    events {
        passive_open, active_open, close, send, rcv_syn, rcv_syn_ack, rcv_rst, rcv_ack_of_syn, rcv_fin, rcv_ack_of_fin,
        rcv_fin_and_ack_of_fin, timeout_2msl,
    }

    transitions {
        CLOSED + passive_open => LISTEN,
        CLOSED + active_open => SYN_SENT,
        LISTEN | SYN_SENT + close => CLOSED,
        LISTEN | SYN_SENT + rcv_syn => SYN_RECEIVED,
        LISTEN + send => SYN_SENT,
        SYN_SENT + rcv_syn_ack => ESTABLISHED,
        SYN_RECEIVED + rcv_rst => LISTEN { guard: *ctx }
        SYN_RECEIVED + rcv_ack_of_syn => ESTABLISHED,
        SYN_RECEIVED | ESTABLISHED + close => FIN_WAIT_1,
        ESTABLISHED + rcv_fin => CLOSE_WAIT,
        FIN_WAIT_1 + rcv_ack_of_fin => FIN_WAIT_2,
        FIN_WAIT_1 + rcv_fin => CLOSING,
        FIN_WAIT_1 + rcv_fin_and_ack_of_fin => TIME_WAIT,
        FIN_WAIT_2 + rcv_fin => TIME_WAIT,
        CLOSING + rcv_ack_of_fin => TIME_WAIT,
        CLOSE_WAIT + close => LAST_ACK,
        LAST_ACK + rcv_ack_of_fin => CLOSED,
        TIME_WAIT + timeout_2msl => CLOSED,
    }
}

state_machine! {
    machine Stream { initial: idle, terminal: [closed] }

    #[derive(Clone, Copy)]
    events {
        send_push_promise, recv_push_promise, send_headers, recv_headers, send_end_stream, recv_end_stream, send_rst,
        recv_rst,
    }

    transitions {
        idle + send_push_promise => reserved_local,
        idle + recv_push_promise => reserved_remote,
        idle + send_headers => open,
        idle + recv_headers => open,
        reserved_local + send_headers => half_closed_remote,
        reserved_remote + recv_headers => half_closed_local,
        open + recv_end_stream => half_closed_remote,
        open + send_end_stream => half_closed_local,
        half_closed_remote + send_end_stream => closed,
        half_closed_local + recv_end_stream => closed,
        _ except idle + send_rst => closed,
        _ except idle + recv_rst => closed,
    }
}

state_machine! {
    machine Payment { initial: checkout, terminal: [failed, void, invalid] }

    #[derive(Clone, Copy)]
    events { started_processing, failure, pend, complete, void, invalidate }

    transitions {
        checkout | pending | completed | processing + started_processing => processing,
        pending | processing + failure => failed,
        checkout | processing + pend => pending,
        processing | pending | checkout + complete => completed,
        _ + void => void,
        checkout + invalidate => invalid,
    }
}

/// Asserts that `fire`, `next` and `GRAPH` each have exactly the rows of the file.
macro_rules! assert_facts {
    ($machine:ident, $states:ident, $ctx:expr, $file:literal, $events:ident: $($event:ident)*) => {
        let facts: BTreeSet<_> = include_str!($file).lines().filter(|line| !line.starts_with('#')).map(String::from).collect();
        let events = [$($events::$event),*];
        assert_eq!(events.len(), $machine::GRAPH.events.len());
        let mut fired = BTreeSet::new();
        for (state, event) in $states::ALL.into_iter().flat_map(|state| events.map(|event| (state, event))) {
            let mut machine = $machine::restore(state, $ctx);
            let result = machine.fire(event).map_err(|error| error.rejection().unwrap());
            assert_eq!((result, machine.state()), ($machine::next(state, &event, &$ctx), result.unwrap_or(state)));
            fired.extend(result.map(|target| format!("{state}\t{}\t{target}", event.name())));
        }
        assert_eq!(fired, facts);
        let graph = $machine::GRAPH;
        let rows = graph.rows.iter().map(|row| [row.source, graph.trigger_text(row.trigger), row.target.unwrap()].join("\t"));
        assert_eq!(rows.collect::<BTreeSet<_>>(), facts);
    };
}

#[test]
fn tcp() {
    assert_facts!(Tcp, TcpState, true, "graphs/tcp.tsv", TcpEvent: passive_open active_open close send rcv_syn
        rcv_syn_ack rcv_rst rcv_ack_of_syn rcv_fin rcv_ack_of_fin rcv_fin_and_ack_of_fin timeout_2msl);
    let refused = Tcp::next(TcpState::SYN_RECEIVED, &TcpEvent::rcv_rst, &false).unwrap_err();
    assert_eq!(refused.reason(), Reason::GuardRejected("*ctx"));
}

#[test]
fn http2_stream() {
    assert_facts!(Stream, StreamState, (), "graphs/http2_stream.tsv", StreamEvent: send_push_promise recv_push_promise
        send_headers recv_headers send_end_stream recv_end_stream send_rst recv_rst);
}

#[test]
fn solidus_payment() {
    assert_facts!(Payment, PaymentState, (), "graphs/solidus_payment.tsv", PaymentEvent: started_processing failure pend
        complete void invalidate);
}

#[test]
fn a_machine_without_a_context_is_one_byte_and_a_rejection_at_most_sixteen() {
    assert_eq!(size_of::<Stream>(), 1);
    assert!(size_of::<Rejection>() <= 16);
}
