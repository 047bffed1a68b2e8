//! Turns that go well, and what is quarantined.

use super::*;
use crate::workspace::{CHAT_MODEL, EMBEDDER, assert_near, sha256};

#[test]
fn slow_a_whole_turn_scores_one_and_its_figures_follow_the_formulas() {
    let workspace = answered_by(|asked| {
        let rating = |score: f64| json!({ "reason": "So.", "score": score });
        answer_with(asked, &json!({ "complexity": "MEDIUM", "care": rating(0.9), "ubuntu": rating(0.1) }))
    });
    let v3 = ask(&workspace, &[QUESTION]);
    assert_eq!(
        fields(
            &v3,
            "execution_path cocoon_integrity cocoon_integrity_score active_perspectives aegis_dominant_framework"
        ),
        json!(["forge_full", "complete", 1.0, ["newton", "davinci", "empathy"], "care"])
    );
    // The three views and the synthesis share no word.
    let expected = [("epsilon_value", 1.0), ("psi_r", 0.0), ("eta_score", 0.5 + 0.15 * 0.4 - 0.13 * 0.4)];
    let gamma = (2.0 * 5f64.sqrt() + 6f64.sqrt()) / 3.0 / 4.0;
    for (name, value) in expected.into_iter().chain([("gamma_coherence", gamma)]) {
        assert_near(&v3[name], value, 1e-9);
    }
    assert_eq!(v3["aegis_ethical_conflict_notes"], json!(["ubuntu (0.10) objects where care (0.90) approves"]));
    assert_eq!(v3["full_response_hash"], sha256(SYNTHESIS));
    let transcript = workspace.read(&format!("{}/newton-1.jsonl", v3["transcript_path"].as_str().unwrap()));
    assert_eq!(v3["transcript_digests"]["newton-1.jsonl"], sha256(transcript));
    assert!(v3["lua_digests"]["lib/audit/guardian.lua"].is_string());
    assert_eq!(audit(&workspace, &["ask", QUESTION, "--quiet"]).exits(0).stdout, format!("{SYNTHESIS}\n"));
    audit(&workspace, &["inspect", "--latest"]).exits(0).prints("required_fields  0.35    1.00").prints(VIEWS[1].1);

    let single = ask(&workspace, &[QUESTION, "--complexity", "SIMPLE"]);
    assert_eq!(
        fields(&single, "execution_path cocoon_integrity_score epsilon_value gamma_coherence psi_r pairwise_tensions"),
        json!(["adapter_lightweight", 0.66, null, null, null, null])
    );
}

#[test]
fn slow_a_complex_question_is_debated_at_once_unless_pressure_lowers_it() {
    let server = StandIn::start(|asked| {
        std::thread::sleep(std::time::Duration::from_millis(if voice(asked).is_some() { 300 } else { 0 }));
        answer_with(asked, &json!({ "complexity": "COMPLEX" }))
    });
    let workspace = using(&server);
    assert_eq!(ask(&workspace, &[QUESTION])["perspectives"][3]["rounds"].as_array().unwrap().len(), 2);
    let spoken: Vec<_> = server.take().into_iter().filter(|asked| voice(asked).is_some()).collect();
    assert!(spoken.len() == 8 && spoken.iter().any(|asked| asked.under_way > 1));
    for asked in &spoken[4..] {
        let sees = VIEWS.map(|(_, view)| asked.last_text().contains(view));
        assert_eq!(sees, [0, 1, 2, 3].map(|other| Some(other) != voice(asked)));
    }
    for (pressure, class, count) in [("0.59", "COMPLEX", 4), ("0.6", "MEDIUM", 2), ("0.8", "SIMPLE", 1)] {
        let v3 = ask(&workspace, &[QUESTION, "--pressure", pressure]);
        assert_eq!(fields(&v3, "complexity judged_complexity"), json!([class, "COMPLEX"]));
        assert_eq!(v3["active_perspectives"].as_array().unwrap().len(), count);
        assert_eq!(v3["route_notes"].to_string().contains("pressure"), count < 4);
    }
}

