//! The model that a server's replies name, which may not be the one that was asked for, and may change.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use super::Provider;
use crate::error::{Error, Result};

#[derive(Clone)]
struct ServedModel {
    name: String,
    /// The transcript that the reply came from.
    transcript: Option<String>,
}

/// The first model that each address has named in this run. Embeddings count separately, since llama.cpp names those differently.
#[derive(Default)]
pub struct ServedModels(Mutex<HashMap<(String, bool), ServedModel>>);

impl ServedModels {
    fn all(&self) -> MutexGuard<'_, HashMap<(String, bool), ServedModel>> {
        self.0.lock().expect("no holder of the names panics")
    }
}

fn name_in(raw: &Value) -> Option<&str> {
    raw["model"].as_str().filter(|name| !name.is_empty())
}

/// Quoted so that it can be pasted into a shell.
fn retire_command(options: &[&str], address: &str, name: &str) -> String {
    let words = [&["warrant", "cache", "retire"], options, &[address, name]].concat();
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL cannot be quoted")
}

impl Provider {
    pub(super) fn replied_as(&self) -> Option<String> {
        let all = self.shared.served_models.all();
        [false, true].into_iter().find_map(|is_embedding| Some(all.get(&(self.address(), is_embedding))?.name.clone()))
    }

    /// Whether `cache retire` has set the model of this reply aside. A replay takes what its run took.
    pub fn is_retired(&self, raw: &Value) -> Result<bool> {
        let name = name_in(raw).filter(|_| self.shared.replayed_keys.is_none());
        name.map_or(Ok(false), |name| self.shared.models.cache.is_retired(&self.address(), name))
    }

    pub(super) fn refuse_retired(&self, raw: &Value) -> Result<()> {
        let Some(name) = name_in(raw).filter(|_| self.is_retired(raw).unwrap_or(false)) else { return Ok(()) };
        Err(Error::fatal(format!(
            "{} replies as {name}, which has been retired; to use it again, run `{}`",
            self.spec,
            retire_command(&["--undo"], &self.address(), name)
        )))
    }

    /// Ends the run if an earlier reply named another model.
    pub(super) fn check_served_model(&self, raw: &Value, transcript: Option<&str>) -> Result<()> {
        let Some(name) = name_in(raw) else { return Ok(()) };
        let now = ServedModel { name: name.into(), transcript: transcript.map(String::from) };
        let route = (self.address(), raw.get("embedding").is_some());
        let first = self.shared.served_models.all().entry(route).or_insert_with(|| now.clone()).clone();
        // A stored run that mixed two is still to be replayed as it was.
        if first.name == name || self.shared.terms.refuses_billed_calls {
            return Ok(());
        }
        let describe = |ServedModel { name, transcript }: &ServedModel| {
            transcript.as_ref().map_or_else(|| name.clone(), |path| format!("{name} (in {path})"))
        };
        let choices: String = [[&first, &now], [&now, &first]]
            .map(|[old, kept]| {
                let command = retire_command(&[], &self.address(), &old.name);
                format!("\n  to continue with {}: {command}", kept.name)
            })
            .concat();
        Err(Error::fatal(format!(
            "{} has replied as {} and as {}, and a run cannot mix two models. Retire one, and run again: its replies \
             are kept, and what it answered is asked again{choices}",
            self.spec,
            describe(&first),
            describe(&now)
        )))
    }
}
