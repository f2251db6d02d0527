//! A TFTP client that reads a file, with no `std`, no allocator, no socket and no clock.
//!
//! The caller owns the I/O. It fires an event for each datagram, calls `elapse` when `next_timeout` has passed, and
//! lends a [`Host`] through which the client sends datagrams and stores the file.

#![cfg_attr(not(test), no_std)]
#![forbid(missing_docs, dead_code, deprecated, unused_imports)]

use machine_runtime::state_machine;

const SERVER_PORT: u16 = 69;
/// A shorter block is the last.
const BLOCK: usize = 512;
const RETRIES: u8 = 3;

const READ: [u8; 2] = [0, 1];
const DATA: [u8; 2] = [0, 3];
const ACK: [u8; 2] = [0, 4];
const ERROR: [u8; 2] = [0, 5];
const UNKNOWN_TRANSFER: [u8; 2] = [0, 5];

/// What the client needs of the program around it.
pub trait Host {
    /// Sends `parts` as one datagram to this port of the server.
    fn send(&mut self, port: u16, parts: &[&[u8]]);
    /// Appends to the file.
    fn store(&mut self, bytes: &[u8]);
}

/// Why a transfer failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The server stopped answering.
    TimedOut,
    /// The server sent this error code.
    Refused(u16),
}

state_machine! {
    /// Reads one file.
    pub machine Client<'file, 'call> { io: dyn Host + 'call, initial: Idle, terminal: [Done, Failed], strict: true }

    events {
        /// Asks for the file of this name.
        Get(&'file str),
        Data { from: u16, block: u16, bytes: &'call [u8] },
        Error { from: u16, code: u16 },
    }

    states {
        Requesting(file: &'file str, tries: u8),
        /// The server has answered, from the port that it keeps for the whole transfer.
        Transfer(server: u16) {
            states {
                Receiving(last: u16, tries: u8),
                /// The file is whole, but the server sends its last block again if the acknowledgement is lost.
                Lingering(last: u16),
            }
        }
        Failed(why: Failure),
    }

    actions {
        request(file: &str) => io.send(SERVER_PORT, &[&READ, file.as_bytes(), b"\0octet\0"]),
        acknowledge(port: u16, block: u16) => io.send(port, &[&ACK, &block.to_be_bytes()]),
        turn_away(port: u16) => io.send(port, &[&ERROR, &UNKNOWN_TRANSFER, b"\0"]),
        store(bytes: &[u8]) => io.store(bytes),
    }

    transitions {
        Idle + Get(file) => Requesting(file, 0) { action: request(file) }

        Requesting + Data { from, block: 1, bytes } => Receiving(from, 1, 0) {
            guard: bytes.len() >= BLOCK,
            action: [store(bytes), acknowledge(from, 1)],
        }
        Requesting + Data { from, block: 1, bytes } => Lingering(from, 1) {
            guard: bytes.len() < BLOCK,
            action: [store(bytes), acknowledge(from, 1)],
        }
        Requesting + after(1s) => Requesting(file, tries + 1) { guard: *tries < RETRIES, action: request(file) }
        Requesting + Error { code, .. } => Failed(Failure::Refused(code)),

        Receiving + Data { from, block, bytes } => Receiving(block, 0) {
            guard: [from == server, *block == last.wrapping_add(1), bytes.len() >= BLOCK],
            action: [store(bytes), acknowledge(server, block)],
        }
        Receiving + Data { from, block, bytes } => Lingering(block) {
            guard: [from == server, *block == last.wrapping_add(1), bytes.len() < BLOCK],
            action: [store(bytes), acknowledge(server, block)],
        }
        Receiving + after(1s) => Receiving(last, tries + 1) { guard: *tries < RETRIES, action: acknowledge(server, last) }
        Receiving + Error { from, code } => Failed(Failure::Refused(code)) { guard: from == server }
        Requesting | Receiving + after(1s) => Failed(Failure::TimedOut) { guard: else }

        Lingering + Data { from, block, .. } => _ { guard: [from == server, block == last], action: acknowledge(server, last) }
        Lingering + after(3s) => Done,

        Receiving | Lingering + Data => super { guard: else }
        Transfer + Data { from, .. } => _ { guard: from != server, action: turn_away(from) }
    }
}

/// The event for a datagram that came from the port `from`, if it is one that a reader understands.
pub fn decode<'file>(from: u16, datagram: &[u8]) -> Option<ClientEvent<'file, '_>> {
    let (&opcode, rest) = datagram.split_first_chunk()?;
    let (&number, bytes) = rest.split_first_chunk()?;
    match opcode {
        DATA => Some(ClientEvent::Data { from, block: u16::from_be_bytes(number), bytes }),
        ERROR => Some(ClientEvent::Error { from, code: u16::from_be_bytes(number) }),
        _ => None,
    }
}

#[cfg(not(test))]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

#[cfg(test)]
mod tests;
