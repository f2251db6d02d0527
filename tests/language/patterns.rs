//! Patterns and alternatives in triggers.

use machine_runtime::{Permission, state_machine};

state_machine! {
    machine Editor { context: Vec<u8>, initial: Typing, terminal: [Closed] }

    events { Key(char), Ack { code: u8, retry: bool }, Paste(Option<u8>), Stop, Abort, Tick, Blink }

    actions { push(byte: u8) => ctx.push(byte) }

    transitions {
        Typing + Key('q') | Key('Q') | Stop | Abort => Closed { id: "close" }
        Typing + Key(letter @ 'a'..='p') => _ { action: push(*letter as u8) }
        Typing + Ack { code: 0, .. } => Paused,
        Typing + Ack { code: 1..=3, retry } => _ { guard: *retry, action: push(1) }
        Typing + Ack { code: 4.., retry: true } => _ { action: push(4) }
        Typing + Paste(Some(byte)) => _ { guard: *byte < 128, action: push(byte) }
        Typing + Paste(Some(high)) => Paused { guard: *high >= 128 }
        Typing + Paste(None) => _,
        Paused + Key(' ') => Typing,
        Paused + _ => _ { action: push(0) }
    }
}

use EditorEvent::{Abort, Ack, Blink, Key, Paste, Stop, Tick};
use EditorState::{Closed, Paused, Typing};

fn fired(state: EditorState, event: EditorEvent) -> (Option<EditorState>, Vec<u8>) {
    let mut editor = Editor::restore(state, Vec::new());
    (editor.fire(event).ok(), editor.into_ctx())
}

#[test]
fn each_alternative_takes_the_row() {
    assert_eq!([Key('q'), Key('Q'), Stop, Abort].map(|event| fired(Typing, event).0), [Some(Closed); 4]);
}

#[test]
fn a_pattern_chooses_the_row_and_binds_its_parts() {
    assert_eq!(fired(Typing, Key('b')), (Some(Typing), vec![b'b']));
    assert_eq!(fired(Typing, Ack { code: 0, retry: true }), (Some(Paused), vec![]));
    assert_eq!(fired(Typing, Ack { code: 3, retry: true }), (Some(Typing), vec![1]));
    assert_eq!(fired(Typing, Ack { code: 4, retry: true }), (Some(Typing), vec![4]));
    assert_eq!(fired(Typing, Ack { code: 4, retry: false }), (None, vec![]));
    assert_eq!(fired(Typing, Paste(Some(7))), (Some(Typing), vec![7]));
    assert_eq!(fired(Typing, Paste(Some(200))), (Some(Paused), vec![]));
    assert_eq!(fired(Typing, Paste(None)), (Some(Typing), vec![]));
}

#[test]
fn a_pattern_is_a_guard() {
    let rejection = Editor::next(Paused, &Key('x'), &Vec::new()).unwrap_err();
    assert_eq!(rejection.guard(), Some("matches!(event, Key(' '))"));
    assert_eq!(Editor::permitted(Paused, &Vec::new())[0].permission, Permission::DependsOnPayload);
}

#[test]
fn an_underscore_takes_the_events_that_have_no_group() {
    assert_eq!([Tick, Blink].map(|event| fired(Paused, event)), [(Some(Paused), vec![0]), (Some(Paused), vec![0])]);
    assert_eq!([fired(Paused, Key('x')).0, fired(Typing, Tick).0], [None; 2]);
}
