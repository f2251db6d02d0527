//! Decodes the frames of a serial link, `0x7E LENGTH PAYLOAD CHECKSUM`, with no `std` and no allocator.
//!
//! The checksum is the wrapping sum of the payload's bytes.

#![cfg_attr(not(test), no_std)]

use machine_runtime::state_machine;

const START: u8 = 0x7E;

/// The frame being read.
#[derive(Default)]
pub struct Frame {
    bytes: [u8; 32],
    length: usize,
    expected: usize,
}

impl Frame {
    /// The bytes read so far.
    pub fn payload(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    fn checksum(&self) -> u8 {
        self.payload().iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
    }
}

state_machine! {
    /// Finds frames in a stream of bytes, and starts over after noise or silence.
    pub machine Decoder { context: Frame, initial: Hunting, terminal: [] }

    events {
        /// A byte arrived.
        Byte(u8),
        /// The line has been quiet for too long.
        Silence,
    }

    actions { begin(length: u8), store(byte: u8) }

    transitions {
        Hunting | Complete + Byte(byte) => Length { guard: *byte == START }
        Hunting | Complete + Byte(_) => Hunting { guard: else }
        Length + Byte(length) => Counting {
            guard: usize::from(*length) <= ctx.bytes.len(),
            action: begin(length),
            fail_state: Hunting,
        }
        Counting => Payload { guard: ctx.length < ctx.expected }
        Counting => Checksum { guard: else }
        Payload + Byte(byte) => Counting { action: store(byte) }
        Checksum + Byte(sum) => Complete { guard: *sum == ctx.checksum(), fail_state: Hunting }
        _ + Silence => Hunting,
    }
}

impl DecoderActions for Frame {
    fn begin(&mut self, length: u8) {
        (self.length, self.expected) = (0, length.into());
    }

    fn store(&mut self, byte: u8) {
        self.bytes[self.length] = byte;
        self.length += 1;
    }
}

/// Calls `deliver` with the payload of each sound frame that `bytes` complete.
pub fn feed(decoder: &mut Decoder, bytes: &[u8], mut deliver: impl FnMut(&[u8])) {
    for &byte in bytes {
        if decoder.fire(DecoderEvent::Byte(byte)) == Ok(DecoderState::Complete) {
            deliver(decoder.ctx().payload());
        }
    }
}

#[cfg(not(test))]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

#[test]
fn sound_frames_are_delivered_and_the_rest_is_skipped() {
    let (noise, too_long, corrupt) = ([1, 2], [START, 33], [START, 1, 5, 6]);
    let stream = [&noise[..], &[START, 2, 200, 100, 44], &too_long, &corrupt, &[START, 0, 0]].concat();
    let mut frames = Vec::new();
    feed(&mut Decoder::new(Frame::default()), &stream, |payload| frames.push(payload.to_vec()));
    assert_eq!(frames, [vec![200, 100], vec![]]);
}
