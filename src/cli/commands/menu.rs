//! What a newcomer is offered: the text of a bare `warrant`, and `warrant menu`.

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Context, Editor, Helper};

use crate::cli::output::report::{PrintAs, Report};
use crate::cli::parent::ParentCommand;
use crate::error::{Error, Result};
use crate::terminal;

pub const FIRST_STEPS: &str = "\
warrant checks claims against documents, and runs experiments on language models. To begin:

  warrant claims check   check six sample claims (downloads 1 GB of models)
  warrant menu           choose a common task from a menu
  warrant init           set up this folder with a config and a first experiment
  warrant repl           try Lua and models at an interactive prompt

warrant --help lists every command.";

/// An option, what is asked for it, and the answer that an empty line gives. With none, the option is left out.
type Question = (&'static str, &'static str, Option<&'static str>);

const CORPUS: Question =
    ("--corpus", "The documents: a folder, or a file with one in each row", Some("data/claims/corpus.jsonl"));
const MODEL: Question = ("--provider", "The language model", Some("local:HuggingFaceTB/SmolLM2-360M-Instruct"));

/// Each has its title, its command and its questions.
const TASKS: [(&str, &str, &[Question]); 9] = [
    (
        "Check claims against documents",
        "claims check",
        &[
            (
                "--claims",
                "The claims: a CSV or JSON file, or a text file with one on each line",
                Some("data/claims/claims.jsonl"),
            ),
            CORPUS,
            ("--output", "A file for the verdicts, such as verdicts.csv", None),
        ],
    ),
    (
        "Check a draft, sentence by sentence",
        "claims check",
        &[("--text", "The draft", Some("data/claims/draft.md")), CORPUS],
    ),
    (
        "Find claims that disagree",
        "claims pairs",
        &[
            ("--input", "The arguments: a file of structured narrative objects (SNOs)", Some("data/claims/snos.jsonl")),
            CORPUS,
        ],
    ),
    ("Have a language model reconcile the claims that disagree", "claims synthesize", &[MODEL]),
    ("Start an experiment of my own", "init", &[]),
    ("List my runs", "runs list", &[]),
    ("Compare my last two runs", "runs diff", &[]),
    ("Open the dashboard", "serve", &[]),
    ("Show my settings and downloaded models", "info", &[]),
];

pub fn run(parent: &ParentCommand) -> Result<Report> {
    let mut editor = Editor::<PathCompletion, FileHistory>::new().map_err(Error::fatal)?;
    editor.set_helper(Some(PathCompletion(FilenameCompleter::new())));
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
        (1..).zip(TASKS).for_each(|(number, (title, ..))| terminal::result(&format!("{number}  {title}")));
        let Some(choice) = ask("Type a number, or q to quit")?.filter(|choice| choice != "q") else { break };
        let Some((_, command, questions)) = choice.parse().ok().and_then(|n: usize| TASKS.get(n.checked_sub(1)?))
        else {
            terminal::warn(&format!("choose from 1 to {}", TASKS.len()));
            continue;
        };
        let mut arguments: Vec<String> = command.split(' ').map(String::from).collect();
        for (option, question, default) in *questions {
            let Some(answer) = ask(&format!("{question} [{}]", default.unwrap_or("none")))? else { break 'menu };
            let given = Some(unquote_path(answer)).filter(|answer| !answer.is_empty()).or(default.map(String::from));
            arguments.extend(given.into_iter().flat_map(|value| [option.to_string(), value]));
        }
        let line = shlex::try_join(arguments.iter().map(String::as_str)).map_err(Error::usage)?;
        terminal::result(&terminal::printable(&format!("\n$ warrant {line}")));
        failed = parent.run_child_on_thread(arguments, PrintAs::Text)?.0 != 0;
        terminal::result("");
    }
    Ok(Report { failed, ..Report::default() })
}

/// A path that was completed, or dragged into the terminal, comes quoted.
fn unquote_path(answer: String) -> String {
    let word =
        shlex::split(&answer).filter(|words| words.len() == 1).and_then(|mut words| words.pop()).unwrap_or(answer);
    let at_home = word.strip_prefix("~/").zip(dirs::home_dir());
    at_home.map_or_else(|| word.clone(), |(rest, home)| home.join(rest).to_string_lossy().into_owned())
}

struct PathCompletion(FilenameCompleter);

impl Completer for PathCompletion {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, context: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        self.0.complete(line, position, context)
    }
}

impl rustyline::hint::Hinter for PathCompletion {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for PathCompletion {}
impl rustyline::validate::Validator for PathCompletion {}
impl Helper for PathCompletion {}
