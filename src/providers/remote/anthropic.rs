//! Requests and streams of Anthropic's Messages API.

use serde_json::{Map, Value, json};

use super::stream::{StreamAssembler, append};
use super::without_nulls;
use crate::chat::{Call, Message, Original, Request, Role, ToolChoice, schema};

/// What structured output refuses. The reply is still checked against them here.
const UNSUPPORTED_KEYWORDS: [&str; 15] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
];

/// Its objects hold only named properties, so a map could only come out empty.
pub fn has_map(schema: &Value) -> bool {
    let mut has_map = false;
    schema::visit(&mut schema.clone(), &mut |schema| {
        let is_object = schema.get("type").is_some_and(|name| name == "object");
        has_map |= is_object
            && !schema.contains_key("properties")
            && schema.get("additionalProperties") != Some(&json!(false));
    });
    has_map
}

pub fn body(model: &str, request: &Request, streams: bool) -> Value {
    let marker = request.cache_prompt.then(|| json!({ "type": "ephemeral" }));
    // The marker at the top follows the conversation. This one lets other conversations share the system prompt.
    let system = request.system.as_ref().filter(|text| !text.is_empty()).map(|text| match &marker {
        Some(marker) => json!([{ "type": "text", "text": text, "cache_control": marker }]),
        None => json!(text),
    });
    let mut tool_choice = match request.tool_choice() {
        ToolChoice::Auto => json!({ "type": "auto" }),
        ToolChoice::None => json!({ "type": "none" }),
        ToolChoice::Required => json!({ "type": "any" }),
        ToolChoice::Named(name) => json!({ "type": "tool", "name": name }),
    };
    if request.parallel_calls == Some(false) && request.tool_choice() != ToolChoice::None {
        tool_choice["disable_parallel_tool_use"] = true.into();
    }
    let format = request.schema.as_ref().map(|schema| json!({ "type": "json_schema", "schema": supported(schema) }));
    let output_config = without_nulls(json!({ "effort": request.effort, "format": format }));
    let has_tools = !request.tools.is_empty();
    without_nulls(json!({
        "model": model,
        "max_tokens": request.max_tokens(),
        "system": system,
        "messages": turns(&request.messages),
        "tools": has_tools.then_some(&request.tools),
        "tool_choice": (has_tools && tool_choice != json!({ "type": "auto" })).then_some(tool_choice),
        "stop_sequences": request.stop,
        "thinking": request.thinking.map(|thinks| json!({ "type": if thinks { "adaptive" } else { "disabled" } })),
        "output_config": (output_config != json!({})).then_some(output_config),
        "cache_control": marker,
        "stream": streams.then_some(true),
    }))
}

/// The results of parallel calls share one user turn. An empty reply, which would be refused, is left out.
fn turns(messages: &[Message]) -> Vec<Value> {
    let turn = |group: &[Message]| {
        let (role, content) = match &group[0] {
            Message { role: Role::Tool, .. } => (Role::User, group.iter().map(tool_result).collect()),
            message @ Message { role: Role::Assistant, .. } => (Role::Assistant, assistant_content(message)?),
            message => (message.role, message.text().into()),
        };
        Some(json!({ "role": role, "content": content }))
    };
    Message::turns(messages).filter_map(turn).collect()
}

fn tool_result(message: &Message) -> Value {
    without_nulls(json!({
        "type": "tool_result",
        "tool_use_id": message.tool_call_id,
        "content": message.text(),
        "is_error": message.is_error.then_some(true),
    }))
}

