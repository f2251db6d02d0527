//! The stored names are those of fields and variants, and most have defaults, so a renamed one would silently drop what
//! was stored. Between them, the documents here have each name that the fixtures lack. Never change one.

use serde::Serialize;
use serde_json::Value;

use super::cell::{Indexes, Slots};
use super::change::ChangeBody;
use super::event::IncomingEvent;
use super::journal::PageBody;
use super::receipt::{ReceiptBody, TypedError};
use super::record::Body;
use super::{Document, decode, encode};

fn assert_nothing_is_lost<D: Document + Serialize>(stored: &str) {
    let written = encode(&decode::<D>("it", stored.as_bytes()).unwrap());
    assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), serde_json::from_str::<Value>(stored).unwrap());
}

#[test]
fn each_document_is_written_as_it_was_read() {
    assert_nothing_is_lost::<Body>(include_str!("record.json"));
    assert_nothing_is_lost::<PageBody>(include_str!("page.json"));
    assert_nothing_is_lost::<ReceiptBody>(include_str!("receipt.json"));
    assert_nothing_is_lost::<IncomingEvent>(include_str!("letter.json"));
    assert_nothing_is_lost::<ChangeBody>(include_str!("change.json"));
    assert_nothing_is_lost::<Indexes>(include_str!("indexes.json"));
    assert_nothing_is_lost::<Slots>(r#"{"format": 1, "holders": [{"engine": 7, "slots": 2, "until": 1000}]}"#);
}

#[test]
fn a_typed_error_is_stored_under_the_bare_name_of_its_type() {
    #[derive(Serialize)]
    struct Declined<T>(T);

    fn name(error: impl Serialize) -> Value {
        serde_json::to_value(TypedError::new(&error).unwrap()).unwrap()["type"].take()
    }
    assert_eq!(name(Declined(Some(1))), "Declined");
    assert_eq!([name("no"), name("no".to_owned())], ["String"; 2]);
    assert_eq!(name(43_u16), "u16");
}
