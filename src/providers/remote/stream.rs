//! Reading a successful response, whole or as server-sent events.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use prost::bytes::Buf;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use sse_stream::SseByteStream;

use super::errors;
use crate::chat::Call;
use crate::error::Error;
use crate::net::{self, RequestFailure};

/// Events take about a hundred times the bytes of their text.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// Builds from a stream's events the reply that would have come without streaming.
pub trait StreamAssembler: Send {
    /// Returns whether that was the last event.
    fn add(&mut self, event: Value, call: &Call) -> bool;
    /// `None` if the model had not finished.
    fn finish(self: Box<Self>) -> Option<Value>;
}

pub fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}

/// Goes by the content type, since a server may ignore whether a stream was asked for.
pub async fn read(
    response: Response,
    assembler: Box<dyn StreamAssembler>,
    idle: Duration,
    call: &Call,
) -> Result<Value, RequestFailure> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type.starts_with("text/event-stream") {
        return read_events(response, assembler, idle, call).await;
    }
    let is_page = content_type.starts_with("text/html");
    match serde_json::from_slice::<Value>(&read_body(response, idle).await?) {
        Ok(reply) => errors::in_successful_reply(&reply).map_or(Ok(reply), Err),
        Err(_) if is_page => {
            Err(RequestFailure::permanent(Error::setup("the server sent a web page; check the base URL")))
        }
        Err(error) => Err(errors::from_json_error(&error)),
    }
}

pub async fn read_body(response: Response, idle: Duration) -> Result<Vec<u8>, RequestFailure> {
    tokio::time::timeout(idle, net::read_body(response)).await.map_err(|_| errors::idle_timeout(idle))?
}

async fn read_events(
    response: Response,
    mut assembler: Box<dyn StreamAssembler>,
    idle: Duration,
    call: &Call,
) -> Result<Value, RequestFailure> {
    // Timed by the bytes, because a server may keep a stream alive with comments.
    let was_silent = &AtomicBool::new(false);
    let (total, since_event) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    let excess = move || match (total.load(Relaxed), since_event.load(Relaxed)) {
        (all, _) if all > MAX_STREAM_BYTES => Some(("the stream", MAX_STREAM_BYTES)),
        (_, one) if one > net::MAX_REPLY_BYTES => Some(("an event of the stream", net::MAX_REPLY_BYTES)),
        _ => None,
    };
    let bytes = futures_util::stream::unfold(response, |mut response| async move {
        let chunk = tokio::time::timeout(idle, response.chunk()).await.inspect_err(|_| was_silent.store(true, Relaxed));
        let chunk = chunk.ok()?.ok()??;
        total.fetch_add(chunk.len(), Relaxed);
        since_event.fetch_add(chunk.len(), Relaxed);
        excess().is_none().then_some((chunk, response))
    });
    let note_event = || {
        if excess().is_none() {
            since_event.store(0, Relaxed);
        }
    };
    assemble(bytes, assembler.as_mut(), call, note_event).await?;
    // A reply that was finished has been billed, whatever became of the connection afterwards.
    assembler.finish().ok_or_else(|| match excess() {
        Some((what, limit)) => {
            RequestFailure::permanent(Error::item(format!("{what} is larger than the limit of {} MiB", limit >> 20)))
        }
        None if was_silent.load(Relaxed) => errors::idle_timeout(idle),
        None => RequestFailure::transient(Error::item("the stream stopped before the reply was complete")),
    })
}

/// Adds events until the last one, or until the bytes end.
pub async fn assemble(
    bytes: impl Stream<Item = impl Buf + Send> + Send,
    assembler: &mut dyn StreamAssembler,
    call: &Call,
    note_event: impl Fn(),
) -> Result<(), RequestFailure> {
    let mut events = SseByteStream::new(bytes.map(Ok::<_, Infallible>)).boxed();
    while let Some(Ok(event)) = events.next().await {
        note_event();
        let data = event.data.as_deref().unwrap_or_default().trim();
        if data == "[DONE]" {
            break;
        }
        if data.starts_with('{') {
            let event = serde_json::from_str(data).map_err(|error| errors::from_json_error(&error))?;
            errors::in_successful_reply(&event).map_or(Ok(()), Err)?;
            if assembler.add(event, call) {
                break;
            }
        }
    }
    Ok(())
}
