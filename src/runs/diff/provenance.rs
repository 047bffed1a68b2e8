//! How what went into two runs differs: Lua files, arguments, inputs and models.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::json::{compare, fields, plain};
use crate::runs::stored::StoredRun;
use crate::workspace::Origin;

const CONTEXT_LINES: usize = 2;
/// A model's `replied_as` is compared as a part of its identity, under this name.
const REPLIED_AS: &str = "replied_as";

#[derive(Deserialize, Serialize)]
pub struct ProvenanceDiff {
    pub lua: Vec<LuaChange>,
    pub arguments: Vec<ValueChange>,
    pub inputs: Vec<InputChange>,
    pub models: Vec<ModelChange>,
}

#[derive(Deserialize, Serialize)]
pub struct LuaChange {
    pub path: String,
    pub status: String,
    /// Unified, with no header.
    pub diff: String,
    /// Neither run had it from the workspace, so the difference is between versions of warrant.
    pub shipped: bool,
}

/// A side that lacks it is null.
#[derive(Deserialize, Serialize)]
pub struct ValueChange {
    pub name: String,
    pub a: Value,
    pub b: Value,
}

#[derive(Deserialize, Serialize)]
pub struct InputChange {
    pub path: String,
    /// Digests.
    pub a: Value,
    pub b: Value,
    /// It is work that the command saves and takes up again.
    pub resumed: bool,
}

#[derive(Deserialize, Serialize)]
pub struct ModelChange {
    #[serde(flatten)]
    pub identities: ValueChange,
    pub differences: Vec<String>,
}

type Named = BTreeMap<String, Value>;

fn changes(sides: [Named; 2]) -> impl Iterator<Item = ValueChange> {
    let names: BTreeSet<String> = sides.iter().flat_map(Named::keys).cloned().collect();
    let both = move |name: String| {
        let [a, b] = sides.each_ref().map(|side| side.get(&name).cloned().unwrap_or_default());
        ValueChange { name, a, b }
    };
    names.into_iter().map(both).filter(|changed| changed.a != changed.b)
}

impl ValueChange {
    pub fn is_on_both_sides(&self) -> bool {
        !self.a.is_null() && !self.b.is_null()
    }
}

impl ProvenanceDiff {
    pub fn between(runs: [&StoredRun; 2]) -> Self {
        let provenances = runs.map(StoredRun::provenance);
        let lua =
            provenances.map(|run| run.lua.iter().map(|file| (file.path.to_string(), file.sha256.json())).collect());
        let inputs =
            provenances.map(|run| run.inputs.iter().map(|file| (file.path.to_string(), file.sha256.json())).collect());
        let all_inputs = provenances.into_iter().flat_map(|run| run.inputs.iter());
        let resumed: BTreeSet<String> =
            all_inputs.filter(|file| *file.resumed).map(|file| file.path.to_string()).collect();
        let input = |ValueChange { name, a, b }| InputChange { resumed: resumed.contains(&name), path: name, a, b };
        Self {
            lua: lua_changes(runs, lua),
            arguments: changes(runs.map(arguments)).collect(),
            inputs: changes(inputs).map(input).collect(),
            models: changes(runs.map(identities)).filter_map(model_change).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lua.is_empty() && self.arguments.is_empty() && self.inputs.is_empty() && self.models.is_empty()
    }
}

/// The two scripts are set side by side even if their names differ.
fn lua_changes(runs: [&StoredRun; 2], mut digests: [Named; 2]) -> Vec<LuaChange> {
    let [first_script, second_script] = runs.map(|run| run.provenance().script.to_string());
    if let Some(digest) = digests[0].remove(&first_script) {
        digests[0].insert(second_script.clone(), digest);
    }
    let change = |ValueChange { name: path, a, b }| {
        let status = match (a, b) {
            (Value::Null, _) => "added",
            (_, Value::Null) => "removed",
            _ => "changed",
        };
        let first_path = if path == second_script { &first_script } else { &path };
        let diff = match (runs[0].lua_file(first_path), runs[1].lua_file(&path)) {
            (Ok(old), Ok(new)) => {
                let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old.text, &new.text);
                lines.unified_diff().context_radius(CONTEXT_LINES).missing_newline_hint(false).to_string()
            }
            _ => String::new(),
        };
        let mut own = runs
            .iter()
            .flat_map(|run| run.provenance().lua.iter())
            .filter(|file| *file.origin != Some(Origin::Shipped));
        let shipped = !own.any(|file| [&path, first_path].contains(&&*file.path));
        LuaChange { path, status: status.into(), diff, shipped }
    };
    changes(digests).map(change).collect()
}

fn arguments(run: &StoredRun) -> Named {
    let provenance = run.provenance();
    let shared = [
        ("--seed", provenance.seed.json()),
        ("--limit", provenance.limit.json()),
        ("--shard", provenance.shard.json()),
    ];
    let flags = fields(&provenance.flags).map(|(name, value)| (format!("--{}", name.replace('_', "-")), value.clone()));
    let rest = [
        ("script", provenance.script.json()),
        ("version", provenance.version.json()),
        ("arguments", provenance.words.json()),
    ];
    let [shared, rest] = [shared, rest].map(|named| named.map(|(name, value)| (name.to_owned(), value)));
    shared.into_iter().chain(flags).chain(rest).collect()
}

/// By name, with a number for each further use of one, such as with another adapter.
fn identities(run: &StoredRun) -> Named {
    let (mut all, mut uses) = (Named::new(), BTreeMap::new());
    for model in run.provenance().models.iter() {
        let name = model.name.to_string();
        let count = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let mut identity = model.identity.json();
        if identity.is_object() && !model.replied_as.is_missing() {
            identity[REPLIED_AS] = model.replied_as.json();
        }
        all.insert(if count == 1 { name } else { format!("{name} ({count})") }, identity);
    }
    all
}

fn model_change(identities: ValueChange) -> Option<ModelChange> {
    let short = |value: &Value| match value {
        Value::Null => json!("none"),
        Value::String(digest) if digest.len() == 64 => json!(digest.chars().take(12).collect::<String>()),
        Value::Object(_) => json!("given"),
        other => other.clone(),
    };
    let describe = |place: &compare::Difference| {
        let [a, b] = place.sides.map(|side| plain(&short(side)));
        format!("{}: {a} → {b}", place.path.trim_start_matches('.'))
    };
    let mut places = compare::differences(&identities.a, &identities.b);
    places.retain(|place| !place.path.ends_with(REPLIED_AS) || place.sides.iter().all(|side| !side.is_null()));
    if places.is_empty() {
        return None;
    }
    let differences = places.iter().filter(|_| identities.is_on_both_sides()).map(describe).collect();
    Some(ModelChange { identities, differences })
}
