//! Servers that refuse, break off or hang.

use std::collections::HashSet;
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use super::stand_in::{Answer, Ending, StandIn, bad_request, chunk, echo, refuse};
use super::{result, run, run_on};
use crate::workspace::{Finish, Workspace, column};

const SOON: &str = "retry-after-ms: 5\r\n";

fn experiment(workspace: &Workspace, spec: &str, items: usize) -> std::process::Command {
    let code = format!(
        "local items = {{}} for n = 1, {items} do items[n] = n end
        return {{ items = items, row = function(n) return {{ text = require('warrant.llm').open('{spec}'):chat('q' .. n).text }} end }}"
    );
    let mut command = workspace.command(&["run", "-e", &code, "--json"]);
    command.env("OPENAI_API_KEY", "sk-a-secret-key");
    command
}

#[test]
fn slow_two_thousand_calls_survive_faults_and_two_processes_buy_each_once() {
    static ANSWERED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let server = StandIn::start(move |asked| match asked.number % 40 {
        3 => refuse(429, SOON, "rate_limit_error", "slow down"),
        13 => refuse(500, "", "api_error", "oops"),
        23 => refuse(503, SOON, "overloaded_error", "busy"),
        33 => Answer::Drop,
        _ => {
            ANSWERED.lock().unwrap().push(asked.last_text().to_owned());
            echo(asked)
        }
    });
    let workspace = Workspace::new();
    let texts = || -> Value {
        let outcome = experiment(&workspace, &server.openai(), 2000).outcome();
        column(&workspace.rows(&outcome.exits(0).json()), "text")
    };
    let expected: Value = (1..=2000).map(|n| format!("re: q{n}")).collect();
    std::thread::scope(|scope| {
        [scope.spawn(texts), scope.spawn(texts)].map(|one| assert_eq!(one.join().unwrap(), expected))
    });
    let answered = ANSWERED.lock().unwrap().clone();
    assert_eq!((answered.len(), answered.iter().collect::<HashSet<_>>().len()), (2000, 2000));
    let asked = server.take();
    assert!(
        asked.len() >= 2220 && asked.iter().all(|asked| asked.headers["authorization"] == "Bearer sk-a-secret-key")
    );

    assert_eq!(texts(), expected);
    assert!(server.take().is_empty());
    assert_eq!(workspace.holders("a-secret-key"), [""; 0]);
}

#[test]
fn a_bad_key_or_an_empty_quota_stops_the_run_at_once() {
    for (status, kind, message) in [
        (401, "authentication_error", "the key was refused"),
        (429, "insufficient_quota", "quota or credit is used up"),
        (400, "billing_error", "quota or credit is used up"),
    ] {
        let server =
            StandIn::start(move |asked| refuse(status, "", kind, &format!("no: {}", asked.headers["authorization"])));
        let workspace = Workspace::new();
        let outcome = experiment(&workspace, &server.openai(), 500).outcome();
        assert_eq!(outcome.exits(1).says(message).says("no: Bearer [key]").json()["rows"], 0);
        assert!(server.count() <= 64, "{}", server.count());
        assert_eq!(workspace.holders("a-secret-key"), [""; 0]);
        run_on(&StandIn::start(move |_| refuse(status, "", kind, "no")), "pcall(model.chat, model, 'a') return 1")
            .exits(1);
    }
}

#[test]
fn a_refused_request_fails_only_its_item_and_is_not_repeated_or_cached() {
    let server = StandIn::start(|asked| match asked.last_text() {
        "q2" => bad_request("too long: my credit balance"),
        "q3" => refuse(500, "x-should-retry: false\r\n", "api_error", "for good"),
        _ => echo(asked),
    });
    let workspace = Workspace::new();
    for sent in [4, 2] {
        let summary = experiment(&workspace, &server.openai(), 4).outcome().exits(1).json();
        let errors = json!([
            null,
            "openai:m: the server answered 400: too long: my credit balance",
            "openai:m: the server answered 500: for good",
            null
        ]);
        assert_eq!((column(&workspace.rows(&summary), "error"), server.take().len()), (errors, sent));
    }
    let replayed = experiment(&workspace, &server.openai(), 4).arg("--offline").outcome();
    assert_eq!((&replayed.exits(1).says("400: too long").json()["rows"], server.take().len()), (&json!(4), 0));
}

