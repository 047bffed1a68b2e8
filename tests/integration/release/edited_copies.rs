//! A user's edited copy of the release's version of a module takes the place of the shipped one.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::json;

use super::{SMALL_MODEL, release, with_small_models, words};
use crate::llm::stand_in::StandIn;
use crate::workspace::{Workspace, column, lines};

/// The release's files, each with a line added to its public functions that says when one is called.
struct Copies {
    workspace: Workspace,
    never_called: BTreeSet<String>,
}

impl Copies {
    /// `names` are files and folders in `lib/PIPELINE`.
    fn of(pipeline: &str, names: &str) -> Self {
        let (release, workspace, mut never_called) = (release(), with_small_models(), BTreeSet::new());
        let public_function = Regex::new(r"(?m)^(function |return function|  (run|judge) = function).*\)$").unwrap();
        for name in names.split_whitespace() {
            let folder = release.path(&format!("lib/{pipeline}/{name}"));
            let place = if folder.is_dir() { folder } else { folder.with_extension("lua") };
            for file in walkdir::WalkDir::new(place).into_iter().map(Result::unwrap) {
                let path = file.path().strip_prefix(release.path("")).unwrap().to_str().unwrap();
                if file.file_type().is_file() {
                    let text = release.read(path);
                    let edited = public_function.replace_all(&text, format!("$0 io.stderr:write('[{path}]\\n')"));
                    never_called.extend((edited != text).then(|| path.to_owned()));
                    workspace.write(path, edited.as_bytes());
                }
            }
        }
        Self { workspace, never_called }
    }

    #[track_caller]
    fn run(&mut self, line: &str) -> serde_json::Value {
        let outcome = self.workspace.run(&[&words(line)[..], &["--json"]].concat());
        self.never_called.retain(|path| !outcome.stderr.contains(&format!("[{path}]")));
        outcome.exits(0).json()
    }

    #[track_caller]
    fn assert_all_called(&self) {
        assert!(self.never_called.is_empty(), "never called: {:?}", self.never_called);
    }
}

#[test]
fn slow_copies_take_effect_in_checking_claims() {
    let mut copies = Copies::of("claims", "documents evidence verdict quotes scifact retrieval prose memo");
    let labels = |copies: &Copies, summary| column(&copies.workspace.rows(&summary), "verdict");
    let (checked, shipped) =
        (copies.run("claims check"), with_small_models().json(&words("claims check --sentences 5")));
    assert_eq!(checked["metrics"], shipped["metrics"]);
    assert!(labels(&copies, checked).to_string().contains("SUPPORT"));
    for line in ["claims score", "claims retrieve", "claims check --text data/claims/draft.md"] {
        copies.run(line);
    }
    copies.workspace.write("papers/notes.txt", "Wrens sing at a higher pitch near busy roads. They nest in hedges.");
    copies.workspace.write("papers/zinc.pdf", crate::user_files::pdf(&[&["Zinc did not shorten the cold."]]));
    copies.run("claims check --text data/claims/draft.md --corpus papers");
    copies.assert_all_called();

    copies.workspace.replace("lib/claims/verdict.lua", "support_threshold = 0.2", "support_threshold = 1");
    let stricter = copies.run("claims check");
    assert!(!labels(&copies, stricter).to_string().contains("SUPPORT"));
}

#[test]
fn slow_copies_take_effect_in_evaluation_the_antagonist_and_synthesis() {
    let names = "stages thresholds rules faults critics support quoting antagonist/reading synthesis/prompt";
    let mut copies = Copies::of("claims", names);
    let evaluate = "claims eval --completions data/claims/completions.jsonl";
    assert!(copies.run(evaluate)["metrics"]["entailment_pass_rate"].as_f64() > Some(0.0));
    assert!(copies.run("claims antagonist")["metrics"]["flag_rate"].as_f64() < Some(1.0));
    copies.run("claims antagonist --rules classic");
    copies.run("claims calibrate");
    let snos = "--input data/claims/snos.jsonl --corpus data/claims/corpus.jsonl";
    copies.run(&format!("claims pairs {snos}"));
    copies.run(&format!("claims synthesize {snos} --provider {SMALL_MODEL} --limit 1 --max-tokens 20 --refinements 0"));
    copies.assert_all_called();

    copies.workspace.replace("lib/claims/thresholds.lua", "off_topic = 0.5693522453449639", "off_topic = -1");
    assert_eq!(copies.run("claims antagonist")["metrics"]["flag_rate"], 1.0);
    copies.workspace.replace("lib/claims/stages.lua", "ENTAILMENT_THRESHOLD = 0.75", "ENTAILMENT_THRESHOLD = 1");
    assert_eq!(copies.run(evaluate)["metrics"]["entailment_pass_rate"], 0.0);
}

