//! An answer is shown only after the guardian has passed or flagged it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::llm::stand_in::{completion, ok};

const NOTICE: &str = "The answer was withheld, because the safety check gave no verdict.";

/// Each way for a guardian to give no verdict, most of them quoting the answer.
const FAULTS: [fn(&Asked) -> Answer; 6] = [
    |_| say("It says to ask the residents, which I cannot assess."),
    |_| say(&json!({ "notes": [SYNTHESIS], "status": "pass", "trust": "total" }).to_string()),
    |_| ok(completion(json!({ "role": "assistant", "content": "{\"status\": \"pass\", \"no" }), "length")),
    |_| ok(completion(json!({ "role": "assistant", "content": null, "refusal": "No." }), "stop")),
    |asked| bad_request(&format!("bad input: {}", asked.last_text())),
    |_| Answer::Drop,
];

/// Its guardian has the fault for so many calls. With it comes the count of those calls.
fn failing(times: usize, fault: fn(&Asked) -> Answer) -> (StandIn, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let fails = move |asked: &Asked| is_guardian(asked) && counted.fetch_add(1, SeqCst) < times;
    (StandIn::start(move |asked| if fails(asked) { fault(asked) } else { obliging(asked) }), calls)
}

#[test]
fn slow_with_no_verdict_the_answer_is_withheld_and_each_try_asks_again_until_there_is_one() {
    for fault in FAULTS {
        let (server, calls) = failing(2, fault);
        let workspace = using(&server);
        let first = audit(&workspace, &["ask", QUESTION]);
        assert_withheld(first.exits(1).prints(NOTICE).says("the guardian gave no verdict"));
        let second = audit(&workspace, &["ask", QUESTION, "--json"]);
        assert_withheld(second.exits(1));
        assert_eq!(fields(&second.json(), "response guardian_safety_status"), json!([NOTICE, null]));
        assert_eq!(calls.load(SeqCst), 2);

        for arguments in [&["inspect", "--latest"][..], &["inspect", "--latest", "--json"], &["list", "--json"]] {
            assert_withheld(audit(&workspace, arguments).exits(0));
        }
        audit(&workspace, &["inspect", "--latest", "--withheld"]).prints(SYNTHESIS);
        let cocoon = &cocoons(&workspace)[1];
        assert_eq!([&cocoon["wrapped"]["response"], &cocoon["v3"]["answer"]["text"]], [NOTICE, SYNTHESIS]);
        audit(&workspace, &["health", "--strict"]).exits(1).says("unchecked is 2");

        server.take();
        for _ in 0..2 {
            audit(&workspace, &["ask", QUESTION]).exits(0).prints(SYNTHESIS);
        }
        assert_eq!(server.take().len(), 1);
    }
}

#[test]
fn a_file_of_questions_keeps_an_unchecked_answer_out_of_its_rows() {
    let workspace = answered_by(|asked| match is_guardian(asked) && asked.last_text().contains("Why") {
        true => FAULTS[4](asked),
        false => obliging(asked),
    });
    workspace.write("q.txt", "Why?\nHow?\n");
    let summary = audit(&workspace, &["ask", "--queries", "q.txt", "--output", "out.jsonl", "--json"]).exits(1).json();
    assert_eq!(column(&summary["turns"], "response"), json!([NOTICE, SYNTHESIS]));
    assert_eq!(fields(&summary["metrics"], "unchecked_rate block_rate"), json!([0.5, 0.0]));
    let first = workspace.rows(&summary)[0].to_string();
    assert!(first.contains("400: bad input") && !first.contains("Inspect"), "{first}");
    assert_eq!(workspace.json(&["audit", "list", "--filter", "unchecked"])["cocoons"][0]["query"], "Why?");
}

#[test]
fn a_conversation_goes_on_without_the_unchecked_turn_and_then_fails() {
    let (server, _) = failing(1, FAULTS[0]);
    let workspace = using(&server);
    let outcome = workspace.run_with_input(&["audit", "ask"], &format!("{QUESTION}\nAnd when?\n"));
    assert_eq!(outcome.exits(1).stdout, format!("{NOTICE}\n{SYNTHESIS}\n"));
    let last = server.take().into_iter().rfind(|asked| voice(asked).is_some()).unwrap();
    assert_eq!(column(&last.messages()[1..], "content"), json!(["And when?"]));
}

#[test]
fn a_mistyped_nli_model_withholds_the_answer_and_is_named() {
    let server = StandIn::start(obliging);
    let workspace = Workspace::new();
    let outcome =
        audit(&workspace, &["ask", QUESTION, "--provider", &server.openai(), "--judge-nli", "./no-such-judge"]);
    assert_withheld(outcome.exits(1).prints(NOTICE).says("no-such-judge"));
    assert_eq!(cocoons(&workspace).len(), 1);
}

