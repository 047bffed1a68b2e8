//! What a newcomer is offered: the words of a bare `warrant`, and `warrant menu`.

use clap::Command;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Context, Editor, Helper};

use crate::cli::output::report::{PrintAs, Report};
use crate::cli::parent::ParentCommand;
use crate::error::{Error, Result};
use crate::terminal;

pub const FIRST_STEPS: &str = "\
warrant is a lab for experiments on what language models say. To begin:

  warrant claims check   check six sample claims (downloads 1 GB of models)
  warrant menu           choose among the common flows
  warrant init           make this folder a workspace, with a first experiment
  warrant repl           try Lua and models at a prompt

warrant --help lists every command.";

/// An option, what is asked for it, and the answer that an empty line gives. With none, the option is left out.
type Question = (&'static str, &'static str, Option<&'static str>);

const CORPUS: Question = ("--corpus", "The documents: a folder, or a file of them", Some("data/claims/corpus.jsonl"));
const MODEL: Question = ("--provider", "The model", Some("local:HuggingFaceTB/SmolLM2-360M-Instruct"));

/// Each has its title, its command and its questions.
const FLOWS: [(&str, &str, &[Question]); 9] = [
    (
        "Check claims against documents",
        "claims check",
        &[
            ("--claims", "The claims: CSV, JSON, or one on each line", Some("data/claims/claims.jsonl")),
            CORPUS,
            ("--output", "A file for the verdicts, such as verdicts.csv", None),
        ],
    ),
    (
        "Check a draft, sentence by sentence",
        "claims check",
        &[("--text", "The draft", Some("data/claims/draft.md")), CORPUS],
    ),
    ("Find claims that disagree", "claims pairs", &[("--input", "The SNOs", Some("data/claims/snos.jsonl")), CORPUS]),
    ("Have a model reconcile them", "claims synthesize", &[MODEL]),
    ("Start an experiment of my own", "init", &[]),
    ("List my runs", "runs list", &[]),
    ("Compare my last two runs", "runs diff", &[]),
    ("Open the dashboard", "serve", &[]),
    ("Show what is set up", "info", &[]),
];

pub fn command() -> Command {
    Command::new("menu").about("Choose among the common flows, and see the command for each")
}

pub fn run(parent: &ParentCommand) -> Result<Report> {
    let mut editor = Editor::<Paths, FileHistory>::new().map_err(Error::fatal)?;
    editor.set_helper(Some(Paths(FilenameCompleter::new())));
    let mut ask = |question: &str| match editor.readline(&format!("{question}: ")) {
        Ok(line) => Ok(Some(line.trim().to_owned())),
        Err(ReadlineError::Eof) => Ok(None),
        Err(ReadlineError::Interrupted) => Err(Error::interrupted()),
        Err(error) => Err(Error::fatal(error)),
    };
    let mut parent = parent.clone();
    parent.is_present = true;
    let mut failed = false;
    'menu: loop {
        (1..).zip(FLOWS).for_each(|(number, (title, ..))| terminal::result(&format!("{number}  {title}")));
        let Some(choice) = ask("A number, or q to leave")?.filter(|choice| choice != "q") else { break };
        let Some((_, command, questions)) = choice.parse().ok().and_then(|n: usize| FLOWS.get(n.checked_sub(1)?))
        else {
            terminal::warn(&format!("choose from 1 to {}", FLOWS.len()));
            continue;
        };
        let mut words: Vec<String> = command.split(' ').map(String::from).collect();
        for (option, question, usual) in *questions {
            let Some(answer) = ask(&format!("{question} [{}]", usual.unwrap_or("none")))? else { break 'menu };
            let given = Some(as_a_shell_would(answer)).filter(|answer| !answer.is_empty()).or(usual.map(String::from));
            words.extend(given.into_iter().flat_map(|value| [option.to_string(), value]));
        }
        let line = shlex::try_join(words.iter().map(String::as_str)).map_err(Error::usage)?;
        terminal::result(&terminal::printable(&format!("\n$ warrant {line}")));
        failed = parent.run_child_on_thread(words, PrintAs::Text)?.0 != 0;
        terminal::result("");
    }
    Ok(Report { failed, ..Report::default() })
}

/// A path that was completed, or dragged into the terminal, comes quoted.
fn as_a_shell_would(answer: String) -> String {
    let word =
        shlex::split(&answer).filter(|words| words.len() == 1).and_then(|mut words| words.pop()).unwrap_or(answer);
    let at_home = word.strip_prefix("~/").zip(dirs::home_dir());
    at_home.map_or_else(|| word.clone(), |(rest, home)| home.join(rest).to_string_lossy().into_owned())
}

struct Paths(FilenameCompleter);

impl Completer for Paths {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, context: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        self.0.complete(line, position, context)
    }
}

impl rustyline::hint::Hinter for Paths {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Paths {}
impl rustyline::validate::Validator for Paths {}
impl Helper for Paths {}
