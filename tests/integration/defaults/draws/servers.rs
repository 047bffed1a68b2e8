//! Servers that change their model, cut a prompt, or break off.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{assert_replays, said, with_experiment};
use crate::llm::stand_in::{Answer, Ending, StandIn, chunk, completion, ok};
use crate::workspace::Workspace;

const ASK: &str = "return model:chat('Question ' .. item).text";
const CONVERSE: &str = "return model:episode({ user = 'Go ' .. item, transcript = item .. '.jsonl' }).text";

/// Its replies say, and name, the model that is loaded.
struct Swapping {
    server: StandIn,
    loaded: Arc<Mutex<&'static str>>,
    workspace: Workspace,
}

impl Swapping {
    fn start(body: &str) -> Self {
        let loaded = Arc::new(Mutex::new("small"));
        let seen = loaded.clone();
        let server = StandIn::start(move |asked| {
            let name = *seen.lock().unwrap();
            let mut reply = completion(json!({ "content": name }), "stop");
            let texts = asked.body["input"].as_array().map_or(0, Vec::len);
            reply["data"] = (0..texts).map(|index| json!({ "index": index, "embedding": [1, 2] })).collect();
            reply["model"] = name.into();
            ok(reply)
        });
        let workspace = with_experiment(&server, "{ 1, 2, 3, 4 }", body);
        Self { server, loaded, workspace }
    }

    /// The first two items have replies of the small model.
    fn swapped(body: &str) -> Self {
        let this = Self::start(body);
        said(&this.workspace, &["--limit", "2"]);
        *this.loaded.lock().unwrap() = "large";
        this
    }

    #[track_caller]
    fn assert_refuses_the_mix(&self, options: &[&str]) -> String {
        let outcome = self.workspace.run(&[&["run", "e.lua"], options].concat());
        outcome.exits(1).says("cannot mix two models").says("as small").says("as large");
        outcome.stderr
    }

    fn retire(&self, words: &[&str]) {
        self.workspace.json(&[&["cache", "retire", &self.server.openai()], words].concat());
    }
}

#[test]
fn two_models_never_share_a_run_and_retiring_either_keeps_the_paid_replies() {
    let study = Swapping::swapped(&format!("return select(2, pcall(function() {ASK} end))"));
    let (workspace, before) = (&study.workspace, study.workspace.json(&["run", "e.lua", "--limit", "2"]));
    assert_eq!(workspace.manifest(&before)["provenance"]["models"][0]["replied_as"], "small");
    study.assert_refuses_the_mix(&[]);
    study.assert_refuses_the_mix(&["--offline"]);

    study.retire(&["small"]);
    assert_eq!(said(workspace, &[]), json!(["large", "large", "large", "large"]));
    let after = workspace.json(&["run", "e.lua", "--limit", "2"]);
    [&before, &after].into_iter().for_each(|run| assert_replays(workspace, run));
    let [a, b] = [&before, &after].map(|run| run["run_id"].as_str().unwrap());
    workspace.run(&["runs", "diff", a, b]).exits(0).prints("small → large");
    assert_eq!(study.server.count(), 6);

    study.retire(&["small", "--undo"]);
    study.retire(&["large"]);
    assert_eq!((said(workspace, &["--limit", "2"]), study.server.count()), (json!(["small", "small"]), 6));
    workspace.run(&["run", "e.lua"]).exits(1).says("replies as large, which has been retired");
    *study.loaded.lock().unwrap() = "small";
    assert_eq!(said(workspace, &[]), json!(["small", "small", "small", "small"]));
    workspace
        .run(&["cache", "retire", &study.server.openai(), "tiny", "--undo"])
        .fails_plainly(1, "tiny is not retired");
}

#[test]
fn a_transcript_counts_as_its_models_and_is_kept_when_that_is_retired() {
    let study = Swapping::swapped(CONVERSE);
    assert!(study.assert_refuses_the_mix(&["--no-cache"]).contains("small (in 1.jsonl)"));
    let old = study.workspace.read("1.jsonl");
    study.retire(&["small"]);
    assert_eq!(said(&study.workspace, &[]), json!(["large", "large", "large", "large"]));
    assert_eq!(study.workspace.read("1.jsonl.1.old"), old);
}

#[test]
fn embeddings_of_two_models_are_not_mixed() {
    Swapping::swapped("return #model:embed('Text ' .. item)").assert_refuses_the_mix(&[]);
}

#[test]
fn shards_of_two_models_are_not_merged() {
    let study = Swapping::start(ASK);
    let [a, b] = [("0/2", "small"), ("1/2", "large")].map(|(shard, name)| {
        *study.loaded.lock().unwrap() = name;
        study.workspace.json(&["run", "e.lua", "--shard", shard])["run_id"].as_str().unwrap().to_owned()
    });
    study.workspace.run(&["runs", "merge", &a, &b]).exits(1).says("small → large");
}

#[test]
fn a_cut_prompt_fails_its_item_and_is_asked_again_once_the_server_has_room() {
    let server = StandIn::start(|asked| {
        let (text, tokens) = if asked.number == 0 { ("cut", 2048) } else { ("whole", 6000) };
        let mut reply = completion(json!({ "content": text }), "stop");
        reply["usage"]["prompt_tokens"] = tokens.into();
        ok(reply)
    });
    let workspace = with_experiment(&server, "{ 1 }", "return model:chat(('word '):rep(6000)).text");
    for options in [&["run", "e.lua"][..], &["run", "e.lua", "--offline"]] {
        workspace.run(options).exits(1).says("counted 2048 tokens in a prompt of at least 5400");
    }
    assert_eq!([0, 1].map(|_| said(&workspace, &[])), [json!(["whole"]), json!(["whole"])]);
    assert_eq!(server.count(), 2);
}

#[test]
fn attempts_that_break_off_count_against_a_cap_also_in_the_next_try() {
    let server = StandIn::start(|_| Answer::Events(vec![chunk(json!({ "content": "Half" }), None)], Ending::Closed));
    let body = "return model:chat({ user = 'a', max_tokens = 1000, stream = true }).text";
    let workspace = with_experiment(&server, "{ 1 }", body);
    for _ in 0..2 {
        workspace.run(&["run", "e.lua", "--max-tokens-total", "2500"]).exits(1).says("is used up");
    }
    assert_eq!(server.count(), 2);
}
