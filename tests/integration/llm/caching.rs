//! What hits the cache, what misses it, and what `--offline` says of a miss.

use std::time::Duration;

use serde_json::json;

use super::stand_in::{StandIn, echo, say};
use super::{result, run};
use crate::workspace::{CACHE, Workspace};

#[test]
fn five_samples_are_five_calls_and_each_is_cached() {
    let (workspace, server) = (Workspace::new(), StandIn::start(|asked| say(&asked.number.to_string())));
    let code = "return task.map(upto(10), function(n) return model:chat({ user = 'a', sample = n % 5 + 1 }).text end)";
    let first = result(&workspace, &server.openai(), code);
    assert_eq!(first.as_array().unwrap().iter().collect::<std::collections::HashSet<_>>().len(), 5);
    assert_eq!((result(&workspace, &server.openai(), code), server.count()), (first, 5));
}

#[test]
fn slow_whatever_can_change_a_reply_misses_the_cache_and_nothing_else_does() {
    let (workspace, server, other) = (Workspace::new(), StandIn::start(|_| say("{}")), StandIn::start(echo));
    let sends = |spec: &str, request: &str, options: &[&str]| {
        run(&workspace, spec, &format!("model:chat({{ {request} }})"), options).exits(0);
        server.take().len() + other.take().len()
    };
    for request in [
        "user = 'a'",
        "user = 'a', system = 's'",
        "user = 'a', temperature = 0",
        "user = 'a', temperature = 0.5",
        "user = 'a', max_tokens = 5",
        "user = 'a', schema = { type = 'object' }",
        "user = 'a', schema = { type = 'object', properties = {} }",
        "user = 'a', tools = { { name = 't' } }",
        "user = 'a', tools = { { name = 't', description = 'd' } }",
        "user = 'a', extra = { min_p = 0.1 }",
    ] {
        assert_eq!([0, 1].map(|_| sends(&server.openai(), request, &[])), [1, 0], "{request}");
    }
    assert_eq!(sends(&format!("{}?deployment=b", server.openai()), "user = 'a'", &[]), 1);
    assert_eq!(sends(&other.openai(), "user = 'a'", &[]), 1);
    assert_eq!(sends(&server.openai().replace(":m@", ":n@"), "user = 'a'", &[]), 1);
    assert_eq!(sends(&server.openai(), "user = 'a'", &["--seed", "1"]), 1);
    assert_eq!(sends(&server.openai(), "user = 'a', temperature = 0", &["--seed", "1"]), 0);
    let same = "messages = { { role = 'user', content = 'a' } }, sample = 1, stream = true, cache_prompt = true";
    assert_eq!(sends(&format!("{}/", server.openai()), same, &[]), 0);
}

#[test]
fn offline_answers_from_the_cache_and_shows_how_a_miss_differs() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    let study = |verb: &str, options| {
        let code = format!(
            "return task.map(upto(20), function(n)
                return model:chat(('Some padding. '):rep(30) .. '{verb} claim ' .. (21 - n) .. ' now.').text
            end, {{ concurrency = 1 }})"
        );
        run(&workspace, &server.openai(), &code, options)
    };
    study("Check", &["--offline"]).exits(1).says("nothing like it has been recorded");
    let online = study("Check", &[]).exits(0).json();
    assert_eq!(study("Check", &["--offline"]).exits(0).json(), online);
    let missed = study("Judge", &["--offline"]);
    missed
        .exits(1)
        .says("messages[1].content\n    recorded: ...")
        .says("Check claim 20 now.\"\n")
        .says("Judge claim 20 now.\"\n");
    run(&workspace, &server.openai(), "pcall(model.chat, model, 'new')", &["--offline"])
        .exits(1)
        .says("--offline has no reply");
    assert_eq!(server.count(), 20);
}

#[test]
fn a_reply_that_is_on_its_way_when_the_script_fails_is_still_cached() {
    let workspace = Workspace::new();
    let sent = workspace.path("sent");
    let server = StandIn::start(move |asked| {
        std::fs::write(&sent, "").unwrap();
        std::thread::sleep(Duration::from_millis(500));
        echo(asked)
    });
    let code = "task.map(upto(2), function(n)
        if n == 1 then return model:chat('a') end
        while not fs.exists('sent') do task.sleep(0.01) end
        error('a slip')
    end)";
    run(&workspace, &server.openai(), code, &[]).exits(1).says("a slip");
    assert_eq!(
        result(&workspace, &server.openai(), "return task.map({ 1 }, function() return model:chat('a').text end)"),
        json!(["re: a"])
    );
    assert_eq!(server.count(), 1);
}

#[test]
fn the_cache_holds_a_long_conversation_once() {
    let (workspace, server) = (Workspace::new(), StandIn::start(|_| say("ok")));
    let code = "local messages = {}
        for n = 1, 40 do
            table.insert(messages, { role = 'user', content = (n .. ' '):rep(10000) })
            table.insert(messages, model:chat({ messages = messages }).message)
        end";
    run(&workspace, &server.openai(), code, &[]).exits(0);
    // The texts are 1.1 MB, and all the requests 22 MB.
    assert!(workspace.path(CACHE).metadata().unwrap().len() < 2_000_000);
}
