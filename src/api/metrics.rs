//! `warrant.metrics`

use std::collections::HashMap;

use mlua::{FromLua, Function, Lua, Table, Value};
use serde::Deserialize;

use super::Module;
use super::metric::{Formula, Metric, MetricOptions, Selector, resampling};
use super::vector::Vector;
use crate::bridge::from_json::returned;
use crate::bridge::options::{List, Options};
use crate::error::{Error, Result};
use crate::metrics::statistic::Statistic;
use crate::metrics::{distribution, geometry, label_comparison};

const DEFAULT_TEMPERATURE: f64 = 0.1;

pub fn install(module: &Module) -> Result<()> {
    module.function("mean", |_, (of, options)| Metric::new(Formula::BuiltIn(Statistic::Mean, of, None), options))?;
    let of_two = [
        ("ratio", Statistic::Ratio),
        ("precision", Statistic::Precision),
        ("recall", Statistic::Recall),
        ("f1", Statistic::F1),
        ("auc", Statistic::Auc),
    ];
    for (name, statistic) in of_two {
        module.function(name, move |_, (first, second, options): (Selector, Selector, _)| {
            Metric::new(Formula::BuiltIn(statistic, first, Some(second)), options)
        })?;
    }
    module.function("custom", |_, (function, options)| Metric::new(Formula::Custom(function), options))?;
    module.function("bootstrap", bootstrap)?;

    module.function("tvd", |_, (Weights(p), Weights(q))| distribution::tvd(&p, &q))?;
    module.function("jsd", |_, (Weights(p), Weights(q))| distribution::jsd(&p, &q))?;
    module.function("normalized_entropy", |_, Weights(p)| distribution::normalized_entropy(&p))?;
    module.function("compare", compare)?;

    module.function("cosine", |_, (a, b): (Vector, Vector)| geometry::cosine(&a, &b))?;
    module.function("centroid", |_, List(vectors): List<Vector>| {
        Ok(geometry::centroid(&vectors)?.map(|v| Vector::new(v, false)))
    })?;
    module.function("variance", |_, List(vectors): List<Vector>| {
        Ok(geometry::variance(&vectors)?.map(|v| Vector::new(v, false)))
    })?;
    module.function("fisher_rao", |_, (a, b, variance): (Vector, Vector, Vector)| {
        geometry::fisher_rao(&a, &b, &variance)
    })?;
    module.function("representation", representation)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RepresentationOptions {
    temperature: Option<f64>,
}

type RepresentationArguments = (Vector, List<Vector>, Option<Vector>, Options<RepresentationOptions>);

fn representation(lua: &Lua, (idea, List(sources), truth, Options(options)): RepresentationArguments) -> Result<Value> {
    let temperature = options.temperature.unwrap_or(DEFAULT_TEMPERATURE);
    returned(lua, &geometry::representation(&idea, &sources, truth.as_deref(), temperature)?)
}

fn bootstrap(lua: &Lua, (values, statistic, options): (Table, Option<Function>, Value)) -> Result<Value> {
    let formula = statistic.map_or(Formula::BuiltIn(Statistic::Mean, Selector::Itself, None), Formula::Custom);
    Metric::new(formula, MetricOptions::default())?.over(lua, &values, Options::from_lua(options, lua)?.0)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CompareOptions {
    labels: Vec<String>,
    resamples: Option<usize>,
    seed: Option<u64>,
}

type CompareArguments = (List<Table>, List<Table>, Options<CompareOptions>);

fn compare(lua: &Lua, (List(sample), List(reference), Options(options)): CompareArguments) -> Result<Value> {
    let (mut labels, mut rows) = (options.labels, Vec::new());
    let mut places: HashMap<String, usize> = labels.iter().cloned().zip(0..).collect();
    for row in sample.iter().chain(&reference) {
        let label: String = row.get("label").map_err(|error| Error::from(error).within("label"))?;
        let group: Option<String> = row.get("group").map_err(|error| Error::from(error).within("group"))?;
        let place = *places.entry(label).or_insert_with_key(|label| {
            labels.push(label.clone());
            labels.len() - 1
        });
        rows.push((place, group.map_or_else(|| format!("row {}", rows.len()), |group| format!("group {group}"))));
    }
    let resampling = resampling(lua, options.resamples, options.seed);
    let (sample, reference) = rows.split_at(sample.len());
    returned(lua, &label_comparison::compare(sample, reference, &labels, resampling))
}

/// A table from label to count or share. In a list, the positions are the labels.
struct Weights(distribution::Weights);

impl FromLua for Weights {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let table = Table::from_lua(value, lua)?;
        let mut weights = distribution::Weights::new();
        for pair in table.pairs::<Value, f64>() {
            let (label, weight) = pair?;
            *weights.entry(label.to_string()?).or_default() += weight;
        }
        Ok(Self(weights))
    }
}
