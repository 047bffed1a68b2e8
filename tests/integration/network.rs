//! `warrant.http` and the hub client, against loopback servers.

use serde_json::{Value, json};

use crate::server::{Server, reply};
use crate::workspace::{Outcome, Workspace, sha256};

fn lua(workspace: &Workspace, code: &str, url: &str) -> Outcome {
    workspace.run(&["run", "-e", &format!("local http, url = require('warrant.http'), ... {code}"), url, "--json"])
}

#[test]
fn a_request_carries_its_text_as_text() {
    let server = Server::start(|request| {
        reply(201, &[("X-Kind", request.header("content-type")), ("X-Echo", request.header("x-key"))], &*request.body)
    });
    let code =
        "return http.post(url .. '/a', { query = { q = 'a&b=é' }, headers = { ['X-Key'] = 'k' }, json = { n = 1 } })";
    let response = lua(&Workspace::new(), code, &server.url).exits(0).json();
    assert_eq!(server.take_log(), ["POST /a?q=a%26b%3D%C3%A9"]);
    assert_eq!((&response["status"], &response["body"]), (&json!(201), &json!("{\"n\":1}")));
    assert_eq!(response["headers"]["x-kind"], json!("application/json"));
    assert_eq!(response["headers"]["x-echo"], json!("k"));

    lua(&Workspace::new(), r"http.get(url, { headers = { a = 'x\r\nb: y' } })", &server.url)
        .exits(1)
        .says("headers cannot hold");
    assert!(server.take_log().is_empty());
}

#[test]
fn a_refusal_raises_without_the_query() {
    let server = Server::start(|_| reply(404, &[], "gone"));
    let refused = lua(&Workspace::new(), "http.get(url .. '/x', { query = { key = 'secret' } })", &server.url);
    refused.exits(1).says("/x answered 404 Not Found");
    assert!(!refused.stderr.contains("secret"));
    let unchecked = lua(&Workspace::new(), "return http.get(url, { check = false })", &server.url).exits(0).json();
    assert_eq!((&unchecked["ok"], &unchecked["body"]), (&json!(false), &json!("gone")));
}

#[test]
fn a_silent_server_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    lua(&Workspace::new(), "http.get(url, { timeout = 0.1 })", &url).exits(1).says("timed out");
}

#[test]
fn a_download_retries_resumes_and_is_verified() {
    let mut requests = 0;
    let server = Server::start(move |request| {
        requests += 1;
        match request.header("range") {
            _ if requests == 1 => reply(503, &[], ""),
            "bytes=4-" => reply(206, &[], "456789"),
            _ => reply(200, &[], "0123456789"),
        }
    });
    let workspace = Workspace::with(&[("file.part", "0123")]);
    let download = |name: &str, content: &str| {
        lua(&workspace, &format!("http.download(url, '{name}', {{ sha256 = '{}' }})", sha256(content)), &server.url)
    };
    download("file", "0123456789").exits(0);
    assert_eq!((workspace.read("file").as_str(), server.take_log().len()), ("0123456789", 2));
    download("other", "something else").exits(1).says("arrived with SHA-256");
    assert!(!workspace.path("other").exists() && !workspace.path("other.part").exists());
}

/// A hub with one model, whose weights lie behind a redirect to another host, as large files do.
fn hub(labels: Value) -> (Server, Server) {
    const WEIGHTS: &str = "not really weights";
    let storage = Server::start(|request| {
        reply(if request.header("authorization").is_empty() { 200 } else { 400 }, &[], WEIGHTS)
    });
    let config = json!({
        "model_type": "bert", "vocab_size": 2, "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1,
        "num_attention_heads": 1, "max_position_embeddings": 77, "type_vocab_size": 2, "id2label": labels,
    });
    let tokenizer = json!({
        "model": { "type": "WordLevel", "vocab": { "a": 0, "?": 1 }, "unk_token": "?" },
        "pre_tokenizer": { "type": "Whitespace" },
    });
    let location = storage.url.clone();
    let hub = Server::start(move |request| {
        let commit = ("X-Repo-Commit", "c0ffee");
        let digest = sha256(WEIGHTS);
        match request.path.strip_prefix("/lab/tiny/resolve/").and_then(|rest| rest.split('/').nth(1)) {
            None => reply(401, &[], ""),
            Some(_) if request.header("authorization") != "Bearer t0ken" => reply(401, &[], ""),
            Some("config.json") => reply(200, &[commit, ("ETag", "\"aa\"")], config.to_string()),
            Some("tokenizer.json") => reply(200, &[commit, ("ETag", "W/\"bb\"")], tokenizer.to_string()),
            Some("model.safetensors") => reply(302, &[commit, ("X-Linked-ETag", &digest), ("Location", &location)], ""),
            Some(_) => reply(404, &[commit], ""),
        }
    });
    (hub, storage)
}

pub fn ask_hub(workspace: &Workspace, hub: &Server, name: &str, call: &str) -> Outcome {
    let code = format!("return require('warrant.models').nli('{name}'):{call}");
    let variables =
        [("HF_ENDPOINT", &*hub.url), ("HF_HUB_CACHE", "hub"), ("HF_TOKEN", "t0ken"), ("HF_HUB_OFFLINE", "")];
    workspace.run_with(&variables, &["run", "-e", &code])
}

#[test]
fn a_model_is_downloaded_once_into_the_shared_layout() {
    let (hub, _storage) = hub(json!({ "0": "entailment", "1": "neutral", "2": "contradiction" }));
    let workspace = Workspace::new();
    ask_hub(&workspace, &hub, "lab/tiny", "max_tokens()").exits(0).prints("77");
    assert_eq!(workspace.read("hub/models--lab--tiny/refs/main"), "c0ffee");
    assert_eq!(workspace.read("hub/models--lab--tiny/snapshots/c0ffee/model.safetensors"), "not really weights");
    assert!(hub.take_log().contains(&"HEAD /lab/tiny/resolve/c0ffee/model.safetensors".into()));

    ask_hub(&workspace, &hub, "lab/tiny", "count_tokens('a a', 'b')").exits(0).prints("3");
    let broken = ask_hub(&workspace, &hub, "lab/tiny", "score('a', 'b')");
    broken.fails_plainly(1, "cannot use the model lab/tiny: its weights: ");
    assert_eq!((broken.stderr.lines().count(), hub.take_log().len()), (1, 0), "{}", broken.stderr);
}

#[test]
fn a_missing_or_unfit_model_is_refused_before_any_weights() {
    let (hub, storage) = hub(json!({ "0": "NEGATIVE", "1": "POSITIVE" }));
    let workspace = Workspace::new();
    ask_hub(&workspace, &hub, "lab/typo", "score('a', 'b')")
        .fails_plainly(1, "lab/typo: there is no such folder, and the hub has no such model");
    ask_hub(&workspace, &hub, "lab/tiny", "score('a', 'b')").fails_plainly(1, "it names NEGATIVE, POSITIVE");
    assert!(storage.take_log().is_empty());
}
