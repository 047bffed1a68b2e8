//! `warrant test`: runs Lua specs, each file in a Lua state of its own.

use std::cell::RefCell;

use clap::{Arg, ArgMatches, Command};
use mlua::{Function, Table, Value};
use serde_json::json;

use crate::bridge::errors;
use crate::cli::args::{option, switch, text};
use crate::cli::output::report::Report;
use crate::cli::session::Session;
use crate::error::{Error, Kind, Result};
use crate::host::script::Script;
use crate::host::{Host, edited_copies};
use crate::terminal;
use crate::text::suggest;
use crate::workspace::Files;

pub fn command() -> Command {
    Command::new("test").about("Run tests that are written in Lua with warrant.test").args([
        Arg::new("path").value_name("PATH").help("A test file, or a folder of *_spec.lua files [default: tests]"),
        switch("list", "List the cases without running them"),
        option("case", "NAME", "Run only the case with this name").allow_hyphen_values(true).conflicts_with("list"),
    ])
}

pub fn run(session: &Session, matches: &ArgMatches) -> Result<Report> {
    let files = find_specs(&session.parent.files, text(matches, "path").unwrap_or("tests"))?;
    if matches.get_flag("list") { list(session, &files) } else { run_cases(session, &files, text(matches, "case")) }
}

/// A file with no cases is listed with no name.
fn list(session: &Session, files: &[String]) -> Result<Report> {
    let (mut lines, mut listed) = (Vec::new(), Vec::new());
    for file in files {
        let host = session.host("test", file, Vec::new())?;
        let cases = load_cases(&host, file);
        host.context.final_recorder().finish(None)?;
        let names: Vec<_> = cases?.into_iter().map(|case| Some(case.name)).collect();
        for name in if names.is_empty() { vec![None] } else { names } {
            lines.push(name.as_ref().map_or(file.clone(), |name| format!("{file}: {name}")));
            listed.push(json!({ "file": file, "name": name }));
        }
    }
    Ok(Report::new(lines.join("\n"), json!({ "cases": listed })))
}

/// `only` is a case's name, alone or as `--list` prints it.
fn run_cases(session: &Session, files: &[String], only: Option<&str>) -> Result<Report> {
    let (mut passed, failures, mut skipped) = (0, RefCell::new(Vec::new()), Vec::new());
    let mut record = |name: &str, outcome: Result<()>| {
        match outcome {
            Err(error) if error.kind == Kind::Interrupted => return Err(error),
            Ok(()) => {
                passed += 1;
                if !session.options.json && !session.options.quiet {
                    terminal::result(&terminal::printable(&format!("ok   {name}")));
                }
            }
            Err(error) => {
                failures.borrow_mut().push(json!({ "name": name, "error": error.message }));
                if !session.options.json {
                    let detail = textwrap::indent(&errors::describe(&error), "     ");
                    terminal::result(&terminal::printable(&format!("FAIL {name}\n{detail}")));
                }
            }
        }
        Ok(())
    };
    for file in files {
        let host = session.host("test", file, Vec::new())?;
        let failures_before = failures.borrow().len();
        match load_cases(&host, file) {
            Err(error) => record(file, Err(error))?,
            // A file with no cases is one test, which has passed by loading.
            Ok(cases) if cases.is_empty() && only.is_none_or(|only| only == file) => record(file, Ok(()))?,
            Ok(cases) => {
                for Case { name, body } in cases {
                    let full_name = format!("{file}: {name}");
                    if only.is_some_and(|only| only != name && only != full_name) {
                        skipped.push(name);
                        continue;
                    }
                    let outcome = host.call::<Value>(&body, ()).map(drop);
                    host.context.resume();
                    record(&full_name, outcome)?;
                }
            }
        }
        host.context.final_recorder().finish(None)?;
        if failures.borrow().len() > failures_before {
            edited_copies::describe(&host).into_iter().for_each(|copies| session.parent.warn_once(copies));
        }
    }
    let failures = failures.take();
    if let Some(name) = only.filter(|_| passed + failures.len() == 0) {
        return Err(Error::usage(suggest::unknown("case", name, skipped)));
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

struct Case {
    name: String,
    body: Function,
}

/// Runs the file, which declares its cases.
fn load_cases(host: &Host, file: &str) -> Result<Vec<Case>> {
    Script::evaluate(host, &host.context.files.source(file)?, &[])?;
    let cases: Vec<Table> = host.require::<Table>("warrant.test")?.get("cases")?;
    cases.iter().map(|case| Ok(Case { name: case.get("name")?, body: case.get("body")? })).collect()
}
