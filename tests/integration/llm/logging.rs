//! `WARRANT_LOG`

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use super::script;
use super::stand_in::{StandIn, refuse, say};
use crate::server::{Server, reply};
use crate::workspace::{Finish, Outcome, Workspace};

const KEY: &str = "sk-Zq8xLm29PvTr41Kd7Ws0";
const CHAT: &str = "return model:chat('a private prompt').text";

fn logged(mut command: Command, setting: &str) -> Outcome {
    command.env("WARRANT_LOG", setting).env("OPENAI_API_KEY", KEY).outcome()
}

#[test]
fn the_log_shows_requests_retries_and_the_cache_and_can_be_narrowed() {
    let has_refused = AtomicBool::new(false);
    let server = StandIn::start(move |_| match has_refused.swap(true, Ordering::Relaxed) {
        false => refuse(429, "retry-after: 0\r\n", "rate_limit_error", &format!("slow down, {KEY}")),
        true => say("hello"),
    });
    let workspace = Workspace::new();
    let chat = |setting| logged(script(&workspace, &server.openai(), CHAT, &[]), setting);
    let first = chat("trace");
    first.exits(0).says("miss key=").says("status=429").says("retrying cause=Overloaded").says("status=200");
    assert_eq!(first.json()["result"], "hello");
    assert!(!first.stderr.contains(KEY) && !first.stderr.contains("slow down"), "{}", first.stderr);

    chat("warrant::cache=debug").exits(0).says("hit key=");
    let quiet = chat("");
    assert!(!quiet.exits(0).stderr.contains("warrant::"), "{}", quiet.stderr);
    assert!(!chat("warrant::net=debug").exits(0).stderr.contains("warrant::cache"));
}

#[test]
fn no_part_of_a_request_that_may_hold_a_key_reaches_the_log() {
    let target = Server::always(200);
    let location = target.url.replace("://", "://user:swordfish@") + "/moved?grant=letmein";
    let server = Server::start(move |_| reply(307, &[("Location", &location)], ""));
    let url = server.url.replace("://", "://me:hunter@") + "/" + KEY;
    let code = "require('warrant.http').post(..., { query = { q = 'sesame' }, headers = { a = 'abracadabra' }, body = 'plugh' })";
    let workspace = Workspace::new();
    let outcome = logged(workspace.command(&["run", "-e", code, &url]), "trace");
    outcome.exits(0).says("/[key:OPENAI_API_KEY] status=307").says("/moved status=200");
    for secret in [KEY, "swordfish", "letmein", "hunter", "sesame", "abracadabra", "plugh"] {
        assert!(!outcome.stderr.contains(secret), "{secret} is in:\n{}", outcome.stderr);
    }
    // The HTTP client has events of its own.
    assert!(outcome.stderr.lines().all(|line| line.contains(" warrant::")), "{}", outcome.stderr);
}

#[test]
fn a_bad_setting_is_refused() {
    let workspace = Workspace::new();
    for setting in ["verbose", "1", "warrant::net=loud", "hyper_util=debug"] {
        let outcome = logged(workspace.command(&["run", "-e", "return 1"]), setting);
        outcome.fails_plainly(2, &format!("WARRANT_LOG cannot be '{setting}'"));
    }
}
