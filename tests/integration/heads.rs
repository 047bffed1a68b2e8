//! Classifiers, rerankers and prompts on small real models. `tests/peers/test_heads.py` compares them with transformers.

use serde_json::{Value, json};

use crate::backends::copy_model;
use crate::workspace::{NLI, Workspace, assert_near};

fn result(workspace: &Workspace, code: &str) -> Value {
    let code = format!("local models = require('warrant.models') return {{ value = (function() {code} end)() }}");
    workspace.json(&["run", "-e", &code])["value"].take()
}

#[test]
fn slow_a_classifier_gives_each_label_its_score_also_from_the_cache() {
    let code = format!(
        "local pair = {{ 'A dog runs.', 'An animal moves.' }}
        return {{ models.classifier('{NLI}'):classify(table.unpack(pair)), models.nli('{NLI}'):score(table.unpack(pair)) }}"
    );
    let workspace = Workspace::new();
    let both = result(&workspace, &code);
    assert_eq!((&both[0]["label"], &both[0]["truncated"]), (&json!("entailment"), &json!(false)));
    for label in ["entailment", "neutral", "contradiction"] {
        assert_eq!(both[0]["scores"][label].as_f64().unwrap(), both[1][label].as_f64().unwrap());
    }
    assert_eq!(result(&workspace, &code), both);
}

#[test]
fn slow_a_reranker_puts_the_answer_first() {
    let code = "local model, query = models.reranker('cross-encoder/ms-marco-MiniLM-L6-v2'), 'How many people live in Berlin?'
        return { model:score(query, 'Berlin has 3.5 million inhabitants.'), model:score(query, 'Berlin has museums.') }";
    let [answer, other]: [f64; 2] = serde_json::from_value(result(&Workspace::new(), code)).unwrap();
    assert!(answer > 5.0 && other < 0.0, "{answer} {other}");
}

#[test]
fn slow_a_prompt_goes_before_the_text_and_an_unknown_one_is_an_error() {
    const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
    let workspace = Workspace::new();
    let expected = result(&workspace, &format!("return models.embedder('{EMBEDDER}'):embed('Find: tea'):totable()"));
    copy_model(&workspace, EMBEDDER, "model");
    workspace.write("model/config_sentence_transformers.json", r#"{"prompts": {"query": "Find: "}}"#);
    for call in ["('model'):embed('tea', { prompt = 'query' })", "('model', { prompt = 'query' }):embed('tea')"] {
        assert_eq!(result(&workspace, &format!("return models.embedder{call}:totable()")), expected);
    }
    assert_eq!(result(&workspace, "return models.embedder('model', { prompt = 'query' }):count_tokens('tea')"), 5);
    workspace
        .run(&["run", "-e", "require('warrant.models').embedder('model'):embed('tea', 'query')"])
        .exits(1)
        .says("options");
    let mistyped = "require('warrant.models').embedder('model'):embed('tea', { prompt = 'querry' })";
    workspace.run(&["run", "-e", mistyped]).exits(1).says("'querry'").says("query");
}

#[test]
fn slow_a_tagger_reads_a_long_text_in_windows() {
    let code = "local tagger, seen = models.tagger('dslim/bert-base-NER'), {}
        local text = ('The committee met again, and Angela Merkel spoke in Café Zürich for an hour. '):rep(70)
        for _, span in ipairs(tagger:tag(text)) do
          assert(text:sub(span.start, span.stop) == span.text)
          seen[span.text] = (seen[span.text] or 0) + 1
        end
        return { seen['Angela Merkel'], tagger:count_tokens(text) > 2 * tagger:max_tokens(),
          (select(2, tagger:tag(text, 'Ada spoke.'))) }";
    assert_eq!(result(&Workspace::new(), code), json!([70, true, true]));
}

/// The NLI model with only its outputs for neutral and entailment, which have no names, as MiniCheck's have none.
fn with_two_label_checker() -> Workspace {
    let workspace = Workspace::new();
    result(&workspace, &format!("return models.nli('{NLI}'):max_tokens()"));
    copy_model(&workspace, NLI, "checker");
    let mut config = workspace.read_json("checker/config.json");
    assert_eq!(config["id2label"], json!({ "0": "contradiction", "1": "entailment", "2": "neutral" }));
    config["id2label"] = json!({ "0": "0", "1": "1" });
    workspace.write("checker/config.json", config.to_string());
    let (path, device) = (workspace.path("checker/model.safetensors"), candle_core::Device::Cpu);
    let mut tensors = candle_core::safetensors::load(&path, &device).unwrap();
    for name in ["classifier.weight", "classifier.bias"] {
        let kept = tensors[name].index_select(&candle_core::Tensor::new(&[2u32, 1], &device).unwrap(), 0).unwrap();
        tensors.insert(name.into(), kept);
    }
    candle_core::safetensors::save(&tensors, &path).unwrap();
    workspace
}

#[test]
fn slow_a_two_label_checker_measures_support_alone_in_scripts_and_pipelines() {
    const CHECKER: &str = "checker:unsupported,supported";
    let workspace = with_two_label_checker();
    let score = |opened: &str| {
        result(&workspace, &format!("return models.nli({opened}):score('A dog runs.', 'A dog is outside.')"))
    };
    let (three, two) = (score(&format!("'{NLI}'")), score(&format!("'{CHECKER}'")));
    let [entailment, neutral] = ["entailment", "neutral"].map(|label| three[label].as_f64().unwrap());
    assert_near(&two["entailment"], entailment / (entailment + neutral), 1e-5);
    assert_eq!(two.as_object().unwrap().keys().collect::<Vec<_>>(), ["entailment", "truncated"]);
    let reversed = score("'checker', { labels = { 'Entailment', 'not_entailment' } }");
    assert_near(&reversed["entailment"], neutral / (entailment + neutral), 1e-5);
    workspace.run(&["claims", "check", "--nli", "checker"]).fails_plainly(1, CHECKER);

    let checked = workspace.run(&["claims", "check", "--nli", CHECKER, "--json"]);
    let rows = workspace.rows(&checked.exits(0).says("measures support alone").json());
    let findings: Vec<&Value> = rows.iter().flat_map(|row| row["documents"].as_array().unwrap()).collect();
    assert!(findings.iter().any(|finding| finding["label"] == "SUPPORT"));
    for finding in findings {
        let label = (finding["entailment"].as_f64().unwrap() >= 0.5).then_some("SUPPORT");
        assert_eq!((&finding["label"], &finding["contradiction"]), (&json!(label), &Value::Null));
    }

    let evaluated = workspace.rows(&workspace.json(&[
        "claims",
        "eval",
        "--baseline",
        "gold",
        "--task",
        "ground",
        "--nli",
        CHECKER,
    ]));
    let refuting: Vec<&Value> =
        evaluated.iter().map(|row| &row["validation"]).filter(|own| own["entailment_of"] == "contradiction").collect();
    assert!(!refuting.is_empty());
    assert!(refuting.iter().all(|own| own["entailment_score"].is_null() && own["entailment_pass"] == false));
    workspace.run(&["claims", "antagonist", "--nli", CHECKER]).exits(0).prints("not checked by every rule");
    let paired = workspace.json(&["claims", "pairs", "--nli", CHECKER]);
    assert!(workspace.rows(&paired).iter().all(|pair| pair["contradiction"].is_null() && pair["score"].is_number()));
}
