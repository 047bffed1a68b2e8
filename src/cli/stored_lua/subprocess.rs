//! Evaluates stored Lua in a process of its own. No hook can stop one long call into Lua's library, so only
//! the system can bound its time and memory.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::runs::diff::Tolerance;
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::terminal;

/// The only argument of such a process. It reads a `Request` on its standard input.
pub const ARGUMENT: &str = "--evaluate-stored-lua";

const MIN_SECONDS: f64 = 20.0;
const MAX_SECONDS: f64 = 1800.0;
const SECONDS_PER_MEGABYTE: f64 = 10.0;
/// A diff resamples two runs, and so may take several times as long as they did.
const TIMES_THE_RUNS: f64 = 4.0;
const MIN_BYTES: u64 = 1 << 30;
/// Rows are far larger as Lua tables than as text.
const TIMES_THE_DATA: u64 = 32;
/// What the allocator reserves ahead, and each thread's stack, count against the limit too.
const ENVIRONMENT: [(&str, &str); 2] = [("MIMALLOC_ARENA_RESERVE", "64MiB"), ("RAYON_NUM_THREADS", "8")];
const POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize, Serialize)]
pub enum Job {
    Diff(Tolerance),
    Series(String),
    Merge { output: Option<PathBuf>, may_overwrite: bool },
}

#[derive(Deserialize, Serialize)]
struct Request {
    job: Job,
    runs: Vec<PathBuf>,
    limits: Limits,
    is_quiet: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Limits {
    /// Of processor time, so that a busy machine gives the same result.
    seconds: u64,
    bytes: u64,
}

impl Limits {
    fn of(runs: &[&StoredRun]) -> Self {
        let size = |path: &Path| path.metadata().map_or(0, |file| file.len());
        let rows: u64 = runs.iter().filter_map(|run| run.table_path()).map(|path| size(&path)).sum();
        let inputs = |run: &&StoredRun| run.data_inputs().map(|input| size(input.path())).sum::<u64>();
        let data = rows + runs.iter().map(inputs).max().unwrap_or(0);
        let taken: f64 = runs.iter().filter_map(|run| *run.provenance().seconds).sum();
        let seconds = MIN_SECONDS + SECONDS_PER_MEGABYTE * data as f64 / 1e6 + TIMES_THE_RUNS * taken;
        Self { seconds: seconds.clamp(MIN_SECONDS, MAX_SECONDS) as u64, bytes: MIN_BYTES + TIMES_THE_DATA * data }
    }

    fn impose(self) -> Result<()> {
        let limits = [
            (Resource::RLIMIT_CORE, 0),
            (Resource::RLIMIT_CPU, self.seconds),
            (Resource::RLIMIT_DATA, self.bytes),
            (Resource::RLIMIT_FSIZE, self.bytes),
        ];
        let lower = |(resource, most): (Resource, u64)| {
            let (soft, hard) = getrlimit(resource)?;
            setrlimit(resource, soft.min(most), hard)
        };
        limits.into_iter().try_for_each(lower).map_err(|error| Error::fatal(format!("cannot set a limit: {error}")))
    }
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

/// Fails once most of the time is spent, so that a slow metric can be given up and the others kept.
pub fn check_time() -> Result<()> {
    let spent =
        getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.user_time().tv_sec() + usage.system_time().tv_sec());
    match LIMITS.get().filter(|limits| spent as u64 * 4 >= limits.seconds * 3) {
        Some(limits) => Err(Error::item(format!("it is too slow for the limit of {} s on stored Lua", limits.seconds))),
        None => Ok(()),
    }
}

/// The inner error says that the Lua passed a limit.
pub fn run<T: DeserializeOwned>(job: Job, runs: &[&StoredRun]) -> Result<Result<T>> {
    let (limits, has_messages) = (Limits::of(runs), matches!(job, Job::Merge { .. }));
    let request =
        Request { job, runs: runs.iter().map(|run| run.dir.clone()).collect(), limits, is_quiet: terminal::is_quiet() };
    let cannot = |error: std::io::Error| Error::item(format!("cannot start a process for the stored Lua: {error}"));
    // This one still leads to the running program after an upgrade has replaced its file.
    let program =
        Some(PathBuf::from("/proc/self/exe")).filter(|own| own.exists()).map_or_else(std::env::current_exe, Ok);
    let mut child = (Command::new(program.map_err(cannot)?).arg(ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()))
        .envs(ENVIRONMENT)
        .stderr(if has_messages { Stdio::inherit() } else { Stdio::null() })
        .spawn()
        .map_err(cannot)?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let sent = input.write_all(json!(request).to_string().as_bytes()).map(|()| drop(input));
        let _ = sender.send(sent.and_then(|()| std::io::read_to_string(output)));
    });
    let answer = loop {
        // It has had one poll's time to end by itself, if the Ctrl-C reached it too.
        let was_interrupted = interrupt::is_raised();
        match receiver.recv_timeout(POLL) {
            Err(mpsc::RecvTimeoutError::Timeout) if was_interrupted => drop(child.kill()),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            answer => break answer.ok().and_then(Result::ok).unwrap_or_default(),
        }
    };
    let status = child.wait().map_err(cannot)?;
    match serde_json::from_str::<Result<T>>(&answer) {
        Ok(outcome) => outcome.map(Ok),
        Err(_) if interrupt::is_raised() => Err(Error::interrupted()),
        Err(_) => Ok(Err(Error::item(match status.signal() {
            Some(signal_hook::consts::SIGXCPU) => format!("its stored Lua passed the limit of {} s", limits.seconds),
            _ => format!("its stored Lua ended with {status}, as it does past {} MiB of memory", limits.bytes >> 20),
        }))),
    }
}

/// The subprocess's side: reads the request, does its job within the limits, and writes the answer.
pub fn answer(do_job: fn(Job, Vec<StoredRun>) -> Result<Value>) -> u8 {
    let within_limits = |Request { job, runs, limits, is_quiet }| {
        LIMITS.get_or_init(|| limits).impose()?;
        terminal::set_quiet(is_quiet);
        interrupt::catch_ctrl_c()?;
        interrupt::catch_termination()?;
        do_job(job, runs.iter().map(|folder| StoredRun::open(folder)).collect::<Result<_>>()?)
    };
    let outcome = serde_json::from_reader(std::io::stdin().lock()).map_err(Error::usage).and_then(within_limits);
    terminal::write_stdout(json!(outcome).to_string().as_bytes()).map_or(1, |()| 0)
}
