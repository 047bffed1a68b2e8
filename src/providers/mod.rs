//! Language models, hosted or local, behind one cache and one budget.

mod billed_call;
mod budget;
mod calls;
mod draws;
mod lookup;
mod offline;
mod operation;
mod price;
mod provider;
pub mod recording;
pub mod remote;
mod replay;
pub mod served_model;
mod spec;
pub mod tinker;
mod trainer;
mod truncation;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use self::budget::{Budget, Caps};
pub use self::calls::{Billing, ReplyOrigin};
pub use self::draws::{Draw, DrawSeries, Draws, SCRIPT_PLACE};
pub use self::price::{Price, dollars};
pub use self::provider::Provider;
use self::remote::Endpoints;
use self::replay::Replay;
use self::served_model::ServedModels;
pub use self::spec::{Defaults, Options, Spec, Vendor};
pub use self::trainer::Trainer;
use crate::cache::in_flight::InFlight;
use crate::digest::Hash;
use crate::error::{Error, Kind, Result};
use crate::models::Models;
use crate::system::interrupt;
use crate::terminal;

/// How long a run that has ended waits for replies to requests that were already sent, and how long after Ctrl-C.
const GRACE: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(2)];

/// What the command line and the config say.
#[derive(Default)]
pub struct Terms {
    pub caps: Caps,
    pub is_offline: bool,
    /// Local models may still generate.
    pub refuses_billed_calls: bool,
    pub transcripts: Vec<PathBuf>,
    pub defaults: Defaults,
    pub prices: BTreeMap<String, Price>,
}

/// What all of a process's language models share.
pub struct Providers {
    pub terms: Terms,
    pub models: Arc<Models>,
    replay: Replay,
    /// The cache keys of the stored run that is being replayed.
    replayed_keys: Option<Arc<HashSet<Hash>>>,
    served_models: ServedModels,
    endpoints: Endpoints,
    tinker: tinker::Services,
    in_flight: InFlight,
    sent: Arc<AtomicUsize>,
}

impl Providers {
    pub fn new(models: Arc<Models>, terms: Terms) -> Result<Self> {
        let replay = Replay::index(&terms.transcripts)?;
        Ok(Self {
            terms,
            models,
            replay,
            replayed_keys: None,
            served_models: ServedModels::default(),
            endpoints: Endpoints::default(),
            tinker: tinker::Services::default(),
            in_flight: InFlight::default(),
            sent: Arc::default(),
        })
    }

    pub fn replaying(self, replayed_keys: Option<Arc<HashSet<Hash>>>) -> Self {
        Self { replayed_keys, ..self }
    }

    pub fn budget(&self, command_digest: Option<Hash>) -> Arc<Budget> {
        Budget::new(self.terms.caps, self.models.cache.clone(), command_digest).into()
    }

    pub async fn tinker_models(&self) -> Result<Vec<String>> {
        self.tinker.open(None, None)?.trainable_models().await.map_err(|error| error.within("tinker"))
    }

    /// Tells services that keep a session how the process has ended.
    pub async fn close(&self, error: Option<&Error>) {
        let reason = match error.map(|error| error.kind) {
            None | Some(Kind::Exit(0)) => "success",
            Some(Kind::Interrupted) => "interrupted",
            Some(_) => "errored",
        };
        let _ = tokio::time::timeout(GRACE[1], self.tinker.finish(reason)).await;
    }

    /// Lets requests that nobody waits for any more reach the cache, so that the next run need not pay for them again.
    pub fn wait_for_sent_requests(&self) {
        let (start, mut has_noted) = (Instant::now(), false);
        while let count @ 1.. = self.sent.load(Ordering::Relaxed)
            && start.elapsed() < GRACE[usize::from(interrupt::is_raised())]
        {
            if start.elapsed() > Duration::from_millis(500) && !std::mem::replace(&mut has_noted, true) {
                let requests = terminal::counted(count, "request");
                terminal::note(&format!("waiting for the replies to {requests} already sent, so that they are cached"));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        if let count @ 1.. = self.sent.load(Ordering::Relaxed) {
            let requests = terminal::counted(count, "request");
            terminal::warn(&format!("{requests} had no reply yet, and may be billed without being counted"));
        }
    }
}
