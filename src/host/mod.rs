//! The Lua state of one run, and the kinds of script that it runs.

pub mod config;
pub mod edited_copies;
pub mod experiment;
pub mod flags;
pub mod loader;
mod sandbox;
pub mod script;
mod standard_library;
pub mod stored_experiment;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, Table, VmState};
use tokio::runtime::{Builder, Runtime};

use self::sandbox::Sandbox;
use crate::api;
use crate::bridge::context::Context;
use crate::bridge::from_json::JsonMetatables;
use crate::cache::Cache;
use crate::digest::Hash;
use crate::error::{Error, Result};
use crate::models::{Models, Preference, Recorded};
use crate::providers::{Providers, Terms};
use crate::runs::manifest::Provenance;
use crate::runs::recorder::Invocation;
use crate::system::interrupt;
use crate::workspace::{Files, Source, WriteSandbox, shipped};

/// How many Lua instructions may pass before a stop is noticed.
const HOOK_INTERVAL: u32 = 10_000;

/// What the Lua states of one command share.
pub struct Process {
    runtime: Rc<Runtime>,
    providers: Arc<Providers>,
    files: Files,
    /// Standard output is kept for the JSON summary, so scripts print to standard error.
    reserve_stdout: bool,
}

impl Process {
    /// It has no cache, and is enough to read the config that says what the real one needs.
    pub fn bare(reserve_stdout: bool, files: Files) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Error::fatal)?;
        let mut models = Models::new(Cache::off(), NonZeroUsize::MIN, Preference::default());
        models.files = files.clone();
        let providers = Providers::new(models.into(), Terms::default())?;
        Ok(Self { runtime: runtime.into(), providers: providers.into(), files, reserve_stdout })
    }

    pub fn with_providers(self, providers: Providers) -> Self {
        Self { providers: providers.into(), ..self }
    }

    pub fn close(&self, error: Option<&Error>) {
        self.runtime.block_on(self.providers.close(error));
        // `--watch` keeps the models, and with them the cache, for longer.
        self.providers.models.cache.settle();
    }
}

pub struct Host {
    pub lua: Lua,
    pub context: Rc<Context>,
    runtime: Rc<Runtime>,
}

impl Host {
    /// `command_digest` stands for the command line, if it can be run again to resume.
    pub fn new(process: &Process, invocation: Invocation, command_digest: Option<Hash>) -> Result<Self> {
        // mlua's own guard against catching panics would make pcall unable to wait. Ours passes them on.
        let lua = Lua::new();
        let context =
            Context::install(&lua, process.providers.clone(), process.files.clone(), invocation, command_digest);
        let watched = context.clone();
        // A global hook, because one set on a coroutine misses the others.
        lua.set_global_hook(HookTriggers::new().every_nth_instruction(HOOK_INTERVAL), move |_, _| {
            Ok(watched.check_not_stopped().map(|()| VmState::Continue)?)
        })?;
        lua.set_app_data(JsonMetatables { object: lua.create_table()?, array: lua.create_table()? });
        api::install(&lua)?;
        loader::install(&lua)?;
        standard_library::install(&lua, process.reserve_stdout)?;
        Ok(Self { lua, context, runtime: process.runtime.clone() })
    }

    /// For the user's own script, when it is only read for its flags. It leaves no run, changes no file and makes no billed call.
    pub fn for_reading_flags(seed: u64, files: Files) -> Result<Self> {
        let process = Process::bare(true, files.with_sandbox(WriteSandbox::temporary()?))?;
        let offline = Providers::new(process.providers.models.clone(), Terms { is_offline: true, ..Terms::default() })?;
        let host = Self::new(&process.with_providers(offline), Invocation { seed, ..Invocation::default() }, None)?;
        host.context.recorder().leaves_no_run = true;
        standard_library::refuse_outside_effects(&host.lua, &host.loaded_modules()?).map(|()| host)
    }

    /// For reading what shipped files declare. It runs nothing from the workspace, and changes no file.
    pub fn with_only_shipped_lua() -> Result<Self> {
        let paths = shipped::paths().filter(|path| path.ends_with(".lua"));
        let sources = paths.filter_map(|path| Some((path.clone(), Source::shipped(&path)?)));
        Self::for_reading_flags(0, Files::default().with_stored_lua(sources.collect()))
    }

    /// For the Lua of stored runs, with the inputs and models of `run`. Encoders give only what is cached.
    fn sandboxed(invocation: Invocation, run: &Provenance, lua: BTreeMap<String, Source>) -> Result<Self> {
        let mut models = Models::new(Cache::existing(), NonZeroUsize::MIN, Preference::default());
        (models.recorded, models.has_only_recorded) = (Recorded::of(run), true);
        let providers = Providers::new(models.into(), Terms { is_offline: true, ..Terms::default() })?;
        let process = Process::bare(true, Files::default().with_stored_lua(lua))?.with_providers(providers);
        let host = Self::new(&process, invocation, None)?;
        Sandbox::install(&host.lua, run.inputs.to_vec()).map(|()| host)
    }

    /// Drives `work` until it ends or Ctrl-C drops it. A stop that the script swallowed still counts.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = work => outcome,
                () = interrupt::wait() => Err(Error::interrupted()),
            }
        });
        outcome
            .and_then(|value| self.context.check_not_stopped().map(|()| value))
            .map_err(|stop| self.context.stop_hooks.run_all(stop))
    }

    pub fn call<R: FromLuaMulti>(&self, function: &Function, arguments: impl IntoLuaMulti) -> Result<R> {
        self.block_on(async { Ok(function.call_async(arguments).await?) })
    }

    pub fn require<R: FromLuaMulti>(&self, module: &str) -> Result<R> {
        self.call(&self.lua.globals().get("require")?, module)
    }

    /// Lua's `package.loaded`.
    pub fn loaded_modules(&self) -> Result<Table> {
        Ok(self.lua.named_registry_value("_LOADED")?)
    }
}