#[test]
fn slow_a_retry_waits_as_long_as_the_server_asks_and_retries_end() {
    let server = StandIn::start(|asked| {
        refuse(429, if asked.number == 0 { "retry-after: 2\r\n" } else { SOON }, "rate_limit_error", "wait")
    });
    run_on(&server, "llm.open(spec, { retries = 3 }):chat('a')").exits(1).says("429: wait (after 4 attempts)");
    let asked = server.take();
    assert!(asked.len() == 4 && asked[1].time - asked[0].time >= Duration::from_secs(2));
}

#[test]
fn slow_a_stream_that_fails_stops_or_hangs_is_asked_for_again() {
    let server = StandIn::start(|asked| {
        let start = || vec![chunk(json!({ "content": "Half" }), None)];
        let overload = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
        match asked.number {
            0 => Answer::Events([start(), vec![overload]].concat(), Ending::Done),
            1 => Answer::Events(start(), Ending::Closed),
            2 => Answer::Events(start(), Ending::Hang),
            3 => Answer::Events(start(), Ending::Done),
            4 => Answer::Events([start(), vec![chunk(json!({}), Some("error"))]].concat(), Ending::Done),
            _ => Answer::Events(
                vec![json!({ "type": "ping" }), chunk(json!({ "content": "Whole" }), Some("stop"))],
                Ending::Done,
            ),
        }
    });
    let code = "local shown = ''
        local reply = llm.open(spec, { timeout = 2 }):chat({ user = 'a', on_text = function(piece, is_first) shown = (is_first and '' or shown) .. piece end })
        return { reply.text, shown }";
    assert_eq!(result(&Workspace::new(), &server.openai(), code), json!(["Whole", "Whole"]));
    assert_eq!(server.count(), 6);
}

#[test]
fn slow_a_whole_reply_that_cannot_be_read_is_not_bought_over_and_over() {
    let server = StandIn::start(|_| Answer::Whole(200, "", json!({ "choices": [] })));
    run_on(&server, "model:chat('a')").exits(1).says("holds no message (after 3 attempts)");
}

#[test]
fn an_anthropic_stream_without_its_stop_reason_is_no_reply() {
    let server = StandIn::start(|asked| {
        let mut events = vec![
            json!({ "type": "message_start", "message": { "role": "assistant", "content": [], "usage": { "input_tokens": 4, "cache_read_input_tokens": 96 } } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": format!("try {}", asked.number) } }),
        ];
        let end = json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 2, "input_tokens": null } });
        events.extend((asked.number > 0).then_some(end));
        Answer::Events(events, Ending::Closed)
    });
    let reply = result(&Workspace::new(), &server.anthropic(), "return model:chat({ user = 'a', stream = true })");
    assert_eq!(reply["text"], json!("try 1"));
    assert_eq!(reply["cost"], json!((4.0 * 5.0 + 96.0 * 0.5 + 2.0 * 25.0) / 1e6));
    assert_eq!(reply["usage"], json!({ "input_tokens": 100, "output_tokens": 2, "cache_read_tokens": 96 }));
}

#[test]
fn a_silent_server_times_out_and_a_missing_one_ends_the_run() {
    let workspace = Workspace::with(&[("warrant.lua", "return { llm = { timeout = 0.2, retries = 1 } }")]);
    let server = StandIn::start(|_| Answer::Hang);
    run(&workspace, &server.openai(), "model:chat('a')", &[])
        .exits(1)
        .says("sent nothing for 0.2 s (after 2 attempts)");
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let outcome = experiment(&workspace, &format!("openai:m@http://{closed}/v1"), 200).outcome();
    assert_eq!(outcome.exits(1).says("refused").json()["rows"], 0);
}

#[test]
fn slow_concurrency_backs_off_under_load_and_recovers() {
    let answered = AtomicUsize::new(0);
    let server = StandIn::start(move |asked| {
        if answered.load(SeqCst) < 300 && asked.under_way > 4 {
            return refuse(429, SOON, "rate_limit_error", "too many");
        }
        answered.fetch_add(1, SeqCst);
        std::thread::sleep(Duration::from_millis(30));
        echo(asked)
    });
    experiment(&Workspace::new(), &server.openai(), 900).outcome().exits(0);
    let asked = server.take();
    // With no backing off, each of the 300 would be refused many times over.
    assert!(asked.len() < 900 + 2 * 300, "{}", asked.len());
    assert!(asked[asked.len() - 200..].iter().any(|asked| asked.under_way > 12));
}
