//! Two graphs that are well known as pictures.

use machine_runtime::state_machine;

/// What a connection knows.
pub struct Connection {
    opened_passively: bool,
}

state_machine! {
    /// A TCP connection, as in figure 5 of RFC 9293.
    pub machine Tcp { context: Connection, initial: Closed, terminal: [] }

    transitions {
        Closed + PassiveOpen => Listen,
        Closed + ActiveOpen => SynSent,
        Listen + Close => Closed,
        Listen + RcvSyn => SynReceived,
        Listen + Send => SynSent,
        SynSent + Close => Closed,
        SynSent + RcvSyn => SynReceived,
        SynSent + RcvSynAck => Established,
        SynReceived + RcvRst => Listen { guard: ctx.opened_passively }
        SynReceived + RcvAckOfSyn => Established,
        SynReceived + Close => FinWait1,
        Established + Close => FinWait1,
        Established + RcvFin => CloseWait,
        FinWait1 + RcvAckOfFin => FinWait2,
        FinWait1 + RcvFin => Closing,
        FinWait1 + RcvFinAndAckOfFin => TimeWait,
        FinWait2 + RcvFin => TimeWait,
        Closing + RcvAckOfFin => TimeWait,
        CloseWait + Close => LastAck,
        LastAck + RcvAckOfFin => Closed,
        TimeWait + Timeout2msl => Closed,
    }
}

state_machine! {
    /// An HTTP/2 stream, as in figure 2 of RFC 9113.
    pub machine Http2Stream { initial: Idle, terminal: [Closed] }

    transitions {
        Idle + SendPushPromise => ReservedLocal,
        Idle + RecvPushPromise => ReservedRemote,
        Idle + SendHeaders => Open,
        Idle + RecvHeaders => Open,
        ReservedLocal + SendHeaders => HalfClosedRemote,
        ReservedRemote + RecvHeaders => HalfClosedLocal,
        Open + RecvEndStream => HalfClosedRemote,
        Open + SendEndStream => HalfClosedLocal,
        HalfClosedRemote + SendEndStream => Closed,
        HalfClosedLocal + RecvEndStream => Closed,
        _ except Idle + SendRst => Closed,
        _ except Idle + RecvRst => Closed,
    }
}
