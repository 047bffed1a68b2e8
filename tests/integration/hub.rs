//! The hub client, against loopback servers.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::server::{Reply, Request, Server, listen, reply};
use crate::workspace::{Outcome, Workspace, sha256};

const WEIGHTS: &str = "not really weights";
const REPO: &str = "hub/models--lab--tiny";
const COMMIT: (&str, &str) = ("X-Repo-Commit", "c0ffee");

fn config() -> Value {
    json!({
        "model_type": "bert", "vocab_size": 2, "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1,
        "num_attention_heads": 1, "max_position_embeddings": 77, "type_vocab_size": 2,
        "id2label": { "0": "entailment", "1": "neutral", "2": "contradiction" },
    })
}

fn tokenizer() -> Value {
    json!({
        "model": { "type": "WordLevel", "vocab": { "a": 0, "?": 1 }, "unk_token": "?" },
        "pre_tokenizer": { "type": "Whitespace" },
    })
}

fn file_of(request: &Request) -> &str {
    request.path.rsplit('/').next().unwrap()
}

/// What a hub with only the model `lab/tiny` answers.
fn usual(request: &Request) -> Reply {
    match file_of(request) {
        _ if !request.path.starts_with("/lab/tiny/resolve/") => reply(401, &[], ""),
        "config.json" => reply(200, &[COMMIT, ("ETag", "\"aa\"")], config().to_string()),
        "tokenizer.json" => reply(200, &[COMMIT, ("ETag", "W/\"bb\"")], tokenizer().to_string()),
        "model.safetensors" => reply(200, &[COMMIT, ("ETag", &sha256(WEIGHTS))], WEIGHTS),
        _ => reply(404, &[COMMIT, ("X-Error-Code", "EntryNotFound")], ""),
    }
}

