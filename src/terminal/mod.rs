//! Results go to standard output; notes, warnings and progress to standard error. Neither gets a key.

pub mod log;

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};

use crate::secrets;

static QUIET: AtomicBool = AtomicBool::new(false);
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
/// The first failure to write to standard output.
static STDOUT_ERROR: OnceLock<(io::ErrorKind, String)> = OnceLock::new();

/// How often progress is written where no bar can be drawn.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Silences notes and progress. Warnings and errors still show.
pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

/// indicatif panics if it cannot draw, as on a terminal that has hung up, which is no terminal any more.
fn with_bars_suspended<T>(write: impl FnOnce() -> T) -> T {
    if io::stderr().is_terminal() { BARS.suspend(write) } else { write() }
}

pub fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    let bytes = secrets::hidden_bytes(bytes);
    with_bars_suspended(|| io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()))
        .inspect_err(note_stdout_fault)
}

pub fn note_stdout_fault(failure: &io::Error) {
    STDOUT_ERROR.get_or_init(|| (failure.kind(), failure.to_string()));
}

pub fn is_stdout_lost() -> bool {
    STDOUT_ERROR.get().is_some()
}

/// A command whose results were lost has failed. A reader that has gone, such as `head`, is no reason to.
pub fn exit_code(command_code: u8) -> u8 {
    match STDOUT_ERROR.get() {
        Some((kind, cause)) if command_code == 0 && *kind != io::ErrorKind::BrokenPipe => {
            error(&format!("cannot print: {cause}"));
            1
        }
        _ => command_code,
    }
}

pub fn write_stderr(bytes: &[u8]) -> io::Result<()> {
    let bytes = secrets::hidden_bytes(bytes);
    with_bars_suspended(|| io::stderr().write_all(&bytes))
}

/// A line of results. If it cannot be written the work goes on, and `exit_code` tells.
pub fn result(line: &str) {
    let _ = write_stdout(format!("{line}\n").as_bytes());
}

pub fn note(message: &str) {
    if !is_quiet() {
        write_message("", message);
    }
}

pub fn warn(message: &str) {
    write_message(style("warning: ").yellow().for_stderr(), message);
}

pub fn error(message: &str) {
    write_message(style("error: ").red().for_stderr(), message);
}

fn write_message(label: impl std::fmt::Display, message: &str) {
    let _ = write_stderr(format!("{label}{}\n", printable(&secrets::hidden_message(message))).as_bytes());
}

/// Replaces the control characters with which data could take control of a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{FFFD}").into() } else { text.into() }
}

/// "1 row", "2 rows".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A bar on a terminal, and a line now and then in a log.
pub struct Progress {
    bar: ProgressBar,
    in_bytes: bool,
    last_logged: Option<Instant>,
}

impl Progress {
    pub fn items(label: &str, total: u64) -> Self {
        Self::start(label, Some(total), false)
    }

    pub fn bytes(label: &str, total: Option<u64>) -> Self {
        Self::start(label, total, true)
    }

    fn start(label: &str, total: Option<u64>, in_bytes: bool) -> Self {
        let amount = if in_bytes { "{bytes}/{total_bytes}" } else { "{pos}/{len}" };
        let template = format!("{{prefix}} {{wide_bar}} {amount}, {{elapsed}}, {{eta}} left");
        let mut bar = ProgressBar::hidden()
            .with_style(ProgressStyle::with_template(&template).expect("a valid template"))
            .with_prefix(printable(&secrets::hidden(label)).into_owned());
        bar.update(|state| total.into_iter().for_each(|total| state.set_len(total)));
        let on_terminal = io::stderr().is_terminal();
        if on_terminal && !is_quiet() {
            bar = BARS.add(bar);
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, in_bytes, last_logged: (!on_terminal).then(Instant::now) }
    }

    pub fn advance(&mut self, amount: u64) {
        self.bar.inc(amount);
        if self.last_logged.is_some_and(|last| last.elapsed() >= LOG_INTERVAL) {
            self.last_logged = Some(Instant::now());
            let show = |n: u64| if self.in_bytes { HumanBytes(n).to_string() } else { n.to_string() };
            let total = self.bar.length().map_or("?".into(), show);
            note(&format!("{}: {}/{total}", self.bar.prefix(), show(self.bar.position())));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}
