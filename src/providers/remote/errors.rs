//! Turns what a vendor's server did wrong into a message and a cause, which decides whether it is retried.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::Error;
use crate::net::{self, Cause, RequestFailure};

const MAX_QUOTED_CHARACTERS: usize = 600;

/// How vendors say that the money, and not the minute's allowance, has run out: in an error's type or code, or
/// at the start of its message. The rest of a message may quote the prompt.
const EMPTY_QUOTA_KINDS: [&str; 4] = ["insufficient_quota", "billing_error", "billing_hard_limit", "spend_limit"];
const EMPTY_QUOTA_MESSAGES: [&str; 3] =
    ["your credit balance is too low", "you have reached your specified", "you exceeded your current quota"];

pub fn from_json_error(error: &serde_json::Error) -> RequestFailure {
    let cause = if error.is_eof() { Cause::Transient } else { Cause::Malformed };
    RequestFailure::new(cause, Error::item(format!("the reply is not valid JSON: {error}")))
}

pub fn idle_timeout(idle: Duration) -> RequestFailure {
    let error = Error::item(format!("timed out: the server sent nothing for {} s", idle.as_secs_f64()));
    RequestFailure::new(Cause::Overloaded, error)
}

pub fn from_transport(error: reqwest::Error) -> RequestFailure {
    let cause = if error.is_connect() { Cause::Unreachable } else { Cause::Transient };
    RequestFailure::new(cause, net::transport_error(error))
}

/// The message without the server's own words, which may quote the request.
pub fn summary(error: &Error) -> &str {
    let start = error.message.split(": ").next().unwrap_or_default();
    if start.starts_with("the server answered") { start } else { &error.message }
}

/// An error that came with the status 200.
pub fn in_successful_reply(body: &Value) -> Option<RequestFailure> {
    let error = body.get("error").filter(|error| !error.is_null())?;
    let stated = error["code"].as_u64().filter(|code| (400..600).contains(code));
    let status = stated.unwrap_or(match error["type"].as_str().unwrap_or_default() {
        "invalid_request_error" | "request_too_large" => 400,
        "authentication_error" => 401,
        "permission_error" => 403,
        "not_found_error" => 404,
        "rate_limit_error" => 429,
        "overloaded_error" => 529,
        _ => 500,
    });
    Some(from_status(status as u16, &HeaderMap::new(), &body.to_string()))
}

pub fn from_status(status: u16, headers: &HeaderMap, body: &str) -> RequestFailure {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let pointers = ["/error/message", "/error", "/message", "/detail"];
    let message = pointers.iter().find_map(|pointer| parsed.pointer(pointer)?.as_str()).unwrap_or(body).trim();
    let answered =
        format!("the server answered {status}: {}", message.chars().take(MAX_QUOTED_CHARACTERS).collect::<String>());
    let (retry_after, lowercase, error) = (parse_retry_after(headers), message.to_lowercase(), &parsed["error"]);
    let kind = format!("{} {} {}", error["type"], error["code"], error["details"]);
    let is_quota_empty = status == 402
        || EMPTY_QUOTA_KINDS.iter().any(|sign| kind.contains(sign))
        || retry_after.is_none() && EMPTY_QUOTA_MESSAGES.iter().any(|start| lowercase.starts_with(start));
    let is_about_prompt = ["moderation", "flagged", "content policy"].iter().any(|sign| lowercase.contains(sign));
    let (error, cause) = match status {
        _ if is_quota_empty => {
            let advice = "the account's quota or credit is used up; add to it, and run again to resume";
            return RequestFailure::permanent(Error::fatal(format!("{advice} ({answered})")));
        }
        401 => (Error::fatal(format!("the key was refused ({answered})")), Cause::Unauthorized),
        403 if !is_about_prompt => (Error::fatal(format!("the key may not do this ({answered})")), Cause::Permanent),
        300..=399 | 404 | 405 | 501 => {
            (Error::setup(format!("{answered}; check the model's name and the base URL")), Cause::Permanent)
        }
        429 | 503 | 529 => (Error::item(answered), Cause::Overloaded),
        408 | 409 | 500.. => (Error::item(answered), Cause::Transient),
        _ => (Error::item(answered), Cause::Permanent),
    };
    let cause = match headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") if cause == Cause::Permanent => Cause::Transient,
        Some(b"false") if cause != Cause::Unauthorized => Cause::Permanent,
        _ => cause,
    };
    RequestFailure { error, cause, retry_after }
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let in_units = |name, seconds: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * seconds).ok();
    let until_date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    in_units("retry-after-ms", 1e-3).or_else(|| in_units("retry-after", 1.0)).or_else(until_date)
}
