//! What a model wrote, split into reasoning, text and tool calls.

use serde_json::{Value, json};

use super::template::{CALL_TAGS, CallStyle, Template};
use crate::chat::Request;

/// What a reply may hold beside its text.
pub struct Format {
    /// `None` if no tool may be called.
    pub call_style: Option<CallStyle>,
    pub may_think: bool,
    /// The prompt has opened the reasoning.
    pub starts_in_thinking: bool,
}

struct Parts<'a> {
    thinking: Option<&'a str>,
    text: &'a str,
    calls: &'a str,
}

impl Format {
    pub fn new(template: &Template, request: &Request, prompt: &str) -> Self {
        Self {
            call_style: request.callable_tools().next().map(|_| template.call_style),
            may_think: template.supports_thinking && request.thinking != Some(false),
            starts_in_thinking: template.supports_thinking && prompt.trim_end().ends_with("<think>"),
        }
    }

    fn parts<'a>(&self, written: &'a str) -> Parts<'a> {
        let thought =
            if self.starts_in_thinking { Some(written) } else { written.trim_start().strip_prefix("<think>") };
        let (thinking, rest) = match thought.map(|thought| thought.split_once("</think>").unwrap_or((thought, ""))) {
            Some((thinking, rest)) => (Some(thinking.trim()), rest.trim_start()),
            None => (None, written),
        };
        let first_call = match self.call_style {
            None => None,
            Some(CallStyle::Bare) => rest.starts_with("{\"name\"").then_some(0),
            Some(_) => rest.find(CALL_TAGS[0]),
        };
        match first_call {
            Some(at) => Parts { thinking, text: rest[..at].trim_end(), calls: &rest[at..] },
            None => Parts { thinking, text: rest, calls: "" },
        }
    }

    /// The part of the text that stays text, whatever follows.
    pub fn stable_text<'a>(&self, written: &'a str, stops: &[String]) -> &'a str {
        let Parts { text, calls, .. } = self.parts(written);
        if "<think>".starts_with(written.trim_start())
            || self.call_style == Some(CallStyle::Bare) && text.starts_with('{')
        {
            return "";
        }
        let marks = stops.iter().map(String::as_str).chain(self.call_style.map(|_| CALL_TAGS[0])).chain(["\u{FFFD}"]);
        let begun = |mark: &str| {
            (1..=mark.len()).rev().find(|length| mark.get(..*length).is_some_and(|start| text.ends_with(start)))
        };
        let text = &text[..text.len() - marks.filter_map(begun).max().unwrap_or(0)];
        if self.call_style.is_some() && calls.is_empty() { text.trim_end() } else { text }
    }

    /// In OpenAI's form.
    pub fn message(&self, written: &str) -> Value {
        let Parts { thinking, text, calls } = self.parts(written);
        let mut message = json!({ "role": "assistant", "content": text });
        if let Some(thinking) = thinking {
            message["reasoning_content"] = thinking.into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = read_calls(calls).into();
        }
        message
    }
}

/// A whole reply in OpenAI's form. `ids` are its tokens.
pub fn reply(message: &Value, logprobs: Option<&[Value]>, has_ended: bool, prompt_tokens: usize, ids: &[u32]) -> Value {
    let logprobs = logprobs.map(|entries| json!({ "content": entries }));
    json!({
        "choices": [{ "message": message, "logprobs": logprobs, "finish_reason": if has_ended { "stop" } else { "length" } }],
        "token_ids": ids,
        "usage": { "prompt_tokens": prompt_tokens, "completion_tokens": ids.len() },
    })
}

/// The grammar has fixed their form, but the last may have been cut off.
fn read_calls(mut rest: &str) -> Vec<Value> {
    let mut calls = Vec::new();
    while let Some((_, call)) = rest.split_once("{\"name\": \"") {
        let (name, call) = call.split_once('"').unwrap_or((call, ""));
        let arguments = call.split_once(": ").map_or("", |(_, arguments)| arguments);
        let mut values = serde_json::Deserializer::from_str(arguments).into_iter::<serde::de::IgnoredAny>();
        let end = if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { arguments.len() };
        calls.push(json!({ "type": "function", "function": { "name": name, "arguments": arguments[..end] } }));
        rest = &arguments[end..];
    }
    calls
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn calls_are_read_back_and_streamed_text_is_never_taken_back(
            thinks: bool,
            text in "[aé <t\n]{0,8}",
            arguments in prop::collection::vec(r#"(</tool_call>|\{"name": "|é|\}){0,3}"#, 0..3),
        ) {
            let format = Format { call_style: Some(CallStyle::Tagged), may_think: true, starts_in_thinking: false };
            let arguments: Vec<String> = arguments.iter().map(|text| json!({ "text": text }).to_string()).collect();
            let calls = arguments.iter().map(|own| format!("<tool_call>\n{{\"name\": \"f\", \"arguments\": {own}}}\n</tool_call>"));
            let thought = if thinks { "<think>hm</think>\n" } else { "" };
            let written = format!("{thought}{text}{}", calls.collect::<Vec<_>>().join("\n"));
            let message = format.message(&written);
            let read = message["tool_calls"].as_array().into_iter().flatten().map(|call| call["function"]["arguments"].clone());
            prop_assert_eq!(read.collect::<Value>(), json!(arguments));
            for (end, _) in written.char_indices() {
                prop_assert!(message["content"].as_str().unwrap().starts_with(format.stable_text(&written[..end], &[])));
            }
        }
    }
}
