//! The shards of one run: whether they belong together, and what they add up to.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde_json::{Value, json};

use super::diff::provenance::ProvenanceDiff;
use super::fingerprints::Fingerprint;
use super::manifest::{Payload, Provenance};
use super::stored::{ROWS, StoredRun};
use crate::cache::shard::Shard;
use crate::error::{Error, Result};
use crate::formats::jsonl::Reader;
use crate::json::fields;
use crate::json::lenient::{Field, FieldType};
use crate::workspace::{Origin, Source};

/// All the shards, in order.
pub struct Shards(pub Vec<StoredRun>);

fn shard_of(run: &StoredRun) -> Option<Shard> {
    run.provenance().shard.as_deref()?.parse().ok()
}

impl Shards {
    /// Each shard's newest complete run, else its newest. `all` are newest first.
    pub fn of_job(all: &[StoredRun], job: &str) -> Result<Self> {
        let mut attempts: Vec<_> =
            all.iter().rev().filter(|run| run.provenance().job.as_deref() == Some(job)).collect();
        attempts.sort_by_key(|run| run.is_complete());
        let best: BTreeMap<_, _> = attempts.into_iter().filter_map(|run| Some((shard_of(run)?.index, run))).collect();
        if best.is_empty() {
            return Err(Error::item(format!(
                "no shard of the job {job} has left a run; see its logs in .warrant/jobs/"
            )));
        }
        Self::check(best.into_values().cloned().collect())
    }

    pub fn check(runs: Vec<StoredRun>) -> Result<Self> {
        let mut by_index = BTreeMap::<usize, StoredRun>::new();
        let mut count = None;
        for run in runs {
            let shard = shard_of(&run)
                .ok_or_else(|| Error::item(format!("{} is not a shard: it was not run with --shard", run.id())))?;
            if !run.is_complete() {
                return Err(Error::item(format!(
                    "shard {shard}, {}, is not complete: its status is {}",
                    run.id(),
                    run.status_name()
                )));
            }
            if *count.get_or_insert(shard.count) != shard.count {
                let other = count.unwrap_or_default();
                return Err(Error::item(format!("{} is shard {shard}, and another is one of {other}", run.id())));
            }
            let id = run.id().to_owned();
            if let Some(duplicate) = by_index.insert(shard.index, run) {
                return Err(Error::item(format!("shard {shard} is given twice: {} and {id}", duplicate.id())));
            }
        }
        let count = count.ok_or_else(|| Error::item("there is no shard to merge"))?;
        if by_index.len() < count {
            let missing = (0..count).filter(|index| !by_index.contains_key(index)).take(20);
            let missing: Vec<String> = missing.map(|index| Shard { index, count }.to_string()).collect();
            return Err(Error::item(format!(
                "{} of {count} shards missing: {}",
                count - by_index.len(),
                missing.join(", ")
            )));
        }
        let shards = Self(by_index.into_values().collect());
        shards.check_alike().and_then(|()| shards.check_sizes()).map(|()| shards)
    }

