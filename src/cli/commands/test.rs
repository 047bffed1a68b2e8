//! `warrant test`: runs Lua specs, each file in a Lua state of its own.

use clap::{Arg, ArgMatches, Command};
use mlua::{Function, Table, Value};
use serde_json::json;

use crate::bridge::errors;
use crate::cli::args::text;
use crate::cli::output::report::Report;
use crate::cli::session::Session;
use crate::error::{Error, Kind, Result};
use crate::host::script::Script;
use crate::terminal;
use crate::workspace::Files;

pub fn command() -> Command {
    Command::new("test")
        .about("Run Lua specs")
        .arg(Arg::new("path").value_name("PATH").help("A spec, or a folder of *_spec.lua files [default: tests]"))
}

pub fn run(session: &Session, matches: &ArgMatches) -> Result<Report> {
    let (mut passed, mut failures) = (0, Vec::new());
    for file in find_specs(&session.parent.files, text(matches, "path").unwrap_or("tests"))? {
        run_file(session, &file, &mut |name, outcome| {
            let (mark, detail) = match outcome {
                Ok(()) => ("ok  ", String::new()),
                Err(error) if error.kind == Kind::Interrupted => return Err(error),
                Err(error) => {
                    failures.push(json!({ "name": name, "error": error.message }));
                    ("FAIL", format!("\n{}", textwrap::indent(&errors::describe(&error), "     ")))
                }
            };
            passed += usize::from(detail.is_empty());
            let is_silenced = session.options.json || session.options.quiet && detail.is_empty();
            if !is_silenced {
                terminal::result(&terminal::printable(&format!("{mark} {name}{detail}")));
            }
            Ok(())
        })?;
    }
    let summary = json!({ "passed": passed, "failed": failures.len(), "failures": failures });
    let text = format!("{passed} passed, {} failed", failures.len());
    Ok(Report { failed: !failures.is_empty(), ..Report::new(text, summary) })
}

fn find_specs(files: &Files, path: &str) -> Result<Vec<String>> {
    if files.for_reading(path).is_file() {
        return Ok(vec![path.into()]);
    }
    let is_spec = |file: &String| {
        let name = file.rsplit('/').next().unwrap_or_default();
        name.ends_with("_spec.lua") || name.ends_with("_test.lua") || name.starts_with("test_")
    };
    let specs: Vec<String> = files.lua_paths(path).into_iter().filter(is_spec).collect();
    if specs.is_empty() {
        return Err(Error::item(format!("there is no *_spec.lua, *_test.lua or test_*.lua under {path}")));
    }
    Ok(specs)
}

/// A file with no cases is one test, which passes if nothing in it raises.
fn run_file(session: &Session, file: &str, record: &mut dyn FnMut(&str, Result<()>) -> Result<()>) -> Result<()> {
    let host = session.host("test", file, Vec::new())?;
    let cases = host
        .context
        .files
        .source(file)
        .and_then(|source| Script::evaluate(&host, &source, &[]))
        .and_then(|_| Ok(host.require::<Table>("warrant.test")?.get::<Vec<Table>>("cases")?));
    match cases {
        Ok(cases) if !cases.is_empty() => {
            for case in cases {
                let outcome = host.call::<Value>(&case.get::<Function>("body")?, ()).map(drop);
                host.context.resume();
                record(&format!("{file}: {}", case.get::<String>("name")?), outcome)?;
            }
        }
        whole => record(file, whole.map(drop))?,
    }
    host.context.final_recorder().finish(None).map(drop)
}
