//! `warrant repl`

mod complete;
mod help;

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::rc::Rc;

use mlua::{Function, MultiValue, Value};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use self::complete::Completion;
use super::output::report::Report;
use super::session::Session;
use crate::bridge::errors;
use crate::error::{Error, Kind, Result};
use crate::host::{Host, edited_copies, loader};
use crate::reference::Catalog;
use crate::system::interrupt;
use crate::text::suggest;
use crate::{api, terminal, workspace};

const CHUNK_NAME: &str = "repl";
const HISTORY_ENTRIES: usize = 5000;

pub fn run(session: &Session) -> Result<Report> {
    let host = session.host("repl", "(repl)", Vec::new())?;
    for (name, _) in api::MODULES {
        host.lua.globals().set(name, host.require::<Value>(&format!("warrant.{name}"))?)?;
    }
    let catalog = Rc::new(Catalog::read());
    help::install(&host.lua, catalog.clone())?;

    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES);
    let mut editor = config.and_then(|config| Editor::with_config(config.build())).map_err(Error::fatal)?;
    editor.set_helper(Some(Completion { lua: host.lua.clone(), catalog }));
    let history = std::io::stdin().is_terminal().then(history_path).flatten();
    if let Some(path) = &history {
        terminal::note(&format!("warrant {}, Lua 5.4. Type :help for help, Ctrl-D to exit.", crate::VERSION));
        // There is none on first use.
        let _ = editor.load_history(path);
    }
    let inspect = host.require("warrant.inspect")?;
    let outcome = Repl { host: &host, inspect, editor, history, pasted: VecDeque::new() }.run();
    host.context.final_recorder().finish(None)?;
    outcome.map(|()| Report::default())
}

fn history_path() -> Option<PathBuf> {
    let path = dirs::state_dir().or_else(dirs::data_local_dir)?.join("warrant/history");
    workspace::create_parent(&path).is_ok().then_some(path)
}

struct Repl<'a> {
    host: &'a Host,
    inspect: Function,
    editor: Editor<Completion, FileHistory>,
    history: Option<PathBuf>,
    /// Lines of a paste or a recalled entry that have not run yet.
    pasted: VecDeque<String>,
}

impl Repl<'_> {
    fn run(&mut self) -> Result<()> {
        while let Some(entry) = self.read_entry()? {
            self.remember(&entry);
            interrupt::clear();
            self.host.context.resume();
            match self.evaluate(entry.trim()) {
                Ok(()) => continue,
                Err(error) if matches!(error.kind, Kind::Exit(_)) => return Err(error),
                Err(error) if error.kind == Kind::Interrupted => terminal::error("interrupted"),
                Err(mut error) => {
                    // The line that was just typed needs no pointing at.
                    error.traceback.retain(|frame| !(frame.starts_with(CHUNK_NAME) && frame.ends_with("main chunk")));
                    terminal::error(&errors::describe(&error));
                    let is_from_a_file = error.traceback.iter().any(|frame| !frame.starts_with(CHUNK_NAME));
                    if let Some(copies) = is_from_a_file.then(|| edited_copies::describe(self.host)).flatten() {
                        terminal::warn(&copies);
                    }
                }
            }
            interrupt::clear();
            self.pasted.clear();
        }
        Ok(())
    }

    /// Lines up to a whole statement. `None` at the end of input.
    fn read_entry(&mut self) -> Result<Option<String>> {
        let mut entry = String::new();
        loop {
            let Some(line) = self.pasted.pop_front() else {
                match self.editor.readline(if entry.is_empty() { "> " } else { ">> " }) {
                    Ok(text) => self.pasted.extend(text.split('\n').map(String::from)),
                    Err(ReadlineError::Interrupted) => entry.clear(),
                    Err(ReadlineError::Eof) => return Ok(Some(entry).filter(|entry| !entry.is_empty())),
                    Err(error) => return Err(Error::fatal(error)),
                }
                continue;
            };
            entry += &line;
            if !matches!(self.compile(entry.trim()), Err(mlua::Error::SyntaxError { incomplete_input: true, .. })) {
                return Ok(Some(entry));
            }
            entry.push('\n');
        }
    }

    fn remember(&mut self, entry: &str) {
        if let Some(path) = self.history.clone().filter(|_| !entry.trim().is_empty()) {
            crate::secrets::learn_from_text(entry);
            let saved = self
                .editor
                .add_history_entry(crate::secrets::hidden(entry))
                .and_then(|_| self.editor.append_history(&path));
            if let Err(error) = saved {
                terminal::warn(&format!("cannot save history to {}: {error}", path.display()));
                self.history = None;
            }
        }
    }

    /// As an expression if it is one. A leading `local` is dropped, or the name would end with the line.
    fn compile(&self, code: &str) -> mlua::Result<Function> {
        let compile = |code: &str| self.host.lua.load(code).set_name(format!("={CHUNK_NAME}")).into_function();
        let is_incomplete =
            |error: &mlua::Error| matches!(error, mlua::Error::SyntaxError { incomplete_input: true, .. });
        compile(&format!("return {code}")).or_else(|as_expression| {
            let statement =
                compile(code).map_err(|error| if is_incomplete(&as_expression) { as_expression } else { error })?;
            Ok(code.strip_prefix("local ").and_then(|global| compile(global).ok()).unwrap_or(statement))
        })
    }

    fn evaluate(&self, entry: &str) -> Result<()> {
        let (word, rest) = entry.split_once(' ').unwrap_or((entry, ""));
        match (word, entry.strip_prefix('?')) {
            (_, Some(topic)) => self.help(topic.trim()),
            (":help" | ":h", _) => self.help(rest.trim()),
            _ if entry == "help" => self.help(""),
            _ if [":reload", ":r", "reload()"].contains(&entry) => self.reload(),
            (":quit" | ":q", _) => Err(Error::new(Kind::Exit(0), "quit")),
            _ if word.starts_with(':') && !word.starts_with("::") => {
                Err(Error::item(suggest::unknown("command", word, [":help", ":reload", ":quit"])))
            }
            _ => self.show(self.host.call(&self.compile(entry)?, ())?),
        }
    }

    fn show(&self, values: MultiValue) -> Result<()> {
        if let Some(first) = values.front() {
            self.host.lua.globals().set("_", first)?;
            let shown = values.into_iter().map(|value| self.host.call(&self.inspect, value));
            terminal::result(&terminal::printable(&shown.collect::<Result<Vec<String>>>()?.join("\t")));
        }
        Ok(())
    }

    fn help(&self, topic: &str) -> Result<()> {
        self.host.call(
            &self.host.lua.named_registry_value(help::REGISTRY_KEY)?,
            Some(topic).filter(|topic| !topic.is_empty()),
        )
    }

    fn reload(&self) -> Result<()> {
        let changed = loader::reload(self.host)?;
        terminal::result(&if changed.is_empty() {
            "no module has changed".into()
        } else {
            format!("reloaded {}", changed.join(", "))
        });
        Ok(())
    }
}
