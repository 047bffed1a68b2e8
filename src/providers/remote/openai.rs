//! Requests and streams of OpenAI's chat completions, as OpenAI, vLLM, llama.cpp and Ollama take them.

use serde_json::{Map, Value, json};

use super::stream::{StreamAssembler, append};
use super::without_nulls;
use crate::chat::{Call, Message, Original, Request, Role, Tool, ToolCall, ToolChoice, schema};
use crate::json::{fields, items};

/// Fields of a reply that carry reasoning, or its signature, into later turns.
const REASONING_FIELDS: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "extra_content"];

pub fn body(model: &str, request: &Request, streams: bool, is_openai_itself: bool) -> Value {
    let system = request.system.as_ref().map(|system| Message::plain(Role::System, system));
    let (tools, tool_choice): (Vec<&Tool>, _) = match request.tool_choice() {
        ToolChoice::Auto => (request.tools.iter().collect(), Value::Null),
        ToolChoice::None => (request.tools.iter().collect(), json!("none")),
        ToolChoice::Named(name) if is_openai_itself => {
            (request.tools.iter().collect(), json!({ "type": "function", "function": { "name": name } }))
        }
        // llama.cpp does not read a named choice, so it is offered only that tool.
        ToolChoice::Required | ToolChoice::Named(_) => (request.callable_tools().collect(), json!("required")),
    };
    let tools: Vec<Value> = tools.into_iter().map(Tool::as_function).collect();
    let thinking = request.thinking.filter(|_| !is_openai_itself);
    let no_effort = (is_openai_itself && request.thinking == Some(false)).then_some("none");
    without_nulls(json!({
        "model": model,
        "messages": system.iter().chain(&request.messages).map(message).collect::<Vec<_>>(),
        (if is_openai_itself { "max_completion_tokens" } else { "max_tokens" }): request.max_tokens(),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "stop": request.stop,
        "tool_choice": (!tools.is_empty()).then_some(tool_choice),
        "tools": (!tools.is_empty()).then_some(tools),
        "parallel_tool_calls": request.parallel_calls,
        "response_format": request.schema.as_ref().map(response_format),
        "reasoning_effort": request.effort.as_deref().or(no_effort),
        "chat_template_kwargs": thinking.map(|thinks| json!({ "enable_thinking": thinks })),
        "logprobs": request.logprobs.map(|_| true),
        "top_logprobs": request.logprobs.filter(|count| *count > 0),
        "stream": streams.then_some(true),
        "stream_options": streams.then(|| json!({ "include_usage": true })),
    }))
}

fn message(message: &Message) -> Value {
    let mut sent =
        without_nulls(json!({ "role": message.role, "content": message.text(), "tool_call_id": message.tool_call_id }));
    let original = match message.original() {
        Some(Original::OpenAi(original)) => original.clone().into(),
        _ => Value::Null,
    };
    for field in REASONING_FIELDS.into_iter().chain(["content"]).filter(|field| !original[field].is_null()) {
        sent[field] = original[field].clone();
    }
    let wire_call = |(index, call): (usize, &ToolCall)| {
        let function = json!({ "name": call.name, "arguments": call.input_text() });
        let signature = &original["tool_calls"][index]["extra_content"];
        without_nulls(json!({ "id": call.id, "type": "function", "function": function, "extra_content": signature }))
    };
    if !message.tool_calls.is_empty() {
        sent["tool_calls"] = message.tool_calls.iter().enumerate().map(wire_call).collect();
    }
    sent
}

/// OpenAI enforces a schema only if it is strict, and refuses a strict one with optional properties.
fn response_format(schema: &Value) -> Value {
    let mut schema = schema::closed(schema);
    let mut is_strict = schema["type"] == "object";
    schema::visit(&mut schema, &mut |schema| {
        let named = schema.get("properties").and_then(Value::as_object).map_or(0, Map::len);
        let required = schema.get("required").and_then(Value::as_array).map_or(0, Vec::len);
        let is_object = named > 0 || schema.get("type").is_some_and(|name| name == "object");
        is_strict &= !is_object || named == required && schema.get("additionalProperties") == Some(&json!(false));
    });
    json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema, "strict": is_strict } })
}

#[derive(Default)]
pub struct ChunkAssembler {
    /// The fields beside `choices`.
    head: Map<String, Value>,
    message: Option<Map<String, Value>>,
    /// Each with the index that its fragments have.
    calls: Vec<(Option<u64>, Value)>,
    logprobs: Vec<Value>,
    finish_reason: Option<String>,
}

