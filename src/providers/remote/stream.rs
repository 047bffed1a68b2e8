//! Reading a successful response, whole or as server-sent events.

use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::{StreamExt, future};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::setback::Setback;
use super::{anthropic, openai};
use crate::chat::{Call, Original};
use crate::error::Error;
use crate::net;

/// Events take about a hundred times the bytes of their text.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// Builds from a stream's events the reply that would have come without streaming.
pub trait Assembly: Send {
    /// Says whether that was the last event.
    fn add(&mut self, event: Value, call: &Call) -> bool;
    /// `None` if the model had not finished.
    fn finish(self: Box<Self>, saw_end: bool) -> Option<Value>;
}

pub fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}

pub fn check_whole(reply: &Value) -> bool {
    Original::of(reply).is_some()
}

/// By what the server sent, not by what it was asked for.
pub async fn read(response: Response, idle: Duration, call: &Call) -> Result<Value, Setback> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type.starts_with("text/event-stream") {
        return read_events(response, idle, call).await;
    }
    let is_page = content_type.starts_with("text/html");
    let body = read_body(response, idle).await?;
    match serde_json::from_slice::<Value>(&body) {
        Ok(reply) => Setback::within_success(&reply).map_or(Ok(reply), Err),
        Err(_) if is_page => Err(Setback::lasting(Error::setup("the server sent a web page; check the base URL"))),
        Err(error) => Err(Setback::passing(Error::item(format!("the reply is not valid JSON: {error}")))),
    }
}

pub async fn read_body(response: Response, idle: Duration) -> Result<Vec<u8>, Setback> {
    let body = tokio::time::timeout(idle, net::read_body(response)).await;
    body.map_err(|_| Setback::silence(idle))?.map_err(Setback::passing)
}

async fn read_events(response: Response, idle: Duration, call: &Call) -> Result<Value, Setback> {
    let mut total = 0;
    let bytes = response.bytes_stream().take_while(move |chunk| {
        total += chunk.as_ref().map_or(0, |chunk| chunk.len());
        future::ready(total <= MAX_STREAM_BYTES)
    });
    let (mut events, mut assembly) = (bytes.eventsource(), None::<Box<dyn Assembly>>);
    let stopped = || Setback::passing(Error::item("the stream stopped before the reply was complete"));
    let trouble = loop {
        let data = match tokio::time::timeout(idle, events.next()).await {
            Err(_) => break Some(Setback::silence(idle)),
            Ok(None | Some(Err(_))) => break Some(stopped()),
            Ok(Some(Ok(event))) => event.data,
        };
        let event = match serde_json::from_str::<Value>(&data) {
            Ok(event) if event.is_object() => event,
            _ if data.trim() == "[DONE]" => break None,
            _ if data.trim().is_empty() => continue,
            _ => return Err(Setback::passing(Error::item("an event of the stream is not a JSON object"))),
        };
        Setback::within_success(&event).map_or(Ok(()), Err)?;
        let start = || -> Box<dyn Assembly> {
            if event["type"].is_string() {
                Box::<anthropic::Events>::default()
            } else {
                Box::<openai::Chunks>::default()
            }
        };
        if assembly.get_or_insert_with(start).add(event, call) {
            break None;
        }
    };
    // A reply that was finished has been billed, whatever became of the connection afterwards.
    assembly.and_then(|assembly| assembly.finish(trouble.is_none())).ok_or_else(|| trouble.unwrap_or_else(stopped))
}