/// The same, except where `special` answers.
fn hub(mut special: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> Server {
    Server::start(move |request| special(request).unwrap_or_else(|| usual(request)))
}

fn run(workspace: &Workspace, variables: &[(&str, &str)], code: &str) -> Outcome {
    let usual = [("HF_HUB_CACHE", "hub"), ("HF_TOKEN", "t0ken"), ("HF_HUB_OFFLINE", "")];
    workspace
        .run_with(&[&usual, variables].concat(), &["run", "-e", &format!("return require('warrant.models').{code}")])
}

pub fn ask_hub(workspace: &Workspace, hub: &Server, name: &str, call: &str) -> Outcome {
    run(workspace, &[("HF_ENDPOINT", &hub.url)], &format!("nli('{name}'):{call}"))
}

fn load(workspace: &Workspace, hub: &Server) -> Outcome {
    ask_hub(workspace, hub, "lab/tiny", "max_tokens()")
}

#[test]
fn a_model_is_downloaded_once_into_the_shared_layout_and_its_storage_gets_no_token() {
    let storage = Server::start(|request| {
        reply(if request.header("authorization").is_empty() { 200 } else { 400 }, &[], WEIGHTS)
    });
    let location = storage.url.clone();
    let hub = hub(move |request| match file_of(request) {
        _ if request.header("authorization") != "Bearer t0ken" => Some(reply(401, &[], "")),
        "model.safetensors" => {
            Some(reply(302, &[COMMIT, ("X-Linked-ETag", &sha256(WEIGHTS)), ("Location", &location)], ""))
        }
        _ => None,
    });
    let workspace = Workspace::new();
    load(&workspace, &hub).exits(0).prints("77");
    assert_eq!(workspace.read(&format!("{REPO}/refs/main")), "c0ffee");
    assert_eq!(workspace.read(&format!("{REPO}/snapshots/c0ffee/model.safetensors")), WEIGHTS);
    assert!(hub.take_log().contains(&"HEAD /lab/tiny/resolve/c0ffee/model.safetensors".into()));

    ask_hub(&workspace, &hub, "lab/tiny", "count_tokens('a a', 'b')").exits(0).prints("3");
    let broken = ask_hub(&workspace, &hub, "lab/tiny", "score('a', 'b')");
    broken.fails_plainly(1, "cannot use the model lab/tiny: its weights: ");
    assert_eq!((broken.stderr.lines().count(), hub.take_log().len()), (1, 0), "{}", broken.stderr);
}

#[test]
fn an_unfit_model_is_refused_before_any_weights() {
    let qwen = |key: &str, value: Value| json!({ "model_type": "qwen3", key: value });
    for (changes, call, reason) in [
        (json!({ "id2label": { "0": "NEGATIVE", "1": "POSITIVE" } }), "nli", "they are NEGATIVE, POSITIVE"),
        (json!({ "architectures": ["BertForMaskedLM"] }), "classifier", "it has no head that classifies texts"),
        (json!({ "architectures": ["BertForSequenceClassification"] }), "tagger", "no head that classifies tokens"),
        (json!({}), "reranker", "a reranker gives one number, and it gives 3"),
        (json!({ "model_type": "bart" }), "nli", "its model type is \"bart\""),
        (json!({ "auto_map": { "AutoModel": "own.Model" } }), "nli", "auto_map"),
        (qwen("is_causal", false.into()), "embedder", "is_causal = false"),
        (qwen("use_bidirectional_attention", true.into()), "embedder", "use_bidirectional_attention = true"),
        (qwen("auto_map", json!({ "AutoModel": "own.Model" })), "embedder", "auto_map"),
    ] {
        let mut config = config();
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let hub = hub(move |request| {
            (file_of(request) == "config.json").then(|| reply(200, &[COMMIT, ("ETag", "aa")], config.to_string()))
        });
        run(&Workspace::new(), &[("HF_ENDPOINT", &hub.url)], &format!("{call}('lab/tiny'):max_tokens()"))
            .fails_plainly(1, reason);
        assert!(hub.take().iter().all(|request| file_of(request) != "model.safetensors"), "{reason}");
    }
}

#[test]
fn slow_a_download_outlasts_a_rate_limit_an_outage_and_a_drop_every_15_mb() {
    const PIECE: usize = 15_000_000;
    let weights: Arc<Vec<u8>> = (0..7 * PIECE + 5).map(|index| (index % 251) as u8).collect::<Vec<_>>().into();
    let (digest, served, times) = (sha256(&*weights), weights.clone(), Arc::new(Mutex::new(Vec::new())));
    let asked = times.clone();
    let hub = Server::raw(move |request, mut stream| {
        let mut asked = asked.lock().unwrap();
        asked.extend((file_of(request) == "model.safetensors").then(Instant::now));
        let from = request.header("range").trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap_or(0);
        let (head, body) = match asked.len() {
            0 => usual(request),
            1 => reply(429, &[("RateLimit", "\"resolvers\";r=0;t=1")], ""),
            4 => reply(429, &[("Retry-After", "1")], ""),
            2 | 5 => reply(503, &[], ""),
            _ => reply(if from > 0 { 206 } else { 200 }, &[COMMIT, ("ETag", &digest)], &served[from..]),
        };
        stream.write_all(head.as_bytes())?;
        stream.write_all(&body[..if request.method == "HEAD" { 0 } else { body.len().min(PIECE) }])
    });
    let workspace = Workspace::new();
    load(&workspace, &hub).exits(0);
    assert!(std::fs::read(workspace.path(&format!("{REPO}/snapshots/c0ffee/model.safetensors"))).unwrap() == *weights);
    let times = times.lock().unwrap();
    assert_eq!(times.len(), 5 + 8);
    assert!([0, 3].iter().all(|limited| times[limited + 1] - times[*limited] >= Duration::from_secs(1)));
}

#[test]
fn only_the_hubs_own_word_marks_a_file_as_missing_for_python() {
    let mark = format!("{REPO}/.no_exist/c0ffee/tokenizer_config.json");
    let workspace = Workspace::new();
    load(&workspace, &hub(|_| None)).exits(0);
    assert!(workspace.path(&mark).exists());

    let mut is_first = true;
    let flaky = hub(move |request| {
        (file_of(request) == "tokenizer_config.json").then(|| match std::mem::take(&mut is_first) {
            true => reply(404, &[], ""),
            false => reply(200, &[COMMIT, ("ETag", "cc")], r#"{"model_max_length": 55}"#),
        })
    });
    let workspace = Workspace::new();
    load(&workspace, &flaky).exits(0).prints("77");
    assert!(!workspace.path(&mark).exists());
    load(&workspace, &flaky).exits(0).prints("55");
}

/// Removing the lock's file does what a file system does on which locks have no effect.
#[test]
fn slow_two_downloads_that_no_lock_keeps_apart_leave_one_whole_file() {
    let workspace = Workspace::new();
    let (lock, both) = (workspace.path(&format!("{REPO}/blobs/aa.part")), std::sync::Barrier::new(2));
    let gets = std::sync::atomic::AtomicUsize::new(0);
    let (started, first_has_started) = std::sync::mpsc::channel();
    let url = listen(move |mut stream| {
        let request = Request::read(&mut std::io::BufReader::new(&stream))?;
        let (head, body) = usual(&request);
        let body = if request.method == "HEAD" { &[] } else { &body[..] };
        stream.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat()).ok()?;
        if request.method == "GET"
            && file_of(&request) == "config.json"
            && gets.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2
        {
            let _ = (std::fs::remove_file(&lock), started.send(()));
            both.wait();
        }
        stream.write_all(&body[body.len() / 2..]).ok()
    });
    let load = || _ = run(&workspace, &[("HF_ENDPOINT", &url)], "nli('lab/tiny'):max_tokens()").exits(0).prints("77");
    std::thread::scope(|scope| {
        scope.spawn(load);
        first_has_started.recv().unwrap();
        load();
    });
    assert_eq!(workspace.read(&format!("{REPO}/blobs/aa")), config().to_string());
    assert_eq!(std::fs::read_dir(workspace.path(&format!("{REPO}/blobs"))).unwrap().count(), 3);
}

/// As Python leaves it, with no mark for the files that the model lacks.
fn left_by_python(main: &str) -> Workspace {
    let workspace = Workspace::new();
    for (file, text) in [
        ("config.json", config().to_string()),
        ("tokenizer.json", tokenizer().to_string()),
        ("model.safetensors", WEIGHTS.into()),
    ] {
        workspace.write(&format!("{REPO}/snapshots/c0ffee/{file}"), text);
    }
    workspace.write(&format!("{REPO}/refs/main"), main);
    workspace
}

#[test]
fn what_python_has_downloaded_works_offline_also_after_it_has_moved_on() {
    let offline = |workspace: &Workspace| run(workspace, &[("HF_HUB_OFFLINE", "1")], "nli('lab/tiny'):max_tokens()");
    let used = left_by_python("c0ffee");
    offline(&used).exits(0).prints("77");
    used.write(&format!("{REPO}/refs/main"), "beef");
    assert_eq!(offline(&used).exits(0).prints("77").stderr, "");
    let moved = left_by_python("beef");
    offline(&moved).exits(0).prints("77").says("is used as it was at c0ffee");
    assert!(!moved.path(&format!("{REPO}/refs/warrant")).exists());
}

#[test]
fn a_prompt_is_not_dropped_because_the_hub_cannot_be_asked_for_it() {
    let workspace = left_by_python("c0ffee");
    let count = |options| {
        run(&workspace, &[("HF_HUB_OFFLINE", "1")], &format!("embedder('lab/tiny', {options}):count_tokens('a')"))
    };
    count("nil").fails_plainly(1, "modules.json has not been downloaded");
    workspace.write(&format!("{REPO}/snapshots/c0ffee/modules.json"), r#"[{"path": "1", "type": "Pooling"}]"#);
    workspace.write(&format!("{REPO}/snapshots/c0ffee/1/config.json"), r#"{"pooling_mode": "mean"}"#);
    count("nil").exits(0).prints("1");
    count("{ prompt = 'query' }").exits(1).says("config_sentence_transformers.json has not been downloaded");
}

#[test]
fn a_name_may_state_a_revision() {
    let hub =
        hub(|request| request.path.contains("/v9/").then(|| reply(404, &[("X-Error-Code", "RevisionNotFound")], "")));
    let workspace = Workspace::new();
    ask_hub(&workspace, &hub, "lab/tiny@refs/pr/1", "max_tokens()").exits(0).prints("77");
    assert_eq!(hub.take_log()[0], "HEAD /lab/tiny/resolve/refs%2Fpr%2F1/config.json");
    assert_eq!(workspace.read(&format!("{REPO}/refs/refs/pr/1")), "c0ffee");
    assert!(!workspace.path(&format!("{REPO}/refs/main")).exists());
    ask_hub(&workspace, &hub, "lab/tiny@v9", "max_tokens()").fails_plainly(1, "no such revision");
    ask_hub(&workspace, &hub, "lab/tiny@../../x", "max_tokens()").fails_plainly(1, "there is no such folder");
}

#[test]
fn redirects_within_a_hub_and_from_a_mirror_are_followed() {
    let moved = hub(|request| match file_of(request) {
        "content" => Some(reply(200, &[], WEIGHTS)),
        "model.safetensors" => {
            Some(reply(307, &[COMMIT, ("X-Linked-Etag", &sha256(WEIGHTS)), ("Location", "/content")], "moved"))
        }
        _ => None,
    });
    load(&Workspace::new(), &moved).exits(0).prints("77");
    moved.take();
    let url = moved.url.clone();
    let mirror = Server::start(move |request| reply(308, &[("Location", &format!("{url}{}", request.path))], ""));
    load(&Workspace::new(), &mirror).exits(0).prints("77");
    assert!(moved.take().iter().all(|request| request.header("authorization").is_empty()));
}

#[test]
fn a_refusal_names_its_cause() {
    for (status, header, message) in [
        (401, ("X-Error-Code", "RepoNotFound"), "there is no such folder, and the hub has no such model"),
        (403, ("X-Error-Code", "GatedRepo"), "it is gated, and your token has no access"),
        (401, ("X-Error-Message", "User Access Token \"lab\" is expired"), "the hub has refused your token"),
    ] {
        load(&Workspace::new(), &hub(move |_| Some(reply(status, &[header], "")))).fails_plainly(1, message);
    }
}