fn assistant_content(message: &Message) -> Option<Value> {
    let mut blocks = match message.original() {
        Some(Original::Anthropic(blocks)) => blocks.clone(),
        _ if message.tool_calls.is_empty() => {
            return (!message.text().trim().is_empty()).then(|| message.text().into());
        }
        _ => {
            let uses = message.tool_calls.iter().map(|_| json!({ "type": "tool_use" }));
            std::iter::once(json!({ "type": "text", "text": message.text() })).chain(uses).collect()
        }
    };
    blocks
        .retain(|block| block["type"] != "text" || block["text"].as_str().is_some_and(|text| !text.trim().is_empty()));
    for (block, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(&message.tool_calls) {
        (block["id"], block["name"], block["input"]) = (json!(call.id), json!(call.name), call.input());
    }
    (!blocks.is_empty()).then(|| blocks.into())
}

/// Limits that cannot be enforced are told to the model in words.
fn supported(original: &Value) -> Value {
    let mut supported = original.clone();
    schema::visit(&mut supported, &mut |schema| {
        if schema.contains_key("properties") || schema.get("type").is_some_and(|name| name == "object") {
            schema.insert("additionalProperties".into(), false.into());
        }
        if let Some(choices) = schema.shift_remove("oneOf") {
            schema.insert("anyOf".into(), choices);
        }
        let mut limits = Vec::new();
        schema.retain(|keyword, value| {
            let is_kept = !UNSUPPORTED_KEYWORDS.contains(&keyword.as_str())
                || keyword == "minItems" && (*value == 0 || *value == 1);
            limits.extend((!is_kept).then(|| format!("{keyword}: {value}")));
            is_kept
        });
        if !limits.is_empty() {
            let own = schema.get("description").and_then(Value::as_str).map(|text| format!("{text}\n\n"));
            schema.insert("description".into(), format!("{}{{{}}}", own.unwrap_or_default(), limits.join(", ")).into());
        }
    });
    supported
}

#[derive(Default)]
pub struct EventAssembler {
    message: Map<String, Value>,
    /// Each with its index, and the JSON text of its input so far.
    blocks: Vec<(Value, Value, String)>,
}

impl StreamAssembler for EventAssembler {
    fn add(&mut self, mut event: Value, call: &Call) -> bool {
        let object = |value: &mut Value| value.as_object_mut().map(std::mem::take).unwrap_or_default();
        match event["type"].take().as_str().unwrap_or_default() {
            "message_start" => self.message = object(&mut event["message"]),
            "content_block_start" => {
                call.emit(event["content_block"]["text"].as_str().unwrap_or_default());
                self.blocks.push((event["index"].take(), object(&mut event["content_block"]).into(), String::new()));
            }
            "content_block_delta" => self.add_delta(&event["index"], &event["delta"], call),
            "message_delta" => {
                self.message.extend(object(&mut event["delta"]));
                let mut usage = self.message.get_mut("usage").map(object).unwrap_or_default();
                usage.extend(object(&mut event["usage"]).into_iter().filter(|(_, count)| !count.is_null()));
                self.message.insert("usage".into(), usage.into());
            }
            "message_stop" => return true,
            _ => {}
        }
        false
    }

    fn finish(mut self: Box<Self>) -> Option<Value> {
        self.message.get("stop_reason")?.as_str()?;
        let whole = |(_, mut block, input): (Value, Value, String)| {
            if !input.is_empty() {
                // Broken JSON is kept as text, for the model to be told of.
                block["input"] = serde_json::from_str(&input).unwrap_or(Value::String(input));
            }
            block
        };
        self.message.insert("content".into(), self.blocks.into_iter().map(whole).collect());
        Some(self.message.into())
    }
}

impl EventAssembler {
    fn add_delta(&mut self, index: &Value, delta: &Value, call: &Call) {
        let Some((_, block, input)) = self.blocks.iter_mut().rfind(|(own, ..)| own == index) else { return };
        for field in ["text", "thinking", "signature"] {
            if let Some(piece) = delta[field].as_str() {
                append(&mut block[field], piece);
            }
        }
        call.emit(delta["text"].as_str().unwrap_or_default());
        input.push_str(delta["partial_json"].as_str().unwrap_or_default());
        if let Some(citation) = delta.get("citation") {
            match &mut block["citations"] {
                Value::Array(earlier) => earlier.push(citation.clone()),
                none => *none = json!([citation]),
            }
        }
    }
}
