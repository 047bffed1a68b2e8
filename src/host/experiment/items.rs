//! Reads an experiment's items, and applies the limit and the shard.

use std::collections::HashSet;

use mlua::{FromLua, MultiValue, Table, Value};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use super::{Experiment, Plan};
use crate::bridge::scheduler::Items;
use crate::bridge::task_names::ItemNames;
use crate::bridge::{fingerprint, options, to_json};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::runs::fingerprints::Fingerprint;
use crate::{digest, terminal};

pub struct Item {
    /// Its draws follow from this.
    pub name: String,
    pub id: Json,
    /// Its row has these even if it fails.
    pub fields: Map<String, Json>,
    /// Its own field of the name of the experiment's `group`, for a row that fails.
    pub group: Option<(String, Json)>,
    /// Its own field `error`, before `row` could change it.
    pub own_error: Json,
    pub fingerprint: Fingerprint,
    pub value: Value,
}

impl Experiment {
    /// All items are read before the first is worked on, so a broken input costs no model time.
    pub(super) async fn collect_items(&self, host: &Host, flags: &Table, plan: &Plan) -> Result<Vec<Item>> {
        let source = match &self.items {
            Value::Function(items) => Items::from_returned(&host.lua, items.call_async::<MultiValue>(flags).await?),
            list => Items::from_lua(list.clone(), &host.lua).map_err(Error::from),
        };
        let mut source = source.map_err(|error| error.within("items"))?;
        let (mut items, mut ids, mut repeated) = (Vec::new(), HashSet::new(), None);
        let (mut all_items, mut names) = (Sha256::new(), ItemNames::default());
        for position in 1..=plan.limit.unwrap_or(usize::MAX) {
            let Some(value) = source.next().await? else { break };
            let own_id = match value.as_table().map(|item| item.get("id")).transpose()? {
                Some(id @ (Value::String(_) | Value::Integer(_) | Value::Number(_))) => {
                    Some(to_json::convert(&host.lua, &id)?)
                }
                _ => None,
            };
            let (has_own_id, id) = (own_id.is_some(), own_id.unwrap_or_else(|| position.into()));
            if !ids.insert(id.clone()) {
                repeated.get_or_insert_with(|| id.clone());
            }
            if plan.shard.is_some() {
                let identity = if has_own_id { id.clone() } else { fingerprint::of(&value).item.into() };
                all_items.update(digest::of_json(identity));
            }
            let name = names.next(&value);
            if plan.shard.is_none_or(|shard| (position - 1) % shard.count == shard.index) {
                items.push(self.item(host, value, name, id, has_own_id)?);
            }
        }
        if plan.shard.is_some() {
            let mut recorder = host.context.recorder();
            all_items.update(digest::of_json(recorder.inputs.digests()));
            recorder.invocation.items_sha256 = Some(hex::encode(all_items.finalize()));
        }
        if let Some(id) = repeated {
            terminal::warn(&format!("several items have the id {id}, so their rows cannot be told apart"));
        }
        if items.is_empty() {
            terminal::warn("there are no items");
        }
        Ok(items)
    }

    fn item(&self, host: &Host, value: Value, name: String, id: Json, has_id: bool) -> Result<Item> {
        let fields = match &self.identify {
            Some(identify) => {
                options::parse(&host.lua, &identify.call(&value)?).map_err(|error| error.within("identify"))?
            }
            None => Map::new(),
        };
        let stated = self.pair_by.as_ref().map(|pair_by| pair_by.select(&value)).transpose();
        let fingerprint = match stated.map_err(|error| error.within("pair_by"))?.flatten() {
            Some(stated) => Fingerprint { has_id, is_stated: true, ..fingerprint::of(&stated) },
            None => Fingerprint { has_id, ..fingerprint::of(&value) },
        };
        let own = |name: &str| to_json::convert(&host.lua, &value.as_table()?.get(name).ok()?).ok();
        let group = self.group.as_ref().and_then(|name| Some((name.clone(), own(name)?)));
        let group = group.filter(|(_, group)| group.is_string() || group.is_number());
        Ok(Item { name, id, fields, group, own_error: own("error").unwrap_or_default(), fingerprint, value })
    }
}
