//! Ctrl-C as a flag that stays up until it is cleared.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::error::{Error, Result};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on Ctrl-C raises the flag, and a second one exits at once.
pub fn catch_ctrl_c() -> Result<()> {
    catch(SIGINT)
}

/// Lets a job scheduler's polite kill end a run as Ctrl-C does.
pub fn catch_termination() -> Result<()> {
    catch(SIGTERM)
}

/// A write past `ulimit -f` then fails as it would on a full disk, and kills nothing.
pub fn outlive_file_size_cap() {
    let _ = flag::register(SIGXFSZ, Arc::default());
}

fn catch(signal: i32) -> Result<()> {
    // With two sets of handlers, the second would take the first signal for a second one.
    static CAUGHT: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    let mut caught = CAUGHT.lock().expect("no holder panics");
    if caught.contains(&signal) {
        return Ok(());
    }
    caught.push(signal);
    flag::register_conditional_shutdown(signal, 130, Arc::clone(&RAISED)).map_err(Error::fatal)?;
    flag::register(signal, Arc::clone(&RAISED)).map_err(Error::fatal)?;
    Ok(())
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
