//! Where each assistant message lies in a conversation's tokens, under any chat template.
//!
//! Searching for a message's text would fail where it is repeated, trimmed or rewritten. So the conversation is rendered
//! again with a marker in the message's place, and the message is what differs.

use std::ops::Range;

use super::vocabulary::{TOKEN_BREAK, Token, Vocabulary};
use crate::chat::{Message, Request, Role};
use crate::error::{Error, Result};

/// Digits, since a template may change the case of a text or escape it.
const MARKER: &str = "7203958164";
const THINKING_TAGS: [&str; 2] = ["<think>", "</think>"];

/// In bytes of the rendered conversation.
struct Turn {
    text: Range<usize>,
    /// Where what the template writes to close the message ends.
    closed: usize,
}

/// The conversation's tokens, and those of each assistant message with its end token.
pub fn locate(request: &Request, vocabulary: &Vocabulary) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
    let mut text = vocabulary.render(request, &request.messages, false)?;
    let mut tokens = vocabulary.tokens(&text)?;
    let marker =
        (0..).map(|count| format!("{MARKER}{count}")).find(|marker| !text.contains(marker)).unwrap_or_default();
    let places = (0..request.messages.len()).filter(|place| request.messages[*place].role == Role::Assistant);
    let mut turns =
        places.map(|place| find(request, place, &text, &marker, vocabulary)).collect::<Result<Vec<Option<Turn>>>>()?;

    // SentencePiece would put a space after each token break.
    let breaks = if vocabulary.adds_space { Vec::new() } else { breaks(&text, &tokens, &turns, vocabulary) };
    if !breaks.is_empty() {
        breaks.iter().rev().for_each(|at| text.insert(*at, TOKEN_BREAK));
        let moved = |at: usize| at + TOKEN_BREAK.len_utf8() * breaks.partition_point(|position| *position < at);
        for turn in turns.iter_mut().flatten() {
            *turn = Turn { text: moved(turn.text.start)..moved(turn.text.end), closed: moved(turn.closed) };
        }
        tokens = vocabulary.tokens(&text)?;
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    for turn in turns {
        let earliest = spans.last().map_or(0, |last| last.end);
        let span = turn.map_or(0..0, |turn| turn.tokens(&tokens, vocabulary));
        if span.start == 0 && !span.is_empty() {
            return Err(Error::item("a reply cannot be scored with no token before it"));
        }
        let start = span.start.max(earliest).max(1);
        spans.push(start..span.end.max(start));
    }
    Ok((tokens.iter().map(|token| token.id).collect(), spans))
}

/// `None` if the template leaves the message out.
fn find(request: &Request, place: usize, whole: &str, marker: &str, vocabulary: &Vocabulary) -> Result<Option<Turn>> {
    let mut messages = request.messages.clone();
    messages[place] = Message::plain(Role::Assistant, marker);
    let render = |count: usize, asks_reply| vocabulary.render(request, &messages[..count], asks_reply);
    let marked = render(messages.len(), false)?;
    let Some((before, after)) = marked.split_once(marker) else { return Ok(None) };
    if after.contains(marker) {
        return Err(Error::item(format!(
            "its chat template writes message {} twice, so it has no one span",
            place + 1
        )));
    }
    let (start, end) = (shared_start(whole, before), whole.len() - shared_end(whole, after));
    if end < start {
        return Ok(None);
    }
    // A template may refuse a part of a conversation, which then tells nothing.
    let (asked, unasked) = (render(place, true).unwrap_or_default(), render(place, false).unwrap_or_default());
    let start = reply_start(before, &asked[shared_start(&asked, &unasked)..]).min(start);
    let ended = render(place + 1, false).unwrap_or_default();
    let closing = ended.split_once(marker).map_or("", |(_, closing)| closing);
    Ok(Some(Turn { text: start..end, closed: end + shared_start(&whole[end..], closing) }))
}

/// The model takes over after `opening`, which asks for a reply. A template may go on with an empty thought.
fn reply_start(before: &str, opening: &str) -> usize {
    let is_blank =
        |rest: &str| THINKING_TAGS.iter().fold(rest.to_owned(), |rest, tag| rest.replace(tag, "")).trim().is_empty();
    let end = before.rfind(opening).map(|at| at + opening.len());
    end.filter(|end| is_blank(&before[*end..])).unwrap_or(before.len())
}

/// Where a token would join a message to what is around it. A space before a word stays with the word.
fn breaks(text: &str, tokens: &[Token], turns: &[Option<Turn>], vocabulary: &Vocabulary) -> Vec<usize> {
    let cut_by = |at: usize| {
        let token = tokens.get(tokens.partition_point(|token| token.bytes.end <= at))?;
        (token.bytes.start < at && !vocabulary.is_control(token.id)).then_some(token.bytes.start)
    };
    let mut breaks = Vec::new();
    for Turn { text: span, .. } in turns.iter().flatten().filter(|turn| !turn.text.is_empty()) {
        let joins_before = cut_by(span.start).is_some_and(|from| &text.as_bytes()[from..span.start] != b" ");
        breaks.extend(joins_before.then_some(span.start).into_iter().chain(cut_by(span.end).map(|_| span.end)));
    }
    breaks.sort_unstable();
    breaks.dedup();
    breaks
}

impl Turn {
    fn tokens(&self, tokens: &[Token], vocabulary: &Vocabulary) -> Range<usize> {
        let first = tokens.partition_point(|token| token.bytes.end <= self.text.start);
        let after_text = match self.text.is_empty() {
            true => first,
            false => tokens.partition_point(|token| token.bytes.start < self.text.end).max(first),
        };
        let is_closing = |token: &&Token| token.bytes.start <= self.text.end || token.bytes.end <= self.closed;
        let closing = tokens[after_text..].iter().take_while(is_closing).count();
        let end = tokens[first..after_text + closing].iter().position(|token| vocabulary.is_end(token.id));
        first..end.map_or(after_text, |end| first + end + 1)
    }
}

/// In bytes.
fn shared_start(a: &str, b: &str) -> usize {
    a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
}

fn shared_end(a: &str, b: &str) -> usize {
    let shared = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
    a.len() - a.ceil_char_boundary(a.len() - shared)
}
