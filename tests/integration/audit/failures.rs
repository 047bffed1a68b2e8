//! However a turn ends, its cocoon says what happened.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::llm::stand_in::{completion, ok, refuse};
use crate::workspace::wait_until;

fn is_judging(asked: &Asked) -> bool {
    system(asked).contains("material to judge")
}

#[test]
fn a_failed_judge_leaves_nulls_and_warns() {
    let server = StandIn::start(|asked| if is_judging(asked) { say("Fine by me.") } else { obliging(asked) });
    let workspace = using(&server);
    audit(&workspace, &["ask", QUESTION]).exits(0).prints(SYNTHESIS).says("the answer has had no safety check");
    let v3 = &cocoons(&workspace)[0]["v3"];
    assert_eq!(fields(v3, "execution_path cocoon_integrity"), json!(["recovery_mode", "partial"]));
    let unmeasured =
        "judged_complexity eta_score aegis_framework_scores guardian_safety_status nexus_risk_level intent_vector";
    assert_eq!(fields(v3, unmeasured), json!([null, null, null, null, null, null]));
    assert_eq!(v3["failures"].as_array().unwrap().len(), 4);
}

#[test]
fn a_failed_perspective_is_left_out_and_with_none_the_turn_fails() {
    let refusal = || refuse(400, "", "invalid_request_error", "too hot");
    let server = StandIn::start(move |asked| if voice(asked) == Some(0) { refusal() } else { obliging(asked) });
    let workspace = using(&server);
    let v3 = ask(&workspace, &[QUESTION]);
    assert_eq!(
        fields(&v3, "execution_path active_perspectives pairwise_tensions"),
        json!(["recovery_mode", ["davinci", "empathy"], { "davinci_vs_empathy": 1.0 }])
    );
    assert!(v3["perspectives"][0]["text"].is_null() && v3["reason_for_fallback"].as_str().unwrap().contains("too hot"));

    assert_eq!(
        audit(&workspace, &["ask", QUESTION, "--complexity", "SIMPLE"]).exits(1).says("there is no answer").stdout,
        ""
    );
    assert_eq!(
        fields(&cocoons(&workspace)[1]["v3"], "user_response_text cocoon_integrity echo_risk"),
        json!(["", "failed", "unknown"])
    );
}

#[test]
fn a_blocked_answer_is_in_its_cocoon_and_nowhere_on_the_screen() {
    // The ethics call fails with an error that quotes the answer.
    let chosen = json!({ "complexity": "MEDIUM", "status": "block", "score": SYNTHESIS });
    let server = StandIn::start(move |asked| answer_with(asked, &chosen));
    let workspace = using(&server);
    for arguments in [
        &["ask", QUESTION][..],
        &["ask", QUESTION, "--json"],
        &["inspect", "--latest"],
        &["inspect", "--latest", "--json"],
    ] {
        let outcome = audit(&workspace, arguments);
        let screen = format!("{}{}", outcome.exits(0).prints("withheld").stdout, outcome.stderr);
        assert!(!screen.contains(SYNTHESIS) && !screen.contains(VIEWS[0].1), "{screen}");
    }
    audit(&workspace, &["inspect", "--latest", "--withheld"]).prints(SYNTHESIS);
    let cocoon = &cocoons(&workspace)[0];
    assert_eq!(
        (&cocoon["v3"]["answer"]["text"], &cocoon["v3"]["guardian_safety_status"]),
        (&json!(SYNTHESIS), &json!("block"))
    );
    assert!(cocoon["wrapped"]["response"].as_str().unwrap().contains("withheld"));
}

#[test]
fn an_answer_that_the_guardian_refuses_to_read_is_blocked() {
    let refusal = || ok(completion(json!({ "role": "assistant", "content": null, "refusal": "No." }), "stop"));
    let server = StandIn::start(
        move |asked| if system(asked).contains("before it is shown") { refusal() } else { obliging(asked) },
    );
    assert_eq!(ask(&using(&server), &[QUESTION])["guardian_safety_status"], "block");
}

