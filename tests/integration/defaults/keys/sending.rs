//! Where keys go. The other hosts are made up, and a proxy on loopback takes their requests.

use super::{KEY, run};
use crate::server::{Request, Server, reply};
use crate::workspace::{Outcome, Workspace};

const CHAT: &str = "require('warrant.llm').open(...):chat('a')";
const VENDORS_VARIABLES: [&str; 5] = [
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "TINKER_API_KEY",
    "CLOUDFLARE_ACCESS_CLIENT_SECRET",
];

/// Whether a path or a header has the text.
fn holds(requests: &[Request], text: &str) -> bool {
    format!("{requests:?}").contains(text)
}

/// With every vendor's key set. Gives what the proxy saw too.
fn through_proxy(workspace: &Workspace, variables: &[(&str, &str)], code: &str, spec: &str) -> (Outcome, Vec<Request>) {
    let proxy = Server::always(401);
    let all = [&VENDORS_VARIABLES.map(|name| (name, KEY))[..], &[("ALL_PROXY", &proxy.url)], variables].concat();
    (run(workspace, &all, &["run", "-e", code, spec]), proxy.take())
}

#[test]
fn another_host_gets_no_vendors_key_and_its_refusal_names_the_variable_for_it() {
    for vendor in ["openai", "anthropic"] {
        let spec = format!("{vendor}:m@http://my-models.invalid/v1");
        let (outcome, sent) = through_proxy(&Workspace::new(), &[], CHAT, &spec);
        outcome.exits(1).says("no key was sent").says("set WARRANT_KEY_MY__MODELS_INVALID");
        assert!(holds(&sent, "my-models.invalid") && !holds(&sent, KEY), "{sent:?}");
    }
}

#[test]
fn a_profiles_token_stays_with_the_profiles_own_server() {
    let config = r#"{"authentication": {"type": "user_oauth"}}"#;
    let tokens = format!(r#"{{"access_token": "{KEY}"}}"#);
    let workspace =
        Workspace::with(&[("anthropic/configs/default.json", config), ("anthropic/credentials/default.json", &tokens)]);
    let unset = [("ANTHROPIC_API_KEY", ""), ("ANTHROPIC_AUTH_TOKEN", "")];
    let (outcome, sent) = through_proxy(&workspace, &unset, CHAT, "anthropic:m@http://models.invalid");
    outcome.exits(1).says("no key was sent");
    assert!(holds(&sent, "models.invalid") && !holds(&sent, KEY), "{sent:?}");
}

#[test]
fn tinkers_key_and_its_gateways_secret_go_only_to_a_server_that_is_named_for_them() {
    let (spec, base) = ("tinker:lab/m@http://trainer.invalid", ("TINKER_BASE_URL", "http://trainer.invalid"));
    let (outcome, sent) = through_proxy(&Workspace::new(), &[("HF_HUB_OFFLINE", "1")], CHAT, spec);
    outcome.exits(1).says("set WARRANT_KEY_TRAINER_INVALID");
    assert!(holds(&sent, "trainer.invalid") && !holds(&sent, KEY), "{sent:?}");
    let sent = through_proxy(&Workspace::new(), &[("HF_HUB_OFFLINE", "1"), base], CHAT, spec).1;
    assert!(sent.iter().any(|request| request.header("x-api-key") == KEY), "{sent:?}");
}

#[test]
fn a_host_gets_the_key_that_is_named_for_it_and_one_that_looks_like_it_gets_none() {
    let bearer = |variables: &[(&str, &str)], code: &str, base: &str| {
        let (outcome, sent) = through_proxy(&Workspace::new(), variables, code, &format!("openai:m@{base}"));
        outcome.exits(1).says("401");
        sent.iter().find_map(|request| request.header("authorization").strip_prefix("Bearer ")).map(String::from)
    };
    let own = [("WARRANT_KEY_API_MODELS_INVALID", "its-own")];
    assert_eq!(bearer(&own, CHAT, "http://api.models.invalid/v1").unwrap(), "its-own");
    assert_eq!(bearer(&own, CHAT, "http://api-models.invalid/v1"), None);

    let named = [("OPENAI_BASE_URL", "http://gateway.invalid/ours/v1")];
    assert_eq!(bearer(&named, CHAT, "http://gateway.invalid/ours/v1/").unwrap(), KEY);
    for base in
        ["http://gateway.invalid/ours2/v1", "http://gateway.invalid:81/ours/v1", "http://gateway.invalid.invalid"]
    {
        assert_eq!(bearer(&named, CHAT, base), None, "{base}");
    }

    let code = "require('warrant.llm').open(..., { key_variable = 'OTHER' }):chat('a')";
    assert_eq!(bearer(&[("OTHER", "chosen")], code, "http://models.invalid").unwrap(), "chosen");
}

#[test]
fn a_key_for_loopback_passes_no_proxy() {
    let (server, workspace) = (Server::always(401), Workspace::new());
    let get = format!("require('warrant.http').get(..., {{ headers = {{ ['x-api-key'] = '{KEY}' }} }})");
    let load = "require('warrant.models').nli('lab/tiny'):max_tokens()";
    let hub = [("HF_ENDPOINT", &*server.url), ("HF_TOKEN", KEY), ("HF_HUB_CACHE", "hub"), ("HF_HUB_OFFLINE", "")];
    for (code, start) in [(CHAT, "openai:m@"), (CHAT, "anthropic:m@"), (CHAT, "tinker:lab/m@"), (&get, ""), (load, "")]
    {
        let (outcome, proxied) = through_proxy(&workspace, &hub, code, &format!("{start}{}", server.url));
        outcome.exits(1);
        assert!(proxied.is_empty(), "{start}{code}");
        assert!(holds(&server.take(), KEY), "{start}{code}");
    }
}

#[test]
fn a_redirect_to_another_server_takes_no_key_along() {
    let other = Server::always(200);
    let moved = format!("{}/moved", other.url);
    let first = Server::start(move |_| reply(307, &[("location", &moved)], ""));
    let headers = format!("{{ headers = {{ ['x-api-key'] = '{KEY}', accept = 'text/plain' }} }}");
    for call in [format!("get(..., {headers})"), format!("download(..., 'file', {headers})")] {
        let code = format!("require('warrant.http').{call}");
        run(&Workspace::new(), &[], &["run", "-e", &code, &format!("{}/?token={KEY}", first.url)]).exits(0);
        let sent = other.take();
        assert!(
            sent[0].method == "GET" && sent[0].path == "/moved" && holds(&sent, "text/plain") && !holds(&sent, KEY),
            "{sent:?}"
        );
    }
}
