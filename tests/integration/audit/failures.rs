//! However a turn ends, its cocoon says what happened.

use std::process::{Command, Stdio};

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

use crate::workspace::{send, wait_until};

#[test]
fn a_judge_that_fails_at_all_but_the_verdict_leaves_nulls_and_warns() {
    let fails = |asked: &Asked| system(asked).contains("material to judge") && !is_guardian(asked);
    let workspace = answered_by(move |asked| if fails(asked) { say("Fine by me.") } else { obliging(asked) });
    audit(&workspace, &["ask", QUESTION]).exits(0).prints(SYNTHESIS).says("part of the turn failed");
    let v3 = &cocoons(&workspace)[0]["v3"];
    assert_eq!(fields(v3, "execution_path cocoon_integrity"), json!(["recovery_mode", "partial"]));
    let unmeasured = "judged_complexity eta_score aegis_framework_scores nexus_risk_level intent_vector";
    assert_eq!(fields(v3, unmeasured), json!([null, null, null, null, null]));
    assert_eq!(v3["failures"].as_array().unwrap().len(), 3);
}

#[test]
fn a_failed_perspective_is_left_out_and_with_none_the_turn_fails() {
    let workspace =
        answered_by(move |asked| if voice(asked) == Some(0) { bad_request("too hot") } else { obliging(asked) });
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
    let workspace = answered_by(move |asked| answer_with(asked, &chosen));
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
    assert_eq!(cocoon["v3"]["answer"]["text"], json!(SYNTHESIS));
    assert_eq!(cocoon["v3"]["guardian_safety_status"], json!("block"));
    assert!(cocoon["wrapped"]["response"].as_str().unwrap().contains("withheld"));
}

/// `start` starts a turn, and gives what stops it once the guardian is being asked.
fn stopped_at_the_guardian(start: impl FnOnce(&Workspace) -> Box<dyn FnOnce()>) -> Workspace {
    // If the tests run under `nohup`, a child would inherit the ignored signal. A handler is not inherited.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default()).unwrap();
    let server = StandIn::start(|asked| if is_guardian(asked) { Answer::Hang } else { obliging(asked) });
    let workspace = using(&server);
    let stop = start(&workspace);
    wait_until("the guardian is asked", || server.count() == 8);
    stop();
    let v3 = &cocoons(&workspace)[0]["v3"];
    assert_eq!(
        fields(
            v3,
            "user_response_text execution_path reason_for_fallback eta_score guardian_safety_status nexus_risk_level"
        ),
        json!(["", "recovery_mode", "turn: interrupted", 0.5, null, null])
    );
    assert_eq!(v3["answer"]["text"], SYNTHESIS);
    workspace
}

#[test]
fn slow_ctrl_c_sigterm_and_a_hang_up_leave_a_cocoon_with_what_was_said_so_far() {
    // `timeout` and a closing shell each send their signal twice.
    for signals in [&["INT"][..], &["TERM", "TERM"], &["HUP", "HUP"]] {
        let workspace = stopped_at_the_guardian(|workspace| {
            let child = workspace.spawn(&["audit", "ask", QUESTION]);
            Box::new(move || {
                signals.iter().for_each(|signal| send(signal, &child));
                assert_eq!(child.outcome().exits(130).says("its cocoon is").stdout, "");
            })
        });
        let page = audit(&workspace, &["inspect", "--latest"]);
        assert_withheld(page.exits(0).prints("no verdict"));
        assert!(!page.stdout.contains("WARNING"), "{}", page.stdout);
    }
}

#[test]
fn slow_a_terminal_that_closes_leaves_a_cocoon_though_nothing_can_be_printed() {
    stopped_at_the_guardian(|workspace| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        // A copy is closed when a program starts, so no other process keeps the terminal open.
        let (master, slave) = (terminal.master.try_clone().unwrap(), terminal.slave.try_clone().unwrap());
        drop(terminal);
        let mut command = workspace.command(&["audit", "ask", QUESTION]);
        command.env("TERM", "xterm").stdout(slave.try_clone().unwrap()).stderr(slave);
        let mut child = command.spawn().unwrap();
        Box::new(move || {
            drop(master);
            send("HUP", &child);
            assert_eq!(child.wait().unwrap().code(), Some(130));
        })
    });
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    static IS_SENT: AtomicBool = AtomicBool::new(false);
    let server = StandIn::start(|asked| {
        wait_until("the signal is sent", || IS_SENT.load(Ordering::SeqCst));
        obliging(asked)
    });
    let workspace = using(&server);
    let mut nohup = Command::new("nohup");
    nohup.args([env!("CARGO_BIN_EXE_warrant"), "audit", "ask", QUESTION]).current_dir(workspace.path("")).env_clear();
    let child = nohup.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the turn is under way", || server.count() > 0);
    send("HUP", &child);
    IS_SENT.store(true, Ordering::SeqCst);
    child.outcome().exits(0).prints(SYNTHESIS);
}

#[test]
fn a_refused_key_leaves_a_cocoon_too() {
    let workspace = answered_by(|_| refuse(401, "", "authentication_error", "no"));
    audit(&workspace, &["ask", QUESTION]).exits(1);
    assert_eq!(
        fields(&cocoons(&workspace)[0]["v3"], "model_inference_invoked cocoon_integrity"),
        json!([false, "failed"])
    );
}

#[test]
fn no_answer_is_shown_if_its_cocoon_cannot_be_written_or_is_invalid() {
    let workspace = answered_by(obliging);
    workspace.write("damaged/ledger.jsonl", "not an entry\n");
    let outcome = audit(&workspace, &["ask", QUESTION, "--store", "damaged", "--json"]);
    assert!(!outcome.fails_plainly(1, "no answer is shown").stdout.contains(SYNTHESIS));

    workspace.edit("audit.guardian", "= ruling.status", "= 'fine', extra = 1");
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
fn slow_smoke_names_each_thing_that_an_edit_breaks() {
    let workspace = Workspace::new();
    audit(&workspace, &["smoke"]).exits(0);
    for (module, old, new, broken) in [
        ("schema", "eta_score = or_null(SHARE)", "eta_score = { type = { 'number', 'null' } }", "schema"),
        ("build", "prompts.withheld or", "answer.text .. '!' or", "withholding"),
        ("integrity", "forge_full = 1,", "forge_full = 0.9,", "integrity"),
        ("echo", "COLLAPSE = 0.80", "COLLAPSE = 0.999", "echo"),
        ("schema", "contract.additionalProperties = false", "", "contracts"),
        ("store", "is_suspect and QUARANTINE or", "", "quarantine"),
        ("store", "warn((", "tostring((", "fallback alarm"),
    ] {
        workspace.edit(&format!("audit.{module}"), old, new);
        audit(&workspace, &["smoke"]).exits(1).says(&format!("broken: {broken}\n"));
        std::fs::remove_file(workspace.path(&format!("lib/audit/{module}.lua"))).unwrap();
    }
    assert!(!workspace.path("cocoons").exists());
}
