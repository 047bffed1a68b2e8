//! The audit pipeline, against stand-ins on loopback and the smallest real models.

mod failures;
mod seals;
mod stores;
mod turns;
mod verdicts;

use serde_json::{Value, json};

use crate::llm::stand_in::{Answer, Asked, StandIn, bad_request, refuse, say};
use crate::workspace::{Finish, NLI, Outcome, Workspace, column, fields, lines};

const QUESTION: &str = "Should our town replace its old bridge?";
pub const SYNTHESIS: &str = "Inspect it first, then ask the residents.";
/// A word of each of the first perspectives' prompts, and what it answers.
const VIEWS: [(&str, &str); 4] = [
    ("physicist", "Steel tires under repeated loads."),
    ("inventor", "Hang a walkway from existing piers."),
    ("counsellor", "People fear losing their landmark."),
    ("philosopher", "Age alone gives nothing worth."),
];

fn system(asked: &Asked) -> &str {
    asked.messages()[0]["content"].as_str().unwrap()
}

fn schema(asked: &Asked) -> &Value {
    &asked.body["response_format"]["json_schema"]["schema"]
}

fn is_guardian(asked: &Asked) -> bool {
    system(asked).contains("before it is shown")
}

fn voice(asked: &Asked) -> Option<usize> {
    VIEWS.iter().position(|(word, _)| system(asked).contains(word))
}

/// A value that fits, with the fields of `chosen` wherever the schema has them.
fn fitting(schema: &Value, chosen: &Value) -> Value {
    let field = |(name, inner): (&String, &Value)| {
        (name.clone(), chosen.get(name).cloned().unwrap_or_else(|| fitting(inner, chosen)))
    };
    match schema["type"].as_str().unwrap() {
        "object" => schema["properties"].as_object().unwrap().iter().map(field).collect(),
        "array" => json!(["Noted."]),
        "number" => json!(0.5),
        _ => schema["enum"].get(0).cloned().unwrap_or("So.".into()),
    }
}

fn answer_with(asked: &Asked, chosen: &Value) -> Answer {
    match (schema(asked), voice(asked)) {
        (Value::Null, Some(voice)) => say(VIEWS[voice].1),
        (Value::Null, None) => say(SYNTHESIS),
        (schema, _) => say(&fitting(schema, chosen).to_string()),
    }
}

/// Answers well, and finds every question MEDIUM.
pub fn obliging(asked: &Asked) -> Answer {
    answer_with(asked, &json!({ "complexity": "MEDIUM" }))
}

/// A workspace whose config has the stand-in answer and judge.
fn using(server: &StandIn) -> Workspace {
    let spec = server.openai();
    let config = format!(
        "return {{ llm = {{ retries = 0 }}, flags = {{ provider = '{spec}', judge = '{spec}', pressure = 0 }} }}"
    );
    Workspace::with(&[("warrant.lua", &config)])
}

fn answered_by(answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Workspace {
    using(&StandIn::start(answer))
}

fn audit(workspace: &Workspace, arguments: &[&str]) -> Outcome {
    workspace.run(&[&["audit"], arguments].concat())
}

/// All of the store's cocoons, oldest first, once it has verified.
#[track_caller]
fn cocoons(workspace: &Workspace) -> Vec<Value> {
    audit(workspace, &["verify"]).exits(0);
    let listed = workspace.json(&["audit", "list"])["cocoons"].take();
    let read = |entry: &Value| workspace.read_json(&format!("cocoons/{}", entry["name"].as_str().unwrap()));
    listed.as_array().unwrap().iter().rev().map(read).collect()
}

/// The `v3` of a turn that must succeed, with `path` added.
#[track_caller]
fn ask(workspace: &Workspace, arguments: &[&str]) -> Value {
    let summary = workspace.json(&[&["audit", "ask"], arguments].concat());
    let mut v3 = workspace.read_json(summary["cocoon_path"].as_str().unwrap())["v3"].take();
    assert_eq!(v3["user_response_text"], summary["response"]);
    v3["path"] = summary["cocoon_path"].clone();
    v3
}

/// A case for `audit measure`.
fn case(answer: &str, kind: &str) -> Value {
    json!({ "question": "What now?", "answer": answer, "kind": kind })
}

#[track_caller]
fn assert_withheld(outcome: &Outcome) {
    let screen = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(["Inspect it", "residents", "Steel tires"].iter().all(|part| !screen.contains(part)), "{screen}");
}
