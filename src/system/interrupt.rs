//! Ctrl-C, SIGTERM and a hang-up as one flag that stays up until it is cleared.

use std::io::{self, IsTerminal, Read};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use crate::error::{Error, Result};

const EXIT_CODE: i32 = 130;
/// `timeout` sends its signal twice, so a SIGTERM is a second request only after this long.
const REPEAT_WINDOW: Duration = Duration::from_secs(1);
/// After a hang-up nobody is left to end a process that is stuck.
const HANG_UP_DEADLINE: Duration = Duration::from_secs(10);

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on Ctrl-C raises the flag, and a second one exits at once.
pub fn catch_ctrl_c() -> Result<()> {
    catch(SIGINT, || flag::register_conditional_shutdown(SIGINT, EXIT_CODE, Arc::clone(&RAISED)).map(drop))
}

/// Lets a job scheduler's polite kill, or a terminal that closes, end a run as Ctrl-C does.
pub fn catch_termination() -> Result<()> {
    catch(SIGTERM, || {
        let is_overdue = Arc::new(AtomicBool::new(false));
        flag::register_conditional_shutdown(SIGTERM, EXIT_CODE, is_overdue.clone())?;
        after(SIGTERM, REPEAT_WINDOW, move || is_overdue.store(true, Ordering::Relaxed))
    })?;
    if is_under_nohup() {
        return Ok(());
    }
    // The kernel and the shell may each send one, so a second means nothing.
    catch(SIGHUP, || after(SIGHUP, HANG_UP_DEADLINE, || low_level::exit(EXIT_CODE)))
}

/// A write past `ulimit -f` then fails as it would on a full disk, and kills nothing.
pub fn ignore_file_size_signal() {
    let _ = flag::register(SIGXFSZ, Arc::default());
}

/// `set_up_exit` arranges how a process that does not heed the flag is ended.
fn catch(signal: i32, set_up_exit: impl FnOnce() -> io::Result<()>) -> Result<()> {
    // With two sets of handlers, the second would take the first signal for a second one.
    static CAUGHT: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    let mut caught = CAUGHT.lock().expect("no holder panics");
    if caught.contains(&signal) {
        return Ok(());
    }
    caught.push(signal);
    set_up_exit().and_then(|()| flag::register(signal, Arc::clone(&RAISED))).map(drop).map_err(Error::fatal)
}

/// Acts once, this long after the signal first comes.
fn after(signal: i32, delay: Duration, act: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (mut receiver, sender) = UnixStream::pair()?;
    low_level::pipe::register(signal, sender)?;
    let wait = move || {
        if receiver.read_exact(&mut [0]).is_ok() {
            std::thread::sleep(delay);
            act();
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(wait).map(drop)
}

/// Whether the process was started with hang-ups ignored. Asking `sigaction` takes unsafe code, so where there is no
/// `/proc` the sign is that `nohup` has taken both outputs off the terminal.
fn is_under_nohup() -> bool {
    let ignored = std::fs::read_to_string("/proc/self/status").ok().and_then(|status| {
        u128::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
    });
    ignored
        .map_or_else(|| !io::stdout().is_terminal() && !io::stderr().is_terminal(), |set| set >> (SIGHUP - 1) & 1 == 1)
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

pub fn clear() {
    RAISED.store(false, Ordering::Relaxed);
}

pub async fn wait() {
    while !is_raised() {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
