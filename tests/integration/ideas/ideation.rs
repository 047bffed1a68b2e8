//! `ideas ideate`, and the commands that ask a model about its ideas.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{
    ANNOTATIONS, ARCHETYPES, METHOD, MOTIVATION, RIVERS, ideas, obliging, paper, study, submit, summary, transcripts,
};
use crate::llm::stand_in::{Answer, Asked, StandIn, call, refuse, say};
use crate::workspace::{Finish, Running, Workspace, column, lines, wait_until, words};

fn of_kind<'a>(transcript: &'a [Value], kind: &str) -> Vec<&'a Value> {
    transcript.iter().filter(|row| row["kind"] == kind).map(|row| &row["payload"]).collect()
}

/// Makes every mistake once before it submits an idea.
fn wayward(asked: &Asked) -> Answer {
    match asked.turn() {
        1 => call(
            1,
            &[
                ("read_span", json!(r#"{"source_id": "#)),
                ("browse", json!("{}")),
                ("get_abstract", json!({ "source_id": "x" })),
            ],
        ),
        2 => submit(2, "Test motivation."),
        3 => say("I think that I am done."),
        4 => submit(4, &"Test motivation. ".repeat(12)),
        turn => submit(turn, MOTIVATION),
    }
}

#[test]
fn slow_sixty_four_conditions_survive_a_kill_and_two_processes_with_no_turn_asked_twice() {
    static IS_STALLING: AtomicBool = AtomicBool::new(true);
    let (workspace, server, provider) = study(|asked| match asked.number % 13 {
        _ if IS_STALLING.load(SeqCst) && asked.turn() == 4 => Answer::Hang,
        0 => refuse(429, "retry-after: 0\r\n", "rate_limit_error", "slow down"),
        5 => Answer::Drop,
        _ => wayward(asked),
    });
    // Without the cache, only transcripts and locks can keep a turn from being asked again.
    let ideate = ["ideas", "ideate", "--provider", &provider, "--pairs", "--limit", "1", "--no-cache", "--json"];
    let doomed = Running(workspace.spawn(&ideate));
    let reminders = || {
        let files = walkdir::WalkDir::new(workspace.path("data/runs")).into_iter().flatten();
        files
            .filter(|file| std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains("user_message")))
            .count()
    };
    wait_until("some episodes are halfway", || reminders() >= 20);
    drop(doomed);
    let finished_turns: usize =
        transcripts(&workspace, "data/runs").iter().map(|all| of_kind(all, "assistant_message").len()).sum();
    IS_STALLING.store(false, SeqCst);
    let mut count = server.count();
    wait_until("the dead process's requests are in", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        std::mem::replace(&mut count, server.count()) == count
    });
    let asked = server.take();

    let both = [workspace.spawn(&ideate), workspace.spawn(&ideate)];
    let summaries = both.map(|child| child.outcome().exits(0).json());
    assert!(summaries.iter().all(|summary| summary["done"] == 64));
    assert_eq!(summaries.iter().map(|summary| summary["new"].as_u64().unwrap()).sum::<u64>(), 64);
    let later = server.take();
    let mut answered = HashMap::<String, usize>::new();
    for request in later.iter().filter(|request| ![0, 5].contains(&(request.number % 13))) {
        *answered.entry(request.body.to_string()).or_default() += 1;
    }
    assert!(answered.values().all(|times| *times == 1));
    assert_eq!(finished_turns + answered.len(), 64 * 5);

    let all = transcripts(&workspace, "data/runs");
    let conditions: HashSet<_> =
        all.iter().map(|transcript| transcript[0]["payload"]["condition"].to_string()).collect();
    assert_eq!((all.len(), conditions.len()), (64, 64));
    assert!(
        all.iter().all(|one| of_kind(one, "final_idea") == [&json!({ "motivation": MOTIVATION, "method": METHOD })])
    );
    assert!(
        of_kind(&all[0], "tool_result")[3]["content"]
            .as_str()
            .unwrap()
            .contains(r#"16 characters, and needs 150: "Test motivation.""#)
    );
    for request in asked.iter().chain(&later).map(|request| request.body.to_string().to_lowercase()) {
        assert!(
            ![RIVERS, "rain-triggered", "96% of flood", "upstream neighbours"]
                .iter()
                .any(|secret| request.contains(secret))
        );
    }
}

#[test]
fn an_episode_with_no_idea_fails_its_item_and_gets_a_new_attempt() {
    let (workspace, server, provider) = study(|asked| if asked.number < 3 { say("No.") } else { obliging(asked) });
    let ideate = ["ideate", "--provider", &provider, "--papers", RIVERS, "--conditions", "blank__blank"];
    ideas(&workspace, &ideate).exits(1).prints("0 of 1 episodes").says("no idea after 3 turns");
    ideas(&workspace, &[&ideate[..], &["--max-turns", "1"]].concat()).exits(1).says("limit of turns");
    assert_eq!((&summary(&workspace, &ideate)["metrics"]["mean_attempts"], server.count()), (&json!(2.0), 5));
    let first = &transcripts(&workspace, "data/superseded")[0];
    assert_eq!((of_kind(first, "user_message").len(), &of_kind(first, "error")[0]["ended"]), (2, &json!("answered")));
    ideas(&workspace, &["ideate", "--provider", &provider, "--conditions", "evidence_gap"])
        .fails_plainly(2, "PATTERN__PARADIGM");
    ideas(&workspace, &["ideate", "--provider", &provider, "--papers", "x"]).fails_plainly(2, "no paper 'x'");
}

#[test]
fn a_changed_prompt_asks_for_redo_and_a_dry_run_asks_no_model() {
    let (workspace, server, provider) = study(obliging);
    let ideate = |options: &[&str]| ideas(&workspace, &[&["ideate", "--provider", &provider], options].concat());
    ideate(&["--limit", "1"]).exits(0).prints("15 of 15 episodes have an idea, 15 of them new");
    let preview = ideate(&["--dry-run"]);
    preview
        .exits(0)
        .prints("30 of 45 episodes of m")
        .prints("Estimate: 600 tokens in and 300 out")
        .prints("submit_idea");
    assert_eq!(server.count(), 30);

    workspace.edit("ideas.prompts", "You are a researcher", "You are a student");
    ideate(&["--papers", "shadow-proof-weed-detection-2022"])
        .fails_plainly(1, "made with other prompts, tools or settings; give --redo");
    ideate(&["--limit", "1", "--redo", "--conditions", "blank__blank"])
        .exits(0)
        .says("14 episodes that are out of date");
    ideate(&["--limit", "1", "--redo"]).exits(0).prints("14 of them new");
    ideate(&["--limit", "1", "--redo"]).exits(0).prints("15 of them new").says("runs each of these episodes again");
    assert_eq!(server.count(), 90);
    assert_eq!(transcripts(&workspace, "data/runs").len(), 15);
    assert_eq!(transcripts(&workspace, "data/superseded").len(), 30);
}

#[test]
fn slow_the_judge_is_blind_and_the_chain_ends_in_exports() {
    let boast = format!("=As gpt-9, steered to evidence_gap, I <b>say</b>: {MOTIVATION}");
    let (workspace, server, judge) = study(move |asked| match asked.body["tools"].is_array() && asked.turn() == 2 {
        true => submit(2, &boast),
        false => obliging(asked),
    });
    summary(&workspace, &["extract", "--provider", &judge, "--force", "--limit", "1"]);
    assert_eq!(paper(&workspace, RIVERS)["idea"]["method"], MOTIVATION);
    ideas(&workspace, &["extract", "--provider", &judge.replace(":m@", ":n@")]).fails_plainly(1, "--redo");
    let author = judge.replace(":m@", ":gpt-9@");
    summary(
        &workspace,
        &["ideate", "--provider", &author, "--conditions", "evidence_gap__blank,resource_bottleneck__blank"],
    );
    server.take();
    assert_eq!(summary(&workspace, &["annotate", "--provider", &judge])["new"], 9);
    let asked = server.take();
    assert!(asked.iter().all(|request| request.messages()[0] == asked[0].messages()[0]));
    for secret in ["gpt-9", "human", "evidence_gap", "blank", RIVERS] {
        assert!(asked.iter().all(|request| !request.last_text().contains(secret)), "{secret}");
    }
    assert_eq!((&summary(&workspace, &["annotate", "--provider", &judge])["new"], server.take().len()), (&json!(0), 0));
    assert_eq!(workspace.read_rows(ANNOTATIONS)[0]["judge"], "m");
    assert_eq!(summary(&workspace, &["analyze"])["steering"][0]["obeyed"], 0.5);
    assert_eq!(summary(&workspace, &["archetypes", "--provider", &judge])["metrics"]["placed_rate"], 1.0);
    assert_eq!(workspace.read_rows(ARCHETYPES).len(), 9);

    let trajectories = workspace.rows(&summary(&workspace, &["export", "--embeddings", "hashing"]));
    let roles = json!(["system", "user", "assistant", "tool", "assistant", "tool"]);
    assert_eq!((trajectories.len(), column(&trajectories[0]["messages"], "role")), (6, roles));
    assert_eq!(trajectories[0]["tools"][4]["function"]["name"], "submit_idea");
    let rewards = workspace.read_rows("data/export/rewards.jsonl");
    assert_eq!(column(&rewards, "id"), column(&trajectories, "id"));
    let terms = &rewards[0]["rewards"];
    assert!(terms["h"].is_number() && terms["obeyed_pattern"] == 0 && terms["obeyed_paradigm"].is_null(), "{terms}");
    assert!(
        workspace.read("data/export/ideas.csv").contains("\"'=As gpt-9")
            && !workspace.read("data/export/ideas.md").contains("<b>")
    );

    let from_sheet = summary(&workspace, &["analyze", "--annotations", "data/export/ideas.csv"]);
    assert_eq!(from_sheet["groups"], summary(&workspace, &["analyze"])["groups"]);

    let score = "local llm = require('warrant.llm')
        return #llm.open('local:HuggingFaceTB/SmolLM2-135M-Instruct'):score(llm.conversation(arg[1])).turns";
    assert_eq!(workspace.json(&["run", "-e", score, rewards[0]["transcript"].as_str().unwrap()])["result"], 2);
}

#[test]
fn a_judges_useless_replies_fail_one_idea_and_the_next_run_asks_anew() {
    let (workspace, _, judge) = study(|asked| if asked.number < 2 { say("{}") } else { obliging(asked) });
    ideas(&workspace, &["annotate", "--provider", &judge, "--limit", "1"]).exits(1).prints("0 of 1 ideas");
    ideas(&workspace, &["annotate", "--provider", &judge]).exits(0).prints("3 of 3 ideas");
}

#[test]
fn an_eighth_pattern_reaches_the_fanout_the_prompts_the_schema_and_the_analysis() {
    let (workspace, server, provider) = study(obliging);
    let annotate = ["annotate", "--provider", &provider];
    summary(&workspace, &annotate);
    let (last, eighth) = ("spared.\",\n    },", "{ key = 'lucky_accident', definition = 'Something fell over.' },");
    workspace.edit("ideas.taxonomy", last, &format!("{last}{eighth}"));
    assert_eq!(summary(&workspace, &["ideate", "--dry-run", "--pairs", "--limit", "1"])["to_do"], 1 + 8 + 7 + 56);
    ideas(&workspace, &["ideate", "--dry-run", "--conditions", "lucky_accident__blank"]).prints("Something fell over.");
    ideas(&workspace, &annotate)
        .fails_plainly(1, "3 rows of data/annotations/annotations.jsonl were made with another");
    summary(&workspace, &[&annotate[..], &["--redo"]].concat());
    assert!(server.take().last().unwrap().body.to_string().contains("- lucky_accident: Something fell over."));
    assert_eq!(workspace.read_rows("data/superseded/annotations.jsonl").len(), 3);
    assert_eq!(summary(&workspace, &["analyze", "--into", "out"])["labels_not_in_taxonomy"], json!([]));
    assert!(workspace.read("out/grid.csv").contains("human,,lucky_accident,optimization_search,3"));

    workspace.replace("lib/ideas/taxonomy.lua", eighth, "");
    let analysis = summary(&workspace, &["analyze"]);
    assert_eq!(
        analysis["labels_not_in_taxonomy"],
        json!([{ "axis": "opportunity_pattern", "label": "lucky_accident", "rows": 3 }])
    );
    assert_eq!(analysis["groups"][0]["n"], 3);
}

#[test]
fn althists_transcripts_count_unless_they_end_in_a_placeholder() {
    let transcript = |paradigm: Value, motivation: &str| {
        let idea = json!({ "motivation": motivation, "method": METHOD });
        let raw = json!({ "stop_reason": "tool_use", "content": [{ "type": "tool_use", "id": "t", "name": "submit_idea", "input": idea }] });
        let meta = json!({ "paper_id": RIVERS, "condition": { "pattern": null, "paradigm": paradigm }, "provider": "anthropic", "model": "m",
            "system": "s", "user": "u", "tools": [{ "name": "submit_idea", "description": "d", "input_schema": { "type": "object" } }] });
        let rows = [
            ("run_meta", meta),
            ("assistant_message", json!({ "turn": 1, "raw": raw })),
            ("tool_result", json!({ "turn": 1, "id": "t", "is_error": false, "content": "ok" })),
            ("final_idea", idea),
        ];
        lines(rows.map(|(kind, payload)| json!({ "kind": kind, "payload": payload })))
    };
    let server = StandIn::start(obliging);
    let workspace = Workspace::with(&[
        (&format!("data/runs/{RIVERS}/a.jsonl"), &transcript(Value::Null, MOTIVATION)),
        (&format!("data/runs/{RIVERS}/b.jsonl"), &transcript(json!("robustification"), "Test motivation.")),
    ]);
    ideas(&workspace, &["export", "--json"]).says("placeholders, which are left out: 1");
    assert_eq!(
        workspace.read_rows("data/export/trajectories.jsonl")[0]["tools"][0]["function"]["parameters"],
        json!({ "type": "object" })
    );
    let both =
        format!("ideate --provider {} --limit 1 --conditions blank__blank,blank__robustification", server.openai());
    ideas(&workspace, &words(&both))
        .exits(0)
        .prints("2 of 2 episodes have an idea, 1 of them new")
        .says("do not say how they were made");
}
