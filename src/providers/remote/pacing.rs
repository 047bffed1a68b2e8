//! How many requests an endpoint gets at once.
//!
//! Each sign of load takes one away, and five replies give one back. So a burst of refusals brings
//! the number down at once to what the server took, and stray ones, up to one in six, leave it alone.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit, watch};

use crate::error::{Error, Result};
use crate::net::Cause;

const REPLIES_PER_SLOT: usize = 5;
/// The first request gets this head start, so that a bad key is tried once and not by all.
const HEAD_START: Duration = Duration::from_secs(1);
/// Long enough for a run to stop, and short enough that a REPL can try again.
const CLOSED_FOR: Duration = Duration::from_secs(2);

struct State {
    /// The slots that there should be, times `REPLIES_PER_SLOT`.
    credit: usize,
    /// The slots that there are, free or taken.
    slots: usize,
    replies: u64,
    has_started: bool,
    closed: Option<(Instant, Error)>,
}

pub struct Pacing {
    most: usize,
    free: Semaphore,
    state: Mutex<State>,
    has_answered: watch::Sender<bool>,
}

pub struct Slot<'a> {
    pacing: &'a Pacing,
    permit: Option<SemaphorePermit<'a>>,
}

impl Pacing {
    pub fn new(most: usize) -> Self {
        let most = most.min(1 << 16);
        let state =
            State { credit: most * REPLIES_PER_SLOT, slots: most, replies: 0, has_started: false, closed: None };
        Self { most, free: Semaphore::new(most), state: state.into(), has_answered: watch::Sender::new(false) }
    }

    pub async fn slot(&self) -> Result<Slot<'_>> {
        let slot = Slot { pacing: self, permit: self.free.acquire().await.ok() };
        if std::mem::replace(&mut self.state().has_started, true) {
            let _ = tokio::time::timeout(HEAD_START, self.has_answered.subscribe().wait_for(|has| *has)).await;
            self.note_answer();
        }
        match &self.state().closed {
            Some((since, error)) if since.elapsed() < CLOSED_FOR => Err(error.clone()),
            _ => Ok(slot),
        }
    }

    pub fn note_answer(&self) {
        self.has_answered.send_if_modified(|has| !std::mem::replace(has, true));
    }

    pub fn replies(&self) -> u64 {
        self.state().replies
    }

    pub fn note_reply(&self) {
        let mut state = self.state();
        state.replies += 1;
        state.credit = (state.credit + 1).min(self.most * REPLIES_PER_SLOT);
        if state.slots < state.credit / REPLIES_PER_SLOT {
            state.slots += 1;
            self.free.add_permits(1);
        }
    }

    pub fn note_failure(&self, cause: Cause) {
        if cause != Cause::Overloaded {
            return;
        }
        let mut state = self.state();
        state.credit = state.credit.saturating_sub(REPLIES_PER_SLOT).max(REPLIES_PER_SLOT);
        state.slots -= self.free.forget_permits(state.slots.saturating_sub(state.credit / REPLIES_PER_SLOT));
    }

    /// Those who wait for a slot get this error, and send nothing.
    pub fn close(&self, error: &Error) {
        self.state().closed = Some((Instant::now(), error.clone()));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the state panics")
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.pacing.state();
        if state.slots > state.credit / REPLIES_PER_SLOT {
            state.slots -= 1;
            self.permit.take().into_iter().for_each(SemaphorePermit::forget);
        }
    }
}
