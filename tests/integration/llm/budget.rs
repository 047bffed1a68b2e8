//! `--max-tokens-total` and `--max-cost`. Each of the stand-in's replies takes 15 tokens.

use std::time::Duration;

use serde_json::{Value, json};

use super::run;
use super::stand_in::{StandIn, completion, echo, ok};
use crate::workspace::Workspace;

const STUDY: &str = "require('warrant.run').id()
    task.try_map(upto(100), function(n) return model:chat({ user = 'q' .. n, max_tokens = 5 }) end)";

fn delaying_server() -> StandIn {
    StandIn::start(|asked| {
        std::thread::sleep(Duration::from_millis(10));
        echo(asked)
    })
}

#[test]
fn calls_in_flight_count_and_a_resumed_run_goes_on_from_what_it_spent() {
    let (workspace, server) = (Workspace::new(), delaying_server());
    let study = |cap| run(&workspace, &server.openai(), STUDY, &["--max-tokens-total", cap]);
    study("600").exits(1).says("the budget of --max-tokens-total 600 is used up");
    let bought = server.count();
    assert!((34..=40).contains(&bought), "{bought}");
    study("600").exits(1);
    assert_eq!(server.count(), bought);
    let usage = study("1600").exits(0).json()["usage"].take();
    assert_eq!(server.count(), 100);
    assert_eq!(usage["input_tokens"], json!(1000));
    assert_eq!(usage["new"]["replies"], json!(100 - bought));
    study("1").exits(0);
}

#[test]
fn a_resumed_run_that_skips_finished_work_still_counts_it_until_it_completes() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    let code = "local done = fs.exists('done') and #fs.read('done') or 0
        for n = done + 1, done // 20 * 20 + 20 do model:chat({ user = 'q' .. n, max_tokens = 5 }) fs.append('done', '.') end";
    let study = |cap| run(&workspace, &server.openai(), code, &["--max-tokens-total", cap]);
    for _ in 0..2 {
        study("200").exits(1).says("135 tokens spent");
    }
    workspace.write("warrant.lua", "return { prices = { ['openai:m'] = { input = 1000, output = 2000 } } }");
    run(&workspace, &server.openai(), code, &["--max-cost", "0.3"]).exits(1).says("$0.270 spent");
    study("400").exits(0);
    study("400").exits(0);
    assert_eq!(server.count(), 40);
}

#[test]
fn a_cost_cap_needs_a_price_and_an_unknown_cost_is_null() {
    let (workspace, server) = (Workspace::new(), delaying_server());
    let study = |options| run(&workspace, &server.openai(), STUDY, options);
    study(&["--max-cost", "5"]).exits(1).says("the price of openai:m is unknown");
    assert_eq!(server.count(), 0);

    workspace.write("warrant.lua", "return { prices = { ['openai:m'] = { input = 1000, output = 2000 } } }");
    let cost =
        study(&["--max-cost", "1"]).exits(1).says("--max-cost 1 is used up").json()["usage"]["cost"].as_f64().unwrap();
    assert!((0.9..=1.0).contains(&cost) && (cost - 0.02 * server.count() as f64).abs() < 1e-9, "{cost}");

    workspace.write("warrant.lua", "return {}");
    assert_eq!(study(&[]).exits(0).says("cost unknown").json()["usage"]["cost"], Value::Null);
}

#[test]
fn a_server_that_adds_to_the_prompt_or_counts_nothing_cannot_pass_the_cap() {
    for (usage, most_calls) in [
        (json!({ "prompt_tokens": 995, "completion_tokens": 5 }), 4),
        (json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1000 }), 4),
        (json!({ "prompt_tokens": 0, "completion_tokens": 0 }), 63),
        (Value::Null, 63),
    ] {
        let server = StandIn::start(move |_| {
            let mut reply = completion(json!({ "content": "ok" }), "stop");
            reply["usage"] = usage.clone();
            ok(reply)
        });
        let after_another =
            format!("llm.open('{}'):chat({{ user = 'a', max_tokens = 10 / 2 }}) {STUDY}", delaying_server().openai());
        run(&Workspace::new(), &server.openai(), &after_another, &["--max-tokens-total", "4500"])
            .exits(1)
            .says("is used up");
        assert!((most_calls - 1..=most_calls).contains(&server.count()), "{}", server.count());
    }
}