impl StreamAssembler for ChunkAssembler {
    fn add(&mut self, chunk: Value, call: &Call) -> bool {
        let head = fields(&chunk).filter(|(name, value)| *name != "choices" && !value.is_null());
        self.head.extend(head.map(|(name, value)| (name.clone(), value.clone())));
        // The chunk with the usage has no choices.
        let Some(choice) = chunk["choices"].get(0) else { return false };
        let message = self.message.get_or_insert_default();
        for (name, value) in fields(&choice["delta"]) {
            match (name.as_str(), value) {
                ("role" | "tool_calls", _) | (_, Value::Null) => {}
                (_, Value::String(piece)) => append(message.entry(name).or_insert(Value::Null), piece),
                (_, Value::Array(more)) if let Some(Value::Array(all)) = message.get_mut(name) => {
                    all.extend_from_slice(more)
                }
                _ => drop(message.insert(name.clone(), value.clone())),
            }
        }
        call.emit(choice["delta"]["content"].as_str().unwrap_or_default());
        items(&choice["delta"]["tool_calls"]).for_each(|fragment| self.add_fragment(fragment));
        self.logprobs.extend(items(&choice["logprobs"]["content"]).cloned());
        let finish_reason = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty());
        self.finish_reason = finish_reason.map(String::from).or(self.finish_reason.take());
        false
    }

    fn finish(mut self: Box<Self>) -> Option<Value> {
        let mut message = self.message.filter(|_| self.finish_reason.is_some())?;
        message.insert("role".into(), "assistant".into());
        message.entry("content").or_insert(Value::Null);
        if !self.calls.is_empty() {
            message.insert("tool_calls".into(), self.calls.into_iter().map(|(_, call)| call).collect());
        }
        let logprobs = (!self.logprobs.is_empty()).then(|| json!({ "content": self.logprobs }));
        let choice =
            json!({ "index": 0, "message": message, "logprobs": logprobs, "finish_reason": self.finish_reason });
        self.head.extend([("object".into(), "chat.completion".into()), ("choices".into(), json!([choice]))]);
        Some(self.head.into())
    }
}

impl ChunkAssembler {
    /// Some servers give no index, or one index to all calls. Then a name starts a new call, if it comes with a
    /// new id or after whole arguments.
    fn add_fragment(&mut self, fragment: &Value) {
        let given = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let (index, id, name) =
            (fragment["index"].as_u64(), given(&fragment["id"]), given(&fragment["function"]["name"]));
        let continues = |call: &Value| match (&id, call["id"].as_str()) {
            _ if name.is_none() || call["function"]["name"].is_null() => true,
            (Some(id), Some(own)) => id == own,
            _ => {
                index.is_some()
                    && call["function"]["arguments"].as_str().is_none_or(|text| text.parse::<Value>().is_err())
            }
        };
        let last = self.calls.iter().rposition(|(own, _)| index.is_none() || *own == index);
        let place = last.filter(|last| continues(&self.calls[*last].1)).unwrap_or_else(|| {
            let empty = json!({ "id": null, "type": "function", "function": { "name": null, "arguments": "" } });
            self.calls.push((index, empty));
            self.calls.len() - 1
        });
        let call = &mut self.calls[place].1;
        if call["id"].is_null() {
            call["id"] = id.into();
        }
        if call["function"]["name"].is_null() {
            call["function"]["name"] = name.into();
        }
        match &fragment["function"]["arguments"] {
            Value::Null => {}
            Value::String(piece) => append(&mut call["function"]["arguments"], piece),
            whole => call["function"]["arguments"] = whole.to_string().into(),
        }
        if let Some(signature) = fragment.get("extra_content") {
            call["extra_content"] = signature.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn calls_come_out_whole_however_a_server_cuts_and_labels_them(
            arguments in prop::collection::vec(prop::collection::vec(".{0,4}", 1..4), 1..4),
            indexing in 0..3,
            repeats_id: bool,
        ) {
            let (mut chunks, call) = (Box::<ChunkAssembler>::default(), Call::new(|| false, None, Default::default()));
            for (number, pieces) in arguments.iter().enumerate() {
                for (place, piece) in pieces.iter().enumerate() {
                    let fragment = json!({
                        "index": ([Some(number), Some(0), None][indexing as usize]),
                        "id": (place == 0 || repeats_id).then(|| number.to_string()),
                        "function": { "name": (place == 0).then_some("tool"), "arguments": piece },
                    });
                    chunks.add(json!({ "choices": [{ "delta": { "tool_calls": [fragment] } }] }), &call);
                }
            }
            chunks.add(json!({ "choices": [{ "finish_reason": "stop" }] }), &call);
            let whole = |(number, pieces): (usize, &Vec<String>)| {
                json!({ "id": number.to_string(), "type": "function", "function": { "name": "tool", "arguments": pieces.concat() } })
            };
            let expected: Value = arguments.iter().enumerate().map(whole).collect();
            prop_assert_eq!(&chunks.finish().unwrap()["choices"][0]["message"]["tool_calls"], &expected);
        }
    }
}
