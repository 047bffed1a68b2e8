//! Keeps other sites' pages out. A browser lets them call a loopback port, and read the reply if their name resolves to it.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, HOST, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::routes::HttpError;

const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// What a `Host` header may name, besides loopback.
pub struct Hosts {
    pub names: Vec<String>,
    /// Any address: the server is open to other machines, and no other site can have an address for its name.
    pub any_address: bool,
}

impl Hosts {
    fn allow(&self, authority: &str) -> bool {
        let Some(authority) = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@')) else {
            return false;
        };
        let host = authority.host().trim_start_matches('[').trim_end_matches(']');
        host.parse::<IpAddr>().is_ok_and(|address| self.any_address || address.is_loopback())
            || self.names.iter().map(String::as_str).chain(["localhost"]).any(|name| name.eq_ignore_ascii_case(host))
    }
}

pub async fn check(State(hosts): State<Arc<Hosts>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let named = headers.get_all(HOST).iter().map(|host| host.to_str().unwrap_or_default());
    let named: Vec<&str> = named.chain(request.uri().authority().map(Authority::as_str)).collect();
    let is_from_another_site =
        headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site");
    let mut response = if named.is_empty() || !named.iter().all(|host| hosts.allow(host)) {
        HttpError(StatusCode::FORBIDDEN, "this Host is not allowed; add it with --allow-host NAME".into())
            .into_response()
    } else if is_from_another_site && request.uri().path().starts_with("/api/") {
        HttpError(StatusCode::FORBIDDEN, "requests from another site's pages are not allowed".into()).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
