//! `warrant run` and `warrant GROUP NAME`.

use std::path::Path;

use clap::Command;
use mlua::{AnyUserData, Function, MultiValue, Value};
use serde_json::{Value as Json, json};

use super::script_list;
use crate::bridge::to_json;
use crate::cli::Report;
use crate::cli::args::common::{Common, Session};
use crate::cli::args::{grammar, script_flags};
use crate::cli::output::summary;
use crate::error::{Error, Kind, Result};
use crate::host::script::{Body, Script};
use crate::host::{Host, flags};
use crate::providers::Caps;
use crate::workspace::{self, Origin, Source};
use crate::{api, terminal};

/// The script that a command line names.
pub struct Target {
    source: Source,
    /// "claims check", or a file's stem. It is the script's key in the config.
    pub name: String,
    /// What is typed to run it.
    pub usage: String,
}

impl Target {
    /// With the words that follow. `None` if the words name no script.
    pub fn named_by<'a>(words: &'a [String], built_in: &Command) -> Result<Option<(Self, &'a [String])>> {
        let (source, name, usage, rest) = match words {
            [run, e, code, rest @ ..] if run == "run" && e == "-e" => {
                let source = Source { path: "(command line)".into(), text: code.clone(), origin: Origin::Workspace };
                (source, "inline".into(), "run -e CODE".into(), rest)
            }
            [run, file, rest @ ..] if run == "run" && !file.starts_with('-') => {
                let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
                (Source::read(file)?, stem.trim_start_matches('.').into(), format!("run {file}"), rest)
            }
            [group, name, rest @ ..]
                if !script_list::is_built_in(built_in, group)
                    && workspace::exists(&script_list::path_of(group, name)) =>
            {
                (
                    Source::read(&script_list::path_of(group, name))?,
                    format!("{group} {name}"),
                    format!("{group} {name}"),
                    rest,
                )
            }
            _ => return Ok(None),
        };
        Ok(Some((Self { source, name, usage: format!("warrant {usage}") }, rest)))
    }
}

pub fn run(session: &Session, target: &Target, words: &[String], all_arguments: Vec<String>) -> Result<Report> {
    let host = session.host(&target.name.replace([' ', '/'], "-"), &target.source.path, all_arguments)?;
    Ok(close(&host, execute(session, &host, target, words)))
}

pub struct Checked {
    /// An experiment's.
    pub metrics: Option<Vec<String>>,
    pub script: String,
    pub caps: Caps,
}

/// Reads the script and its flags, and stops there. Only a script that declares them can be checked.
pub fn check(arguments: &[String]) -> Result<Checked> {
    let (common, words) = Common::take_from(arguments)?;
    let no_script = || Error::usage(format!("'{}' names no script; give GROUP NAME or run FILE.lua", words.join(" ")));
    let (target, words) = Target::named_by(&words, &grammar::built_in())?.ok_or_else(no_script)?;
    if common.watch {
        return Err(Error::usage("--watch belongs to the outermost command"));
    }
    let session = Session::start(&common)?;
    let host = Host::idle(session.seed)?;
    let Script::Declared(declared) = Script::evaluate(&host, &target.source, words)? else {
        return Err(Error::usage(format!("{} is a plain script, and declares no flags", target.source.path)));
    };
    script_flags::parse(&session, &target, &declared, words)?;
    let metrics = if let Body::Experiment(experiment) = declared.body { Some(experiment.metric_names()) } else { None };
    Ok(Checked { metrics, script: target.source.path, caps: session.caps })
}

/// Ends the run, if the script has one, and adds it to the report.
pub fn close(host: &Host, outcome: Result<Report>) -> Report {
    let mut report = outcome.unwrap_or_else(|error| Report { error: Some(error), ..Report::default() });
    host.context.close_outputs();
    let mut recorder = host.context.final_recorder();
    if recorder.calls.truncated > 0 {
        let calls = terminal::counted(recorder.calls.truncated, "model call");
        terminal::warn(&format!("the text of {calls} was cut to the model's length; see `truncated` in the results"));
    }
    if recorder.calls.cut_off > 0 {
        let calls = terminal::counted(recorder.calls.cut_off, "model call");
        terminal::warn(&format!("the reply to {calls} was cut off at max_tokens; see `cut_off` in the replies"));
    }
    let is_experiment = recorder.has_rows();
    let early_end = report.error.as_ref().filter(|error| error.kind != Kind::Exit(0) || is_experiment);
    match recorder.finish(early_end) {
        Ok(Some(manifest)) => summary::add_run(&mut report, &manifest),
        Ok(None) => report.note = summary::usage(&recorder.usage).unwrap_or_default(),
        Err(error) if report.error.is_some() => terminal::error(&error.message),
        Err(error) => report.error = Some(error),
    }
    if report.error.is_none() && !report.failed {
        report.error = host.context.budget.close().err();
    }
    report
}

fn execute(session: &Session, host: &Host, target: &Target, words: &[String]) -> Result<Report> {
    let declared = match Script::evaluate(host, &target.source, words)? {
        Script::Plain(returned) => {
            host.context.recorder().invocation.words = words.to_vec();
            return report_returned(host, returned, session.common.json);
        }
        Script::Declared(declared) => *declared,
    };
    let (values, plan) = script_flags::parse(session, target, &declared, words)?;
    let flags = flags::to_table(&host.lua, &declared.flags, &values)?;
    {
        let mut recorder = host.context.recorder();
        if let Some(stage) = declared.stage.filter(|_| recorder.place().is_none()) {
            recorder.invocation.stage = stage;
        }
        let own_limit = values.get("limit").and_then(Json::as_u64).map(|limit| limit as usize);
        recorder.invocation.limit = plan.limit.or(own_limit);
        recorder.invocation.flags = values;
        recorder.invocation.shard = plan.shard.map(|shard| shard.to_string());
    }
    match declared.body {
        Body::Main(main) => report_returned(host, host.call(&main, flags)?, session.common.json),
        Body::Experiment(experiment) => experiment.run(host, &flags, &plan).map(report_of_experiment),
    }
}

/// `own` is the text that its `finish` gave.
pub fn report_of_experiment(own: Option<String>) -> Report {
    let own = own.map(|text| terminal::printable(&text).into_owned());
    Report { shows_metrics: own.is_some(), text: own.unwrap_or_default(), ..Report::default() }
}

/// A returned table with named keys is the JSON summary; any other value is its `result`.
fn report_returned(host: &Host, returned: MultiValue, as_json: bool) -> Result<Report> {
    let Some(value) = returned.into_iter().next().filter(|value| !value.is_nil()) else { return Ok(Report::default()) };
    if let Some(Ok(api::run::Report { text, summary, failure })) = value.as_userdata().map(AnyUserData::take) {
        return Ok(Report {
            shows_metrics: true,
            error: failure.map(Error::item),
            ..Report::new(text, summary.into())
        });
    }
    if as_json {
        let summary = match to_json::convert(&host.lua, &value).map_err(|error| error.within("the returned value"))? {
            object @ Json::Object(_) => object,
            other => json!({ "result": other }),
        };
        return Ok(Report::new("", summary));
    }
    let text = match value {
        Value::String(text) => text.to_string_lossy(),
        other => host.call(&host.require::<Function>("warrant.inspect")?, other)?,
    };
    Ok(Report { text, ..Report::default() })
}
