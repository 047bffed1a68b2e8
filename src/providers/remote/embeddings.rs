//! Remote embeddings. Texts that wait together share a request, and each gets a reply of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Remote;
use super::endpoint::ApiRequest;
use super::openai::ChunkAssembler;
use crate::chat::{Call, Usage};
use crate::error::{Error, Kind, Result};
use crate::json::items;
use crate::net;

const BATCH_WINDOW: Duration = Duration::from_millis(10);
const MAX_TEXTS: usize = 128;
/// OpenAI takes 300,000 tokens in a request.
const MAX_BYTES: usize = 256 << 10;

struct PendingText {
    text: String,
    sender: oneshot::Sender<Result<Value>>,
}

#[derive(Default)]
pub struct PendingTexts(Mutex<Vec<PendingText>>);

/// `{embedding, usage}`
pub async fn embed(remote: &Arc<Remote>, text: &str, call: &Call) -> Result<Value> {
    call.mark_sent();
    let (sender, receiver) = oneshot::channel();
    {
        let mut pending = remote.pending.0.lock().expect("no holder panics");
        if pending.is_empty() {
            tokio::spawn(send_pending(remote.clone()));
        }
        pending.push(PendingText { text: text.into(), sender });
    }
    receiver.await.map_err(|_| Error::fatal("a model stopped without replying"))?
}

async fn send_pending(remote: Arc<Remote>) {
    tokio::time::sleep(BATCH_WINDOW).await;
    let pending = std::mem::take(&mut *remote.pending.0.lock().expect("no holder panics"));
    let batches = net::batches(pending, |pending| pending.text.len(), [MAX_TEXTS, MAX_BYTES]);
    join_all(batches.into_iter().map(|batch| answer_batch(&remote, batch))).await;
}

async fn answer_batch(remote: &Remote, batch: Vec<PendingText>) {
    let texts: Vec<&str> = batch.iter().map(|text| text.text.as_str()).collect();
    let replies = match request(remote, &texts).await {
        Ok(replies) => replies,
        // One text that is too long must not fail the others.
        Err(error) if error.kind == Kind::Item && texts.len() > 1 => {
            join_all(texts.chunks(1).map(async |one| request(remote, one).await?.remove(0))).await
        }
        Err(error) => vec![Err(error); texts.len()],
    };
    for (text, reply) in batch.into_iter().zip(replies) {
        let _ = text.sender.send(reply);
    }
}

/// The server counts tokens for the whole request, so each text is given a share by its length.
async fn request(remote: &Remote, texts: &[&str]) -> Result<Vec<Result<Value>>> {
    let body = json!({ "model": remote.spec.model, "input": texts, "encoding_format": "float" });
    let post =
        ApiRequest { path: "embeddings", body, assembler: || Box::<ChunkAssembler>::default(), check: |_| Ok(()) };
    let reply = remote.endpoint.send(&post, &Call::new(|| false, None, Arc::default())).await?;
    let (tokens, all_bytes) = (Usage::of(&reply).input_tokens, texts.iter().map(|text| text.len() as u64).sum::<u64>());
    let mut bytes = 0;
    let own_reply = |(index, text): (usize, &&str)| {
        // Protobuf's JSON leaves out a 0.
        let entry = items(&reply["data"]).find(|entry| entry["index"].as_u64().unwrap_or(0) == index as u64);
        let embedding = entry.and_then(|entry| entry["embedding"].as_array());
        let embedding = embedding.filter(|values| !values.is_empty() && values.iter().all(Value::is_number));
        let embedding = embedding.ok_or_else(|| Error::item("the reply lacks the embedding of a text"))?;
        let before = bytes;
        bytes += text.len() as u64;
        let share = tokens.map(|tokens| tokens * bytes / all_bytes - tokens * before / all_bytes);
        let usage = json!({ "prompt_tokens": share, "completion_tokens": 0 });
        Ok(json!({ "embedding": embedding, "model": reply["model"], "usage": usage }))
    };
    Ok(texts.iter().enumerate().map(own_reply).collect())
}
