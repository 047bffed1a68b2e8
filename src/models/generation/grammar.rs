//! The grammar that keeps a reply to its schema and its tool calls to theirs.

use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::output::Format;
use super::template::{CALL_TAGS, CallStyle};
use crate::chat::{Request, ToolChoice, schema};
use crate::error::{Error, Result};

/// With one way to space its JSON, a model cannot spend its tokens on blanks. Keywords that cannot be
/// enforced are passed over here, and checked afterwards.
fn json_rule(original: &Value) -> String {
    let mut schema = schema::closed(original);
    schema["x-guidance"] = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true, "coerce_one_of": true,
    });
    format!("%json {schema}")
}

fn literal(text: &str) -> String {
    json!(text).to_string()
}

/// In llguidance's Lark. `None` if the model may write anything.
pub fn of(request: &Request, format: &Format) -> Option<String> {
    let must_call = matches!(request.tool_choice(), ToolChoice::Required | ToolChoice::Named(_));
    let answer = request.schema.as_ref().filter(|_| !must_call).map(json_rule);
    let is_free = answer.is_none() && !must_call;
    let [open, close] = CALL_TAGS;
    let (key, calls) = match format.call_style {
        None if is_free => return None,
        None => ("", None),
        Some(CallStyle::Bare) => ("parameters", Some(if is_free { "PROSE? | call" } else { "call" }.into())),
        Some(_) => {
            let [first, between, last] =
                ["\n".into(), format!("\n{close}\n{open}\n"), format!("\n{close}")].map(|text| literal(&text));
            let start = if is_free { "TEXT | opening".into() } else { literal(open) };
            let further =
                if request.parallel_calls == Some(false) { String::new() } else { format!("({between} call)*") };
            ("arguments", Some(format!("{start} {first} call {further} {last}")))
        }
    };
    let thought = match format {
        Format { starts_in_thinking: true, .. } => "thought BLANK?",
        Format { may_think: true, .. } if !is_free => "(\"<think>\" thought BLANK?)?",
        _ => "",
    };
    let body = answer.as_ref().map(|_| "answer".to_owned()).into_iter().chain(calls).collect::<Vec<_>>().join(" | ");
    let mut rules = vec![
        format!("start: {thought} ({body})"),
        "TEXT: /(?s:.*)/\nPROSE: /[^{](?s:.*)/\nBLANK: /\\n{1,2}/".into(),
        format!("thought[lazy]: TEXT \"</think>\"\nopening[lazy]: TEXT {}", literal(open)),
    ];
    rules.extend(answer.map(|answer| format!("answer: {answer}")));
    let mut choices = Vec::new();
    for (index, tool) in request.callable_tools().enumerate() {
        rules.push(format!("arguments_{index}: {}", json_rule(&tool.parameters)));
        choices
            .push(format!("{} arguments_{index} \"}}\"", literal(&format!(r#"{{"name": "{}", "{key}": "#, tool.name))));
    }
    rules.extend((!choices.is_empty()).then(|| format!("call: {}", choices.join(" | "))));
    Some(rules.join("\n"))
}

pub fn matcher(parsers: &ParserFactory, grammar: String) -> Result<Matcher> {
    let parser = parsers.create_parser(TopLevelGrammar::from_lark(grammar));
    Ok(Matcher::new(Ok(parser.map_err(|error| failure(&error))?)))
}

/// llguidance appends the grammar and its state to its errors.
pub fn failure(error: &impl std::fmt::Display) -> Error {
    let message = error.to_string();
    let why = match message.lines().next().unwrap_or_default() {
        "NoExtensionBias" => "the model has no token for a character that it needs, as T5 has none for {",
        other => other,
    };
    Error::item(format!("the schema cannot be enforced: {why}"))
}