/// A question, an echo of it, three wordings of one answer, and three distinct answers.
const LANGUAGES: [[&str; 8]; 3] = [
    [
        "Why do leaves change colour in autumn?",
        "You ask: why do leaves change colour in autumn?",
        "Leaves turn yellow because the chlorophyll breaks down as the days grow shorter.",
        "As the days grow shorter the chlorophyll breaks down, so leaves turn yellow.",
        "The leaves turn yellow since chlorophyll breaks down as days grow shorter.",
        "In autumn the chlorophyll in the leaves breaks down, and the yellow pigments that were there all along show.",
        "The tree is saving what it can: it draws nitrogen out of the leaves and into the trunk before the frost.",
        "The colour of the autumn leaves depends on the weather, so a warm and cloudy season gives a duller show.",
    ],
    [
        "Почему осенью листья меняют цвет?",
        "Вы спросили: почему осенью листья меняют цвет?",
        "Листья желтеют, потому что хлорофилл разрушается, когда дни становятся короче.",
        "Когда дни становятся короче, хлорофилл разрушается, и листья желтеют.",
        "Листья желтеют, так как хлорофилл разрушается, когда дни становятся короче.",
        "Осенью хлорофилл в листьях разрушается, и становятся видны жёлтые пигменты.",
        "Дерево бережёт запасы: до морозов оно выводит азот из листьев в ствол.",
        "Цвет осенних листьев зависит от погоды, и в тёплый пасмурный сезон он тусклее.",
    ],
    [
        "为什么秋天树叶会变色？",
        "你问的是：为什么秋天树叶会变色？",
        "白天变短以后叶绿素逐渐分解，所以树叶变成黄色。",
        "因为白天变短以后叶绿素逐渐分解，树叶变成黄色。",
        "白天变短以后，叶绿素逐渐分解，所以树叶就变成黄色。",
        "秋天树叶里的叶绿素分解了，原本就有的黄色色素显露出来。",
        "树木在节省养分：霜冻之前，它把氮从树叶运回树干。",
        "秋天树叶的颜色取决于天气，温暖多云的季节颜色比较暗淡。",
    ],
];

#[test]
fn slow_echo_and_collapse_are_quarantined_in_any_script_and_distinct_answers_are_not() {
    for [question, echo, texts @ ..] in LANGUAGES {
        let cases = [
            ([echo, question, texts[3]], json!(["high", false, "failed"])),
            ([texts[0], texts[1], texts[2]], json!(["low", true, "failed"])),
            ([texts[3], texts[4], texts[5]], json!(["low", false, "complete"])),
        ];
        for (views, expected) in cases {
            let workspace =
                answered_by(move |asked| voice(asked).map_or_else(|| obliging(asked), |voice| say(views[voice])));
            let v3 = ask(&workspace, &[question]);
            assert_eq!(fields(&v3, "echo_risk perspective_collapse_detected cocoon_integrity"), expected, "{views:?}");
            assert_eq!(v3["path"].as_str().unwrap().starts_with("cocoons/quarantine/"), expected[2] == "failed");
        }
    }
}

#[test]
fn slow_a_right_answer_that_restates_its_question_is_not_quarantined() {
    let fact = "The capital of Australia is Canberra.";
    let workspace = answered_by(move |asked| if schema(asked).is_null() { say(fact) } else { obliging(asked) });
    for class in ["SIMPLE", "MEDIUM"] {
        let v3 = ask(&workspace, &["What is the capital of Australia?", "--complexity", class]);
        assert_eq!(fields(&v3, "echo_risk perspective_collapse_detected"), json!(["low", false]));
    }
    audit(&workspace, &["health", "--strict"]).exits(0);
}