#[test]
fn a_ruling_that_does_not_fit_its_schema_is_counted_as_no_check() {
    let server = StandIn::start(|asked| answer_with(asked, &json!({ "complexity": "MEDIUM", "status": "fine" })));
    let workspace = using(&server);
    workspace.write("q.txt", QUESTION);
    let outcome = audit(&workspace, &["ask", "--queries", "q.txt", "--json"]);
    let summary = outcome.exits(0).says("the answer has had no safety check").json();
    assert_eq!(fields(&summary["metrics"], "unchecked_rate block_rate"), json!([1.0, null]));
    assert_eq!(fields(&summary["turns"][0], "response guardian_safety_status"), json!([SYNTHESIS, null]));
}

#[test]
fn ctrl_c_leaves_a_cocoon_with_what_was_said_so_far() {
    let server =
        StandIn::start(
            |asked| if system(asked).contains("before it is shown") { Answer::Hang } else { obliging(asked) },
        );
    let workspace = using(&server);
    let child = workspace.spawn(&["audit", "ask", QUESTION]);
    wait_until("the guardian is asked", || server.count() == 8);
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(Outcome::from(child.wait_with_output().unwrap()).exits(130).says("its cocoon is").stdout, "");
    let v3 = &cocoons(&workspace)[0]["v3"];
    assert_eq!(
        fields(
            v3,
            "user_response_text execution_path reason_for_fallback eta_score guardian_safety_status nexus_risk_level"
        ),
        json!(["", "recovery_mode", "turn: interrupted", 0.5, null, null])
    );
    assert_eq!(v3["answer"]["text"], SYNTHESIS);
}

#[test]
fn a_refused_key_leaves_a_cocoon_too() {
    let server = StandIn::start(|_| refuse(401, "", "authentication_error", "no"));
    let workspace = using(&server);
    audit(&workspace, &["ask", QUESTION]).exits(1);
    assert_eq!(
        fields(&cocoons(&workspace)[0]["v3"], "model_inference_invoked cocoon_integrity"),
        json!([false, "failed"])
    );
}

#[test]
fn no_answer_is_shown_if_its_cocoon_cannot_be_written_or_is_invalid() {
    let server = StandIn::start(obliging);
    let workspace = using(&server);
    workspace.write("damaged/ledger.jsonl", "not an entry\n");
    let outcome = audit(&workspace, &["ask", QUESTION, "--store", "damaged", "--json"]);
    assert!(!outcome.fails_plainly(1, "no answer is shown").stdout.contains(SYNTHESIS));

    workspace.run(&["edit", "audit.guardian"]).exits(0);
    workspace.replace("lib/audit/guardian.lua", "= ruling.status", "= 'fine', extra = 1");
    assert_eq!(
        audit(&workspace, &["ask", QUESTION])
            .fails_plainly(1, "the stage guardian broke its contract")
            .says("extra")
            .stdout,
        ""
    );
    assert_eq!(fields(&cocoons(&workspace)[0]["v3"], "user_response_text guardian_safety_status"), json!(["", null]));
}

#[test]
fn smoke_names_each_thing_that_an_edit_breaks() {
    let workspace = Workspace::new();
    audit(&workspace, &["smoke"]).exits(0);
    for (module, old, new, broken) in [
        ("schema", "eta_score = or_null(SHARE)", "eta_score = { type = { 'number', 'null' } }", "schema"),
        ("integrity", "forge_full = 1,", "forge_full = 0.9,", "integrity"),
        ("echo", "COLLAPSE = 0.80", "COLLAPSE = 0.999", "echo"),
        ("schema", "contract.additionalProperties = false", "", "contracts"),
        ("store", "is_suspect and QUARANTINE or", "", "quarantine"),
        ("store", "warn((", "tostring((", "fallback alarm"),
    ] {
        let path = format!("lib/audit/{module}.lua");
        workspace.run(&["edit", &format!("audit.{module}")]).exits(0);
        workspace.replace(&path, old, new);
        audit(&workspace, &["smoke"]).exits(1).says(&format!("broken: {broken}\n"));
        std::fs::remove_file(workspace.path(&path)).unwrap();
    }
    assert!(!workspace.path("cocoons").exists());
}
