//! Every model call joins an identical call in flight, else comes from the cache, else is started.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::oneshot;

use super::Cache;
use crate::digest::Hash;
use crate::error::{Error, Result};

type Waiters = Vec<oneshot::Sender<Result<Vec<u8>>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    Cached,
    Computed,
    /// Answered by an identical call that was already in flight.
    Shared,
}

#[derive(Default)]
pub struct InFlight(Mutex<HashMap<Hash, Waiters>>);

impl InFlight {
    /// The reply to `key`. Whoever `start` hands the call to must cache its reply, then `finish` it.
    pub async fn reply(&self, cache: &Cache, key: Hash, start: impl FnOnce()) -> Result<(Vec<u8>, Served)> {
        let (sender, receiver) = oneshot::channel();
        let served = {
            let mut calls = self.calls();
            if let Some(waiters) = calls.get_mut(&key) {
                tracing::debug!(key = %hex::encode(&key[..8]), "joining an identical call");
                waiters.push(sender);
                Served::Shared
            } else if let Some(reply) = cache.get(&key)? {
                tracing::debug!(key = %hex::encode(&key[..8]), "hit");
                return Ok((reply, Served::Cached));
            } else {
                tracing::debug!(key = %hex::encode(&key[..8]), "miss");
                calls.insert(key, vec![sender]);
                start();
                Served::Computed
            }
        };
        Ok((receiver.await.map_err(|_| Error::fatal("a model stopped without replying"))??, served))
    }

    pub fn finish(&self, key: &Hash, reply: &Result<Vec<u8>>) {
        for waiter in self.calls().remove(key).unwrap_or_default() {
            let _ = waiter.send(reply.clone());
        }
    }

    /// Forgets a call whose callers were all cancelled, and returns whether it did.
    pub fn drop_if_abandoned(&self, key: &Hash) -> bool {
        let mut calls = self.calls();
        let abandoned = calls.get(key).is_none_or(|waiters| waiters.iter().all(oneshot::Sender::is_closed));
        if abandoned {
            calls.remove(key);
        }
        abandoned
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<Hash, Waiters>> {
        self.0.lock().expect("no holder of the calls panics")
    }
}
