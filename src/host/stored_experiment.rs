//! A stored run's experiment, evaluated again in the sandbox from the Lua files that the run kept.

use std::collections::BTreeMap;
use std::path::Path;

use mlua::Table;
use serde_json::{Map, Value as Json};

use super::experiment::Experiment;
use super::flags::Flag;
use super::sandbox::Sandbox;
use super::script::{Body, Script};
use super::{Host, flags};
use crate::error::{Error, Kind, Result};
use crate::json::fields;
use crate::metrics::outcomes::Outcomes;
use crate::runs::diff::RecomputedMetrics;
use crate::runs::merge::Shards;
use crate::runs::recorder::Invocation;
use crate::runs::stored::StoredRun;
use crate::secrets;

/// Sums in another order may differ by so much.
const ROUNDING: f64 = 1e-9;

pub struct StoredExperiment {
    pub host: Host,
    pub experiment: Box<Experiment>,
    pub flags: Table,
    pub values: Map<String, Json>,
    declared: Vec<Flag>,
}

impl StoredExperiment {
    /// To compute metrics with. It leaves no run. `arguments` are those that followed the script's name.
    pub fn for_reading(run: &StoredRun, arguments: &[String]) -> Result<Self> {
        let seed = *run.provenance().seed;
        Self::in_new_host(run, arguments, || {
            let host =
                Host::sandboxed(Invocation { seed, ..Invocation::default() }, run.provenance(), run.lua_files()?)?;
            host.context.recorder().leaves_no_run = true;
            Ok(host)
        })
    }

    /// To merge them into one run.
    pub fn of_shards(shards: &Shards, invocation: impl Fn() -> Invocation, arguments: &[String]) -> Result<Self> {
        let (provenance, sources) = (shards.provenance(), shards.lua_files()?);
        Self::in_new_host(&shards.0[0], arguments, || {
            let host = Host::sandboxed(invocation(), &provenance, sources.clone())?;
            host.context.recorder().of_shards = Some(provenance.clone());
            host.context.recorder().lua = sources.clone();
            Ok(host)
        })
    }

    /// Many scripts insist on their key at the top, so one that fails with no variables gets a second try.
    fn in_new_host(run: &StoredRun, arguments: &[String], new_host: impl Fn() -> Result<Host>) -> Result<Self> {
        let attempt = |fakes_keys: bool| {
            let host = new_host()?;
            Sandbox::of(&host.lua).fakes_keys.set(fakes_keys);
            Self::evaluate(host, run, arguments)
        };
        attempt(false).or_else(|error| if error.kind == Kind::Interrupted { Err(error) } else { attempt(true) })
    }

    /// Lets a script that handles `--output` itself write that file.
    pub fn allow_output(&self, path: &Path) -> Result<()> {
        Sandbox::of(&self.host.lua).output.replace(Some(path.into()));
        self.host.context.declare_output("--output", path, &[])
    }

    fn evaluate(host: Host, run: &StoredRun, arguments: &[String]) -> Result<Self> {
        let script = run.lua_file(&run.provenance().script)?;
        let no_experiment = || Error::item(format!("{} is not a run of an experiment", run.id()));
        let Script::Declared(declared) = Script::evaluate(&host, &script, arguments)? else {
            return Err(no_experiment());
        };
        let Body::Experiment(experiment) = declared.body else { return Err(no_experiment()) };
        // A default that was hidden in the manifest is still in the script.
        let is_typed = arguments.iter().any(|word| word.contains("[key"));
        let unhidden = |(name, value): (&String, &Json)| {
            let default = declared.flags.iter().find(|flag| flag.name == *name).and_then(|flag| flag.default.as_ref());
            let hides_to_it = |default: &&Json| {
                !is_typed && default.as_str().is_some_and(|text| *value == secrets::hidden_setting(name, text))
            };
            (name.clone(), default.filter(hides_to_it).unwrap_or(value).clone())
        };
        let values = fields(&run.provenance().flags).map(unhidden).collect();
        let flags = flags::to_table(&host.lua, &declared.flags, &values)?;
        Ok(Self { host, experiment, flags, values, declared: declared.flags })
    }

    pub fn declares(&self, flag: &str) -> bool {
        self.declared.iter().any(|declared| declared.is_called(flag))
    }

    /// With no value, it goes back to its default.
    pub fn set_flag(&mut self, name: &str, value: Option<Json>) -> Result<()> {
        let default = || self.declared.iter().find(|flag| flag.name == name)?.default.clone();
        self.values.shift_remove(name);
        self.values.extend(value.or_else(default).map(|value| (name.into(), value)));
        self.flags = flags::to_table(&self.host.lua, &self.declared, &self.values)?;
        Ok(())
    }

    /// The metrics that `is_wanted`. One that does not give the value that the run stored is an error.
    pub fn recompute_metrics(&self, run: &StoredRun, is_wanted: impl Fn(&str) -> bool) -> Result<RecomputedMetrics> {
        let path = run.rows_path().ok_or_else(|| Error::item(format!("{} has lost its rows", run.id())))?;
        let mut each = BTreeMap::new();
        self.experiment.each_metric(&self.host, &path, is_wanted, |name, metric, rows| {
            let read = || {
                let outcomes = metric.read(&self.host.lua, rows, self.experiment.row_source())?;
                check_stored_value(run, name, &outcomes).map(|()| outcomes)
            };
            each.insert(name.to_owned(), read());
            self.host.context.check_not_stopped()
        })?;
        Ok(RecomputedMetrics { by_name: each, lead: self.experiment.lead.clone(), needs_items: false })
    }

    /// For metrics that depend on something that `items` sets up. It reads the inputs again.
    pub fn call_items(&self, run: &StoredRun) -> Result<()> {
        if let Some(input) = run.provenance().inputs.iter().find(|input| input.sha256.is_null()) {
            return Err(Error::item(format!("{} cannot be read again", input.path)));
        }
        self.experiment.call_items(&self.host, &self.flags, *run.provenance().limit)
    }
}

fn check_stored_value(run: &StoredRun, name: &str, outcomes: &Outcomes) -> Result<()> {
    let Some(estimate) = run.payload().estimates.get(name) else { return Ok(()) };
    let now = match run.has_left_out_lost_rows(name) {
        false => outcomes.value()?,
        // Its functions were given the failed rows too, so nothing here would give its value.
        true if *run.payload().count_failed && outcomes.has_lost_rows() => return Ok(()),
        true => outcomes.value_of_measured()?,
    };
    match (*estimate.value, now) {
        (None, None) => Ok(()),
        (Some(stored), Some(now)) if (stored - now).abs() <= ROUNDING * stored.abs() => Ok(()),
        _ => Err(Error::item(format!("the rows of {} alone do not give its stored value", run.id()))),
    }
}