    /// Each is compared with all before it, since a shard may load a file or a model that the first did not.
    fn check_alike(&self) -> Result<()> {
        let mut so_far = self.0[0].clone();
        for (index, run) in self.0.iter().enumerate().skip(1) {
            let cause = ProvenanceDiff::between([&so_far, run]);
            let arguments =
                cause.arguments.iter().filter(|argument| !["--shard", "--output"].contains(&argument.name.as_str()));
            let inputs = cause.inputs.iter().filter(|input| !input.resumed && !input.a.is_null() && !input.b.is_null());
            let models = cause.models.iter().filter(|model| model.identities.is_on_both_sides());
            let differences: Vec<String> = (run.stage() != so_far.stage())
                .then(|| "its stage".into())
                .into_iter()
                .chain(arguments.map(|argument| format!("{} ({}, not {})", argument.name, argument.b, argument.a)))
                .chain(cause.lua.iter().filter(|file| file.status == "changed").map(|file| file.path.clone()))
                .chain(inputs.map(|input| input.path.clone()))
                .chain(
                    models
                        .map(|model| format!("the model {} ({})", model.identities.name, model.differences.join(", "))),
                )
                .collect();
            if !differences.is_empty() {
                return Err(Error::item(format!(
                    "shard {index}, {}, differs from those before it in {}",
                    run.id(),
                    differences.join("; ")
                )));
            }
            if run.provenance().items_sha256.json() != so_far.provenance().items_sha256.json() {
                let hint = "the script's `items` must read the same files and return the same order each time (Lua's `pairs` has no fixed order)";
                return Err(Error::item(format!(
                    "shard {index}, {}, had other items than those before it; {hint}",
                    run.id()
                )));
            }
            so_far.manifest.provenance = with_lists_of(&[so_far.provenance(), run.provenance()]).into();
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        for run in &self.0 {
            let (mut reader, mut found) = (open_rows(run)?, 0);
            while reader.next_line()?.is_some() {
                found += 1;
            }
            if found != size(run) {
                let path = run.dir.join(ROWS);
                return Err(Error::item(format!(
                    "{} has {found} of the {} rows that its manifest counts",
                    path.display(),
                    size(run)
                )));
            }
        }
        let (total, count) = (self.rows(), self.0.len());
        match self.0.iter().enumerate().find(|(index, run)| size(run) != (total + count - 1 - index) / count) {
            Some((index, run)) => Err(Error::item(format!(
                "shard {index}, {}, has {} of the {total} rows, so the shards had other items",
                run.id(),
                size(run)
            ))),
            None => Ok(()),
        }
    }

    /// For a script whose summary reads the user's files again.
    pub fn check_inputs(&self) -> Result<()> {
        let inputs = self.provenance().inputs;
        let mut users = inputs.iter().filter(|input| *input.origin == Some(Origin::Workspace) && !*input.resumed);
        match users.find(|input| !input.matches(input.path())) {
            Some(input) => Err(Error::item(format!(
                "the script's summary needs {}, which has changed since the shards read it",
                input.path
            ))),
            None => Ok(()),
        }
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(size).sum()
    }

    /// In the order of the whole run.
    pub fn interleaved(&self) -> Result<impl Iterator<Item = Result<(Value, Option<Fingerprint>)>>> {
        let items = self.0.iter().map(|run| Ok(run.fingerprints()?.into_iter()));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        let mut readers = self.0.iter().map(open_rows).collect::<Result<Vec<_>>>()?;
        Ok((0..self.rows()).map(move |position| {
            let reader = &mut readers[position % self.0.len()];
            let row = reader.next(PhantomData)?;
            let row = row.ok_or_else(|| reader.fault("the file ends before the rows that its manifest counts"))?;
            Ok((row, items[position % self.0.len()].next()))
        }))
    }

    pub fn lua_files(&self) -> Result<BTreeMap<String, Source>> {
        let each = self.0.iter().map(StoredRun::lua_files).collect::<Result<Vec<_>>>()?;
        Ok(each.into_iter().flatten().collect())
    }

    /// Adds what scripts recorded alike in every shard, and the counts of rows that only the shards know.
    pub fn add_common_payload(&self, merged: &mut Payload) {
        let stored: Vec<Value> = self.0.iter().map(|run| json!(run.payload())).collect();
        let is_common = |(name, value): &(&String, &Value)| stored.iter().all(|payload| payload[*name] == **value);
        let own = merged.clone();
        merged.extend(fields(&stored[0]).filter(is_common).map(|(name, value)| (name.clone(), value.clone())));
        // A merged run works these out anew.
        let Payload { metrics, estimates, rows, failed, output, .. } = own;
        *merged = Payload { metrics, estimates, rows, failed, output, ..std::mem::take(merged) };
        merged.items = self.rows().into();
        merged.refused = total(self.0.iter().map(|run| &run.payload().refused));
        merged.cut_off = total(self.0.iter().map(|run| &run.payload().cut_off));
    }

    /// The first shard's, with what all of them read, called and spent.
    pub fn provenance(&self) -> Provenance {
        let all: Vec<&Provenance> = self.0.iter().map(StoredRun::provenance).collect();
        Provenance {
            seconds: total(all.iter().map(|shard| &shard.seconds).filter(|seconds| !seconds.is_null())),
            calls: total(all.iter().map(|shard| &shard.calls).filter(|calls| !calls.is_null())),
            usage: total(all.iter().map(|shard| &shard.usage).filter(|usage| !usage.is_null())),
            merged_from: self.ids().into(),
            ..with_lists_of(&all)
        }
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|run| run.id().into()).collect()
    }
}

fn open_rows(run: &StoredRun) -> Result<Reader> {
    Reader::open(&run.dir.join(ROWS).to_string_lossy(), false)
}

fn size(run: &StoredRun) -> usize {
    run.payload().rows.unwrap_or(0)
}

/// The first run's provenance, with the Lua files, inputs and models of all, in the order that one run would have.
fn with_lists_of(runs: &[&Provenance]) -> Provenance {
    let mut models: Vec<_> = runs.iter().flat_map(|run| run.models.iter()).collect();
    // Of two entries for a model, the one that knows what its replies named comes last, and so wins.
    models.sort_by_key(|model| !model.replied_as.is_missing());
    Provenance {
        lua: distinct(runs.iter().flat_map(|run| run.lua.iter()), |file| file.path.to_string()),
        inputs: distinct(runs.iter().flat_map(|run| run.inputs.iter()), |file| file.path.to_string()),
        models: distinct(models.into_iter(), |model| model.digest()),
        ..runs[0].clone()
    }
}

/// The last entry with each key, in the order of the keys.
fn distinct<'a, T: Clone + 'a>(entries: impl Iterator<Item = &'a T>, key: impl Fn(&T) -> String) -> Field<Vec<T>> {
    let by_key: BTreeMap<_, _> = entries.map(|entry| (key(entry), entry.clone())).collect();
    by_key.into_values().collect::<Vec<_>>().into()
}

fn total<'a, T: FieldType + 'a>(terms: impl Iterator<Item = &'a Field<T>>) -> Field<T> {
    T::read(sum(terms.map(Field::json).collect::<Vec<_>>().iter().collect()))
}

/// Field by field. A sum with an unknown term is null.
fn sum(terms: Vec<&Value>) -> Value {
    let whole: Option<u64> = terms.iter().map(|term| term.as_u64()).sum();
    match terms.first() {
        None => Value::Null,
        Some(Value::Object(first)) => {
            first.keys().map(|key| (key.clone(), sum(terms.iter().map(|term| &term[key]).collect()))).collect()
        }
        Some(_) if whole.is_some() => json!(whole),
        Some(_) => {
            json!(terms.iter().map(|term| term.as_f64()).sum::<Option<f64>>().map(|sum| (sum * 1e9).round() / 1e9))
        }
    }
}