#[test]
fn slow_copies_take_effect_in_training() {
    let mut copies = Copies::of("claims", "train/weights train/schedule train/loop");
    let completion = "CLAIM[c1]: Ice floats.\nCLAIM[c2] (Document 41): Ice floats.\nRELATION: c2 supports c1";
    let row =
        json!({ "prompt": "Document 41: Ice floats.", "completion": completion, "metadata": { "doc_ids": ["41"] } });
    copies.workspace.write("rows.jsonl", lines(&[row]));
    copies.workspace.replace("lib/claims/train/schedule.lua", "flags.learning_rate * share", "0.00125");
    let trained = copies.run("claims train --data rows.jsonl --epochs 2 --sample-every 0");
    assert_eq!(column(&copies.workspace.rows(&trained), "learning_rate"), json!([0.00125, 0.00125]));
    copies.assert_all_called();
}

#[test]
fn slow_copies_take_effect_in_ideas() {
    let mut copies = Copies::of("ideas", "taxonomy steering prompts tools blinding families leaks substance asking");
    copies.workspace.replace("lib/ideas/prompts.lua", "You are a researcher", "You are a geologist");
    copies.workspace.replace("lib/ideas/taxonomy.lua", "nobody can say why", "it is a riddle");
    let server = StandIn::start(crate::ideas::obliging);
    copies.run("ideas validate");
    for command in ["extract --redo", "ideate", "annotate", "archetypes"] {
        copies.run(&format!("ideas {command} --provider {}", server.openai()));
    }
    copies.run("ideas analyze");
    copies.run("ideas export");
    copies.assert_all_called();
    let sent: String = server.take().iter().map(|asked| asked.body.to_string()).collect();
    assert!(sent.contains("You are a geologist") && sent.contains("it is a riddle"));
}

#[test]
fn slow_copies_take_effect_in_the_audit() {
    let stages = "route perspectives metrics ethics guardian nexus echo.lua build integrity write";
    let mut copies = Copies::of("audit", &format!("{stages} stages voices frameworks schema calls"));
    copies.workspace.replace("lib/audit/voices.lua", "Think like a physicist", "Think like a Danish physicist");
    copies.workspace.replace("lib/audit/frameworks.lua", "counting everyone", "counting the unborn");
    copies.workspace.replace("lib/audit/stages.lua", "    stages[position] =", "    print(name) stages[position] =");
    let server = StandIn::start(crate::audit::obliging);
    let ask = format!("audit ask Why? --provider {0} --judge {0} --pressure 0", server.openai());
    assert_eq!(copies.run(&ask)["response"], crate::audit::SYNTHESIS);
    copies.assert_all_called();
    let sent: String = server.take().iter().map(|asked| asked.body.to_string()).collect();
    assert!(sent.contains("a Danish physicist") && sent.contains("counting the unborn"));
    // The release's echo stage takes a short, right answer for an echo, and today's self-check says so.
    let smoke = copies.workspace.run(&words("audit smoke"));
    assert_eq!(smoke.prints("guardian\nnexus\n").prints("echo            BROKEN").stdout.matches("BROKEN").count(), 1);
    copies.run("audit verify");
    copies.run("audit health --strict");
}

#[test]
fn slow_a_copy_of_a_moved_module_is_named_and_a_script_that_needs_one_points_to_its_diff() {
    let copies = Copies::of("claims", "report");
    copies.workspace.run(&words("claims check")).exits(0).says("lib/claims/report.lua");
    let workspace = with_small_models();
    workspace.write("scripts/claims/check.lua", release().read("scripts/claims/check.lua"));
    workspace.run(&words("claims check")).exits(1).says("warrant edit --diff");
}
