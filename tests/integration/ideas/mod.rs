//! The ideas pipeline, against stand-ins on loopback.

mod analysis;
mod ideation;
mod ingest;
mod replacing;

use serde_json::{Value, json};

use crate::llm::stand_in::{Answer, Asked, StandIn, call, say};
use crate::workspace::{Outcome, Workspace};

pub const ANNOTATIONS: &str = "data/annotations/annotations.jsonl";
pub const ARCHETYPES: &str = "data/analysis/archetypes.jsonl";
pub const RIVERS: &str = "adaptive-sampling-for-river-sensors-2021";
pub const MOTIVATION: &str = "Gauges on small streams are read too seldom to show how fast a flood builds, so warnings rest on \
    curves that were drawn for large rivers and that nobody has checked uphill.";
pub const METHOD: &str = "Mount cheap cameras beside forty existing gauges, read the level from each frame, and fit new rise \
    curves by slope and soil, testing them on storms held back from the fit.";

/// An empty workspace, a server that gives these answers, and its spec.
pub fn study(answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> (Workspace, StandIn, String) {
    let server = StandIn::start(answer);
    let provider = server.openai();
    (Workspace::new(), server, provider)
}

pub fn ideas(workspace: &Workspace, arguments: &[&str]) -> Outcome {
    workspace.run(&[&["ideas"], arguments].concat())
}

#[track_caller]
pub fn summary(workspace: &Workspace, arguments: &[&str]) -> Value {
    workspace.json(&[&["ideas"], arguments].concat())
}

pub fn paper(workspace: &Workspace, id: &str) -> Value {
    workspace.read_json(&format!("data/papers/{id}.json"))
}

pub fn transcripts(workspace: &Workspace, folder: &str) -> Vec<Vec<Value>> {
    workspace.files(folder).iter().map(|path| workspace.read_rows(path)).collect()
}

pub fn submit(turn: usize, motivation: &str) -> Answer {
    call(turn, &[("submit_idea", json!({ "motivation": motivation, "method": METHOD }))])
}

/// Answers every command's requests well. As a judge it picks the last label of each axis.
pub fn obliging(asked: &Asked) -> Answer {
    let properties = &asked.body["response_format"]["json_schema"]["schema"]["properties"];
    let last = |axis: &str| {
        let label = properties[axis]["properties"]["primary"]["enum"].as_array().unwrap().last().unwrap();
        json!({ "primary": label, "secondary": label })
    };
    let value = match properties {
        Value::Null if asked.turn() == 1 => return call(1, &[("list_sources", json!("{}"))]),
        Value::Null => return submit(asked.turn(), MOTIVATION),
        _ if properties["archetype"].is_object() => json!({ "archetype": "Replace a guess with a measurement." }),
        _ if properties["method"].is_object() => json!({ "motivation": METHOD, "method": MOTIVATION }),
        _ => {
            json!({ "rationale": "So.", "opportunity_pattern": last("opportunity_pattern"), "method_paradigm": last("method_paradigm"),
            "confidence_opportunity": 0.5, "confidence_paradigm": 1,
            "diagnostics": { "surface_stitching_score": 2, "bottleneck_specificity": 3, "boilerplate_score": 0 } })
        }
    };
    say(&value.to_string())
}