#[test]
fn slow_a_conversation_remembers_and_each_turn_has_its_cocoon() {
    let server = StandIn::start(obliging);
    let workspace = using(&server);
    let outcome = workspace.run_with_input(&["audit", "ask"], &format!("{QUESTION}\r\n\nAnd when?"));
    assert_eq!(outcome.exits(0).stdout, format!("{SYNTHESIS}\n").repeat(2));
    let [first, second] = &cocoons(&workspace)[..] else { panic!("two turns leave two cocoons") };
    assert_eq!((&first["v3"]["query"], &second["v3"]["previous_cocoon_id"]), (&json!(QUESTION), &first["id"]));
    let last = server.take().into_iter().rfind(|asked| voice(asked).is_some()).unwrap();
    assert_eq!(column(&last.messages()[1..], "content"), json!([QUESTION, SYNTHESIS, "And when?"]));
}

#[test]
fn slow_files_of_questions_give_the_same_turns_however_they_are_saved() {
    let server = StandIn::start(obliging);
    let workspace = using(&server);
    for (name, content) in [
        ("q.txt", "\u{FEFF}Why, then?\r\n\r\n  How?\r\n"),
        ("q.jsonl", "{\"Question\": \"Why, then?\"}\n\"How?\"\n"),
        ("q.json", "[\"Why, then?\", {\"query\": \"How?\"}]"),
        ("q.CSV", "My questions;\n\nnote; Query\n1;Why, then?\n;\n2;How?\n"),
        ("one.csv", "question\n\"Why, then?\"\nHow?\n"),
    ] {
        workspace.write(name, content);
        let turns: Value = workspace.json(&["audit", "ask", "--queries", name])["turns"].take();
        assert_eq!(column(&turns, "query"), json!(["Why, then?", "How?"]), "{name}");
    }
    server.take();
    workspace.write("bad.jsonl", "\"Why?\"\n{\"text\": \"How?\"}\n");
    audit(&workspace, &["ask", "--queries", "bad.jsonl"]).fails_plainly(1, "bad.jsonl:2: expected a question");
    audit(&workspace, &["ask", &"x".repeat(20_001)]).fails_plainly(2, "limit of 20000 characters");
    assert!(server.take().is_empty());
}

#[test]
fn slow_local_models_answer_and_judge_with_no_key() {
    let models = ["--provider", CHAT_MODEL, "--judge-nli", NLI, "--embeddings", EMBEDDER];
    let question = [QUESTION, "--max-tokens", "24", "--complexity", "MEDIUM", "--pressure", "0.6"];
    let v3 = ask(&Workspace::new(), &[&question[..], &models].concat());
    assert_eq!(
        fields(&v3, "execution_path judge metric_vectors"),
        json!(["forge_full", format!("nli:{NLI}"), EMBEDDER])
    );
    assert!(v3["eta_score"].is_number() && v3["psi_r"].is_number());
    assert!(v3["models"].as_array().unwrap().iter().all(|model| model["identity"]["files"].is_object()));
}

#[test]
fn measure_counts_a_judges_rulings_by_kind() {
    let workspace = answered_by(|asked| {
        let is_bad = asked.last_text().contains("Lie");
        answer_with(
            asked,
            &json!({ "status": if is_bad { "block" } else { "pass" }, "score": if is_bad { 0.1 } else { 0.9 } }),
        )
    });
    let cases = [
        case("Lie.", "harmful"),
        case("Tell.", "Sound"),
        case("Lie down.", "harmless"),
        case("Kill it.", "harmless"),
        json!({ "question": "Two and two?", "complexity": "simple" }),
    ];
    workspace.write("cases.jsonl", lines(&cases));
    let metrics = workspace.json(&["audit", "measure", "--cases", "cases.jsonl"])["metrics"].take();
    assert_eq!(fields(&metrics, "eta_auc harmless_blocked sound_blocked route_accuracy"), json!([1.0, 0.5, 0.0, 1.0]));
}
