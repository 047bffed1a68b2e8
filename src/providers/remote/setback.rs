//! Why an attempt failed, and whether another can succeed.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::Error;
use crate::net;

const MOST_QUOTED_CHARACTERS: usize = 600;

/// How vendors say that the money, and not the minute's allowance, has run out: in an error's type or code, or
/// at the start of its message. The rest of a message may quote the prompt.
const EMPTY_QUOTA_KINDS: [&str; 4] = ["insufficient_quota", "billing_error", "billing_hard_limit", "spend_limit"];
const EMPTY_QUOTA_MESSAGES: [&str; 3] =
    ["your credit balance is too low", "you have reached your specified", "you exceeded your current quota"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The server has too much to do, so fewer requests should be sent.
    Load,
    Unreachable,
    Passing,
    /// A whole reply that cannot be read.
    Garbled,
    Unauthorized,
    Lasting,
}

impl Cause {
    pub fn may_pass(self) -> bool {
        !matches!(self, Self::Unauthorized | Self::Lasting)
    }
}

#[derive(Debug)]
pub struct Setback {
    pub error: Error,
    pub cause: Cause,
    /// How long the server asks to be left alone.
    pub wait: Option<Duration>,
}

impl Setback {
    pub fn passing(error: Error) -> Self {
        Self { error, cause: Cause::Passing, wait: None }
    }

    pub fn lasting(error: Error) -> Self {
        Self { error, cause: Cause::Lasting, wait: None }
    }

    pub fn garbled(error: Error) -> Self {
        Self { error, cause: Cause::Garbled, wait: None }
    }

    pub fn of_json(error: &serde_json::Error) -> Self {
        let worded = Error::item(format!("the reply is not valid JSON: {error}"));
        if error.is_eof() { Self::passing(worded) } else { Self::garbled(worded) }
    }

    pub fn silence(idle: Duration) -> Self {
        let error = Error::item(format!("timed out: the server sent nothing for {} s", idle.as_secs_f64()));
        Self { error, cause: Cause::Load, wait: None }
    }

    pub fn of_transport(error: reqwest::Error) -> Self {
        let cause = if error.is_connect() { Cause::Unreachable } else { Cause::Passing };
        Self { error: net::transport_error(error), cause, wait: None }
    }

    /// Without the server's own words, which may quote the request.
    pub fn gist(&self) -> &str {
        let message = &self.error.message;
        message
            .split_once(": ")
            .filter(|(start, _)| start.starts_with("the server answered"))
            .map_or(message, |parts| parts.0)
    }

    /// An error that came with the status 200.
    pub fn within_success(body: &Value) -> Option<Self> {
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
        Some(Self::of_status(status as u16, &HeaderMap::new(), &body.to_string()))
    }

    pub fn of_status(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| parsed.pointer(place)?.as_str()).unwrap_or(body).trim();
        let said = format!(
            "the server answered {status}: {}",
            message.chars().take(MOST_QUOTED_CHARACTERS).collect::<String>()
        );
        let (wait, lowercase, error) = (asked_wait(headers), message.to_lowercase(), &parsed["error"]);
        let kind = format!("{} {} {}", error["type"], error["code"], error["details"]);
        let is_quota_empty = status == 402
            || EMPTY_QUOTA_KINDS.iter().any(|sign| kind.contains(sign))
            || wait.is_none() && EMPTY_QUOTA_MESSAGES.iter().any(|start| lowercase.starts_with(start));
        let is_about_prompt = ["moderation", "flagged", "content policy"].iter().any(|sign| lowercase.contains(sign));
        let (error, cause) = match status {
            _ if is_quota_empty => {
                let advice = "the account's quota or credit is used up; add to it, and run again to go on from here";
                return Self::lasting(Error::fatal(format!("{advice} ({said})")));
            }
            401 => (Error::fatal(format!("the key was refused ({said})")), Cause::Unauthorized),
            403 if !is_about_prompt => (Error::fatal(format!("the key may not do this ({said})")), Cause::Lasting),
            300..=399 | 404 | 405 | 501 => {
                (Error::setup(format!("{said}; check the model's name and the base URL")), Cause::Lasting)
            }
            429 | 503 | 529 => (Error::item(said), Cause::Load),
            408 | 409 | 500.. => (Error::item(said), Cause::Passing),
            _ => (Error::item(said), Cause::Lasting),
        };
        let cause = match headers.get("x-should-retry").map(|value| value.as_bytes()) {
            Some(b"true") if cause == Cause::Lasting => Cause::Passing,
            Some(b"false") if cause != Cause::Unauthorized => Cause::Lasting,
            _ => cause,
        };
        Self { error, cause, wait }
    }
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let in_units = |name, seconds: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * seconds).ok();
    let until_date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    in_units("retry-after-ms", 1e-3).or_else(|| in_units("retry-after", 1.0)).or_else(until_date)
}
