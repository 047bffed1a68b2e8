//! Tagging a text that is longer than the model reads, in windows that overlap.

use std::ops::Range;

use super::model::{Answer, Request};
use super::spans::{Span, Unit};
use crate::error::Result;

/// The most that a tokenizer puts around a pair.
const ADDED_TOKENS: usize = 8;
/// A text this short is not split, whatever it takes.
const MIN_BYTES: usize = 32;
/// How far a window reaches past the part that it answers for, at most.
const MARGIN_BYTES: usize = 200;

/// `context` is the first text of a pair. If it leaves a window less than half of the room, it is cut, and the
/// second result says so.
pub async fn tag_in_windows(
    context: Option<String>,
    text: &str,
    by: Unit,
    max_tokens: usize,
    call: impl AsyncFn(Request) -> Result<Answer>,
) -> Result<(Vec<Span>, bool)> {
    // No token is shorter than a byte, so a short text needs no counting.
    let count = async |text: &str, limit: usize| match text.len() + ADDED_TOKENS {
        most if most <= limit => Ok(most),
        _ => call(Request::CountTokens { first: text.into(), second: None, prompt: None })
            .await?
            .array()
            .map(|[count]| count as usize),
    };
    let taken = match &context {
        Some(context) => count(context, 0).await?.min(max_tokens / 2),
        None => 0,
    };
    let (mut parts, mut spans, mut truncated) = (Vec::new(), Vec::<Span>::new(), false);
    parts.push(0..text.len());
    while let Some(part) = parts.pop() {
        let window = around(text, &part);
        if part.len() > MIN_BYTES && taken + count(&text[window.clone()], max_tokens - taken).await? > max_tokens {
            let middle = word_start(text, part.start + part.len() / 2, part.len() / 4);
            parts.extend([middle..part.end, part.start..middle]);
            continue;
        }
        let own = text[window.clone()].to_owned();
        let (text, pair) = context.clone().map_or((own.clone(), None), |context| (context, Some(own)));
        let answer = call(Request::Tag { text, pair, by }).await?;
        truncated |= answer.truncated;
        for span in answer.json::<Vec<Span>>()? {
            let bytes = window.start + span.bytes.start..window.start + span.bytes.end;
            match spans.last_mut() {
                _ if bytes.end <= part.start || bytes.start >= part.end => {}
                // It began in an earlier window, which may not have seen its end.
                Some(last) if bytes.start < last.bytes.end => {
                    last.bytes.end = last.bytes.end.max(if last.label == span.label { bytes.end } else { 0 });
                }
                _ => spans.push(Span { bytes, ..span }),
            }
        }
    }
    Ok((spans, truncated))
}

fn around(text: &str, part: &Range<usize>) -> Range<usize> {
    let margin = MARGIN_BYTES.min(part.len() / 4);
    let end = if part.end + margin < text.len() { word_start(text, part.end + margin, margin) } else { text.len() };
    word_start(text, part.start.saturating_sub(margin), margin)..end.max(part.end)
}

/// The last space up to `at`, if there is one within `reach`. Some scripts have none.
fn word_start(text: &str, at: usize, reach: usize) -> usize {
    let (from, at) = (text.ceil_char_boundary(at.saturating_sub(reach)), text.floor_char_boundary(at));
    text.get(from..at).and_then(|near| near.rfind(char::is_whitespace)).map_or(at, |space| from + space)
}
