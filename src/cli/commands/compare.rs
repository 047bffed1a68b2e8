//! `warrant compare`: one command with several values of its flags, each compared with the first.

use clap::{ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::runs::diff;
use super::script;
use crate::cli::args::shared_options::SharedOptions;
use crate::cli::args::{command_line, option, texts, trailing_command};
use crate::cli::output::report::Report;
use crate::cli::output::{diff_text, summary};
use crate::cli::parent::ParentCommand;
use crate::cli::stored_lua::recompute;
use crate::error::{Error, Result};
use crate::json::plain;
use crate::runs::manifest::Provenance;
use crate::runs::stored::StoredRun;
use crate::terminal;
use crate::text::columns;

const MAX_VARIANTS: usize = 256;

pub fn command() -> Command {
    let help = "A flag and the values to try, such as threshold=0.5,0.7. Repeat --vary to try every combination. \
        Give true,false for a switch, and quote a value that contains a comma";
    Command::new("compare")
        .about("Run a command with several values of a flag, and diff each against the first")
        .arg(
            option("vary", "FLAG=A,B", help)
                .required(true)
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .value_parser(parse_variation),
        )
        .args(diff::arguments())
        .arg(trailing_command())
}

/// Each a flag's name and one value.
type Settings = Vec<(String, String)>;

fn parse_variation(text: &str) -> Result<Settings, &'static str> {
    let (name, values) = text.split_once('=').ok_or("expected FLAG=A,B")?;
    let name = name.trim().trim_start_matches('-').replace('_', "-");
    let mut reader = csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(values.as_bytes());
    let values = reader.records().next().and_then(Result::ok).filter(|values| values.len() > 1);
    Ok(values
        .ok_or("expected two values or more, as in FLAG=A,B")?
        .iter()
        .map(|value| (name.clone(), value.into()))
        .collect())
}

fn combinations(matches: &ArgMatches) -> Result<Vec<Settings>> {
    let mut variants = vec![Settings::new()];
    for choices in matches.get_many::<Settings>("vary").into_iter().flatten() {
        if variants.len() * choices.len() > MAX_VARIANTS {
            return Err(Error::usage(format!("--vary gives more than the limit of {MAX_VARIANTS} variants")));
        }
        if variants[0].iter().any(|(name, _)| *name == choices[0].0) {
            return Err(Error::usage(format!("--vary names {} twice", choices[0].0)));
        }
        let extended = |variant: &Settings| {
            choices.iter().map(|choice| [variant.as_slice(), std::slice::from_ref(choice)].concat()).collect::<Vec<_>>()
        };
        variants = variants.iter().flat_map(extended).collect();
    }
    Ok(variants)
}

fn arguments_of(command: &[String], variant: &Settings) -> Vec<String> {
    let mut words = command.to_vec();
    for (name, value) in variant {
        let is_shared = SharedOptions::arguments().any(|option| option.get_id() == name);
        match value.as_str() {
            "true" => command_line::add_option(&mut words, format!("--{name}")),
            "false" if is_shared => words.retain(|word| *word != format!("--{name}")),
            "false" => command_line::add_option(&mut words, format!("--no-{name}")),
            _ => {
                // A list would otherwise keep the command's own value too.
                command_line::take_option(&mut words, name);
                command_line::add_option(&mut words, format!("--{name}={value}"));
            }
        }
    }
    words
}

fn label(variant: &Settings) -> String {
    variant.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn run(
    options: &SharedOptions,
    parent: &ParentCommand,
    built_in: &Command,
    matches: &ArgMatches,
) -> Result<Report> {
    let command = [options.as_typed.clone(), command_line::without_program(texts(matches, "command"))].concat();
    let (variants, gates) = (combinations(matches)?, texts(matches, "fail-if-worse"));
    if command_line::take_option(&mut command.clone(), "output").is_some() {
        return Err(Error::usage(
            "compare takes no --output, since each variant would overwrite it; each variant's rows are in its own run",
        ));
    }
    let mut as_parent = parent.for_repeated_runs();
    as_parent.loaded_models = parent.loaded_models.clone().or(as_parent.loaded_models);
    // A mistake in the last value should not wait for all the runs before it.
    for variant in &variants {
        let checked = script::check(&arguments_of(&command, variant), &parent.for_repeated_runs(), built_in)
            .map_err(|error| error.within(label(variant)))?;
        checked.metrics.iter().try_for_each(|known| diff::check_gates(&gates, known))?;
    }
    let (mut runs, mut report) = (Vec::new(), Report::default());
    for variant in &variants {
        terminal::note(&format!("running {}", label(variant)));
        let own = as_parent.run_child(arguments_of(&command, variant))?;
        report.failed |= own.failed;
        let folder = own.into_run_folder().map_err(|error| error.within(label(variant)))?;
        runs.push(StoredRun::open(&parent.files.for_reading(folder))?);
    }

    let mut diffs = Vec::new();
    for (variant, run) in variants.iter().zip(&runs).skip(1) {
        let diff = recompute::diff([&runs[0], run], &diff::tolerance(matches))?;
        report.text += &format!(
            "== {} against {}\n{}\n",
            label(variant),
            label(&variants[0]),
            diff_text::of(&diff, diff::detail(matches))
        );
        report.error = report.error.or(diff::gate(&diff, &gates).map_err(|error| error.within(label(variant))).err());
        diffs.push(diff);
    }
    let mut entries = Vec::new();
    let mut lines = vec![["variant", "run", "seconds", "calls", "tokens and cost", "verdict"].map(String::from)];
    let verdicts = std::iter::once(Value::Null).chain(diffs.iter().map(|diff| json!(diff.verdict)));
    for ((variant, run), verdict) in variants.iter().zip(&runs).zip(verdicts) {
        let Provenance { seconds, calls, usage, .. } = run.provenance();
        entries.push(json!({
            "name": label(variant),
            "run_id": run.id(),
            "output": run.payload().output,
            "metrics": run.metrics(),
            "verdict": verdict,
            "seconds": seconds,
            "calls": calls,
            "usage": usage,
        }));
        let [calls, usage] = [summary::calls(calls), summary::usage(usage)].map(|text| text.unwrap_or("none".into()));
        lines.push([label(variant), run.id().into(), seconds.to_string(), calls, usage, plain(&verdict)]);
    }
    report.text += &columns(lines);
    Ok(Report { json: Some(json!({ "variants": entries, "diffs": diffs })), ..report })
}
