//! Who may ask, and what a browser may do with the answer.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

/// The page may load its own files and call its own server, and may not turn any string into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    // The address holds the token. `no-referrer` would also blank the Origin of the page's own requests.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(super) struct Guard {
    /// The first part of every path. A cookie would be sent to every other port on this host too.
    pub token: String,
    pub writable: bool,
}

impl Guard {
    pub fn new(writable: bool) -> Result<Self, getrandom::Error> {
        Ok(Self { token: format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?), writable })
    }

    fn objection(&self, request: &Request) -> Option<&'static str> {
        let token = request.uri().path().split('/').nth(1).unwrap_or_default();
        let Some(host) = loopback_host(request.headers()) else {
            return Some("the console answers only as localhost or 127.0.0.1");
        };
        if request.headers().get(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            Some("the console answers only its own page")
        } else if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            Some("this address lacks the console's token; open the one that `machine console` printed")
        } else if !request.method().is_safe() && !self.writable {
            Some("the console is read-only; start it with `--allow-writes`")
        } else {
            None
        }
    }
}

/// Any port will do, so that a tunnel works. Another name is a site that has pointed itself at this address.
fn loopback_host(headers: &HeaderMap) -> Option<Authority> {
    let host: Authority = headers.get(header::HOST)?.to_str().ok()?.parse().ok()?;
    ["localhost", "127.0.0.1", "[::1]"].contains(&host.host()).then_some(host)
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.objection(&request) {
        Some(objection) => (StatusCode::FORBIDDEN, objection).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
