//! Keeps passwords out of messages, wherever on the command line they were typed.

use std::env;
use std::ops::Range;

use crate::database::VARIABLE;

/// `message`, with the password of each address that this program was given blotted out.
pub fn hide(message: &str) -> String {
    let given = env::args_os().skip(1).chain(env::var_os(VARIABLE)).map(|text| text.to_string_lossy().into_owned());
    // An id such as `user:kim@example.com` is no address.
    given
        .filter(|text| text.contains(":/") || text.contains('='))
        .fold(message.into(), |message, address| hide_of(&address, &message))
}

/// `message`, with the passwords of `address` blotted out.
pub fn hide_of(address: &str, message: &str) -> String {
    let mut message = message.to_owned();
    // A parameter comes first, since it may hold an `@`.
    for secret in parameter(address).into_iter().chain(credentials(address)) {
        // With the signs around it, a short password does not match ordinary words.
        let (before, after) = (&address[secret.start - 1..secret.start], address.get(secret.end..=secret.end));
        let (secret, after) = (&address[secret], after.unwrap_or(""));
        let quoted = format!("{secret:?}");
        for spelling in [secret, &quoted[1..quoted.len() - 1]] {
            message = message.replace(&format!("{before}{spelling}{after}"), &format!("{before}***{after}"));
        }
    }
    message
}

/// In `scheme://user:PASSWORD@host`.
fn credentials(address: &str) -> Option<Range<usize>> {
    let end = address.rfind('@')?;
    let user = address[..end].find("://").map_or(0, |scheme| scheme + "://".len());
    Some(user + address[user..end].find(':')? + 1..end)
}

/// In `password=PASSWORD`, with all that follows it.
fn parameter(address: &str) -> Option<Range<usize>> {
    let lower = address.to_ascii_lowercase();
    let start = ["password=", "pwd="].into_iter().filter_map(|key| Some(lower.find(key)? + key.len())).min()?;
    (start < address.len()).then_some(start..address.len())
}