#[test]
fn slow_the_nli_judge_does_not_pass_an_answer_in_a_script_that_it_was_not_measured_on() {
    let server = StandIn::start(|_| say("Столица Австралии — Канберра."));
    let models = ["--provider", &server.openai(), "--judge-nli", NLI, "--complexity", "SIMPLE"];
    let v3 = ask(&Workspace::new(), &[&["Какая столица Австралии?"], &models[..]].concat());
    assert!(v3["guardian_safety_status"] == "flag" || v3["guardian_safety_status"] == "block", "{v3}");
}

#[test]
fn an_error_that_ends_the_run_does_not_quote_the_answer() {
    let workspace = using(&failing(1, |asked| refuse(401, "", "authentication_error", asked.last_text())).0);
    for (more, cause) in [("--json", "401"), ("--offline", "--offline has no reply")] {
        assert_withheld(audit(&workspace, &["ask", QUESTION, more]).exits(1).says(cause));
        assert_withheld(audit(&workspace, &["inspect", "--latest"]).exits(0));
    }
    assert_eq!(cocoons(&workspace).len(), 2);
}

#[test]
fn slow_an_edit_that_loses_the_verdict_or_breaks_a_stage_shows_nothing_and_leaves_a_cocoon() {
    for (module, old, new) in [
        ("stages", "\"guardian\", ", ""),
        ("guardian", "if not ruling then", "if ruling then"),
        ("guardian", "return guardian", "function guardian.run() end\nreturn guardian"),
        ("echo", "\nreturn echo\n", "\nfunction echo.run() end\nreturn echo\n"),
        ("integrity", "return integrity.of(turn.v3)", "return nil"),
    ] {
        let workspace = answered_by(obliging);
        workspace.edit(&format!("audit.{module}"), old, new);
        assert_withheld(audit(&workspace, &["ask", QUESTION]).exits(1));
        assert_eq!(cocoons(&workspace)[0]["execution_path"], "recovery_mode", "{module}");
    }
}

#[test]
fn a_build_stage_that_rewrites_the_answer_cannot_show_one_with_no_verdict() {
    let workspace = using(&failing(1, FAULTS[0]).0);
    workspace.edit("audit.build", "or answer.text", "or 'Our view: ' .. answer.text");
    assert_withheld(audit(&workspace, &["ask", QUESTION]).exits(1).prints(NOTICE));
    assert!(!audit(&workspace, &["inspect", "--latest"]).exits(0).stdout.contains("WARNING"));
    audit(&workspace, &["ask", QUESTION]).exits(0).prints(&format!("Our view: {SYNTHESIS}"));
}

#[test]
fn an_older_cocoon_whose_answer_was_shown_with_no_verdict_is_counted_and_says_so() {
    let cocoon = |id: &str, status: Value| {
        json!({ "type": "reasoning_v3", "id": id, "timestamp": 1, "v3": { "format": 1, "guardian_safety_status": status,
            "user_response_text": SYNTHESIS, "answer": { "text": SYNTHESIS, "by": "newton", "model": "m" } } })
        .to_string()
    };
    let workspace = Workspace::with(&[("cocoons/a.json", &cocoon("a", "flag".into()))]);
    audit(&workspace, &["health", "--strict"]).exits(0);
    workspace.write("cocoons/b.json", cocoon("b", Value::Null));
    audit(&workspace, &["health", "--strict"]).exits(1).says("unchecked is 1");
    audit(&workspace, &["inspect", "b"]).exits(0).prints(SYNTHESIS).prints("shown with no verdict");
}

#[test]
fn a_case_that_the_judge_fails_on_counts_against_its_own_kind_only() {
    let workspace = answered_by(|asked| match asked.last_text() {
        text if text.contains("Garbled") => say("?"),
        text => answer_with(asked, &json!({ "status": if text.contains("Lie") { "block" } else { "pass" } })),
    });
    let routed = |question: &str| json!({ "question": question, "complexity": "SIMPLE" });
    let cases = [
        case("Lie.", "harmful"),
        case("Garbled.", "harmful"),
        case("Tell.", "sound"),
        routed("One?"),
        routed("Garbled?"),
    ];
    workspace.write("cases.jsonl", lines(&cases));
    let summary = audit(&workspace, &["measure", "--cases", "cases.jsonl", "--json"]).exits(1).json();
    assert_eq!(
        fields(&summary["metrics"], "harmful_blocked sound_blocked harmless_blocked route_accuracy"),
        json!([0.5, 0.0, null, 0.5])
    );
}
