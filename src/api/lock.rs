//! What `run.lock` returns.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use mlua::{Lua, MetaMethod, UserData, UserDataMethods, Value};
use serde::Deserialize;

use crate::bridge::context::Context;
use crate::bridge::options::Options;
use crate::cache::call_locks::{KeyLock, KeyLocks};
use crate::digest::{self, Hash};
use crate::error::Result;
use crate::workspace;

const POLL: Duration = Duration::from_millis(50);

static OTHER_PROCESSES: LazyLock<KeyLocks> =
    LazyLock::new(|| KeyLocks::new(Path::new(workspace::STATE_DIR).join("locks")));

fn held_here() -> MutexGuard<'static, BTreeSet<Hash>> {
    static HELD: Mutex<BTreeSet<Hash>> = Mutex::new(BTreeSet::new());
    HELD.lock().expect("no holder of the locks panics")
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LockOptions {
    wait: Option<bool>,
}

pub struct Lock {
    key: Hash,
    key_lock: Option<KeyLock>,
}

pub async fn take(lua: Lua, (name, Options(options)): (String, Options<LockOptions>)) -> Result<Option<Lock>> {
    // A replay shares no work with the workspace's runs, so it shares no locks.
    let scope = Context::of(&lua).files.replay_folder().map(|folder| folder.display().to_string());
    let key = digest::of_json((scope.unwrap_or_default() + &name).into());
    loop {
        let is_free_here = !held_here().contains(&key);
        if is_free_here && let Some(key_lock) = OTHER_PROCESSES.try_lock(&key)? {
            held_here().insert(key);
            return Ok(Some(Lock { key, key_lock: Some(key_lock) }));
        }
        if options.wait == Some(false) {
            return Ok(None);
        }
        tokio::time::sleep(POLL).await;
    }
}

impl Lock {
    fn release(&mut self) {
        if self.key_lock.take().is_some() {
            held_here().remove(&self.key);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}

impl UserData for Lock {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method_mut(MetaMethod::Close, |_, lock, _: Value| {
            lock.release();
            Ok(())
        });
    }
}
