//! Anthropic's keys and profiles.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::script;
use super::stand_in::{Answer, Asked, StandIn, ok, refuse};
use crate::workspace::{Finish, Workspace};

const TOKENS: &str = "anthropic/credentials/work.json";

fn answer(asked: &Asked) -> Answer {
    match (asked.path.as_str(), asked.headers.get("authorization").map(String::as_str)) {
        ("/v1/oauth/token", _) if asked.body["refresh_token"] == "first" => {
            ok(json!({ "access_token": "renewed-token", "refresh_token": "second", "expires_in": 3600 }))
        }
        ("/v1/messages", Some(key)) if key != "Bearer stale-token" => {
            ok(json!({ "content": [{ "type": "text", "text": &key[7..12] }], "stop_reason": "end_turn" }))
        }
        _ => refuse(401, "", "authentication_error", "who?"),
    }
}

fn logged_in(server: &StandIn, expires_at: u64) -> Workspace {
    let config = json!({ "authentication": { "type": "user_oauth", "client_id": "c" }, "base_url": server.url, "workspace_id": "w" });
    let tokens =
        json!({ "version": "1.0", "access_token": "stale-token", "refresh_token": "first", "expires_at": expires_at });
    let workspace = Workspace::with(&[("anthropic/active_config", "work\n")]);
    workspace.write("anthropic/configs/work.json", config.to_string());
    workspace.write(TOKENS, tokens.to_string());
    std::fs::set_permissions(workspace.path(TOKENS), PermissionsExt::from_mode(0o600)).unwrap();
    workspace
}

#[test]
fn a_token_that_has_expired_or_is_refused_is_renewed_once_and_written_back() {
    for expires_at in [1, 9_999_999_999] {
        let server = StandIn::start(answer);
        let workspace = logged_in(&server, expires_at);
        let code = format!(
            "assert(model.spec:find('{}', 1, true)) task.map(upto(20), function(n) model:chat('q' .. n) end)",
            server.url
        );
        script(&workspace, "anthropic", &code, &[]).outcome().exits(0);
        let asked = server.take();
        assert_eq!(asked.iter().filter(|asked| asked.path == "/v1/oauth/token").count(), 1);
        let headers = ["authorization", "anthropic-beta", "anthropic-workspace-id"]
            .map(|name| asked.last().unwrap().headers[name].as_str());
        assert_eq!(headers, ["Bearer renewed-token", "oauth-2025-04-20", "w"]);
        let tokens = workspace.read_json(TOKENS);
        assert_eq!((&tokens["refresh_token"], &tokens["version"]), (&json!("second"), &json!("1.0")));
        assert_eq!(workspace.path(TOKENS).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn variables_come_before_a_profile_and_an_empty_one_is_unset() {
    let server = StandIn::start(answer);
    let workspace = logged_in(&server, 1);
    for (key, token, used) in [("key-1", "token", "key-1"), ("", "token", "token"), ("", "", "renew")] {
        let mut command = script(&workspace, &server.anthropic(), "return model:chat('a').text", &["--no-cache"]);
        command.env("ANTHROPIC_API_KEY", key).env("ANTHROPIC_AUTH_TOKEN", token);
        assert_eq!(command.outcome().exits(0).json()["result"], used);
    }
}

#[test]
fn with_no_key_the_message_says_how_to_give_one() {
    let outcome = super::run(&Workspace::new(), &StandIn::start(answer).anthropic(), "model:chat('a')", &[]);
    outcome.exits(1).says("set ANTHROPIC_API_KEY, or run `ant auth login`");
}
