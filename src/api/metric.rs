//! A metric as a value: it takes numbers from rows and gives an estimate with its interval.

use std::collections::{BTreeSet, HashMap};

use mlua::{FromLua, Function, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};
use serde::{Deserialize, Serialize};

use crate::bridge::context::Context;
use crate::bridge::errors;
use crate::bridge::from_json::returned;
use crate::bridge::options::{Options, named_fields};
use crate::error::{Error, Result};
use crate::metrics::interval::{self, DEFAULT_RESAMPLES, Estimate, Resampling};
use crate::metrics::reading::{Better, OfRows, Reading};
use crate::metrics::statistic::Statistic;
use crate::{suggest, terminal};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricOptions {
    better: Better,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OverOptions {
    pub group: Option<String>,
    pub resamples: Option<usize>,
    pub seed: Option<u64>,
}

pub fn resampling(lua: &Lua, resamples: Option<usize>, seed: Option<u64>) -> Resampling {
    Resampling { resamples: resamples.unwrap_or(DEFAULT_RESAMPLES), seed: seed.unwrap_or(Context::of(lua).seed) }
}

#[derive(Serialize)]
pub struct Measured {
    #[serde(flatten)]
    pub estimate: Estimate,
    pub better: Better,
}

/// How a value is taken from a row.
#[derive(Clone)]
pub enum Selector {
    /// A name, or names joined by dots.
    Field(String),
    Function(Function),
    Itself,
}

impl FromLua for Selector {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::String(field) => Ok(Self::Field(field.to_str()?.to_owned())),
            Value::Function(function) => Ok(Self::Function(function)),
            other => Err(errors::expected("a field name or a function", &other).into()),
        }
    }
}

impl Selector {
    fn select(&self, row: &Value) -> Result<Option<Value>> {
        let child = |parent: &Value, name: &str| parent.as_table().map_or(Ok(Value::Nil), |table| table.get(name));
        let value = match self {
            Self::Field(path) => match child(row, path)? {
                Value::Nil => path.split('.').try_fold(row.clone(), |parent, name| child(&parent, name))?,
                whole_name => whole_name,
            },
            Self::Function(function) => function.call(row)?,
            Self::Itself => row.clone(),
        };
        Ok(Some(value).filter(|value| !value.is_nil() && !value.is_null()))
    }

    fn number(&self, row: &Value, is_yes_or_no: bool) -> Result<Option<f64>> {
        self.select(row)?.map(|value| self.as_number(&value, is_yes_or_no)).transpose()
    }

    fn as_number(&self, value: &Value, is_yes_or_no: bool) -> Result<f64> {
        let number = value.as_boolean().map(f64::from).or(value.as_f64()).or(value.as_i64().map(|n| n as f64));
        if let Some(number) = number.filter(|n| if is_yes_or_no { *n == 0.0 || *n == 1.0 } else { n.is_finite() }) {
            return Ok(number);
        }
        let wanted = if is_yes_or_no { "true or false" } else { "a number or a boolean" };
        let source = if let Self::Field(field) = self { format!(" in '{field}'") } else { String::new() };
        let got = number.map_or_else(|| errors::type_of(value).to_owned(), |number| number.to_string());
        Err(Error::item(format!("expected {wanted}{source}, got {got}")))
    }

    /// A field that no row has is unmeasured, unless it looks like a slip for one that they do have.
    fn warn_if_mistyped(&self, rows: &Table) -> Result<()> {
        let Self::Field(field) = self else { return Ok(()) };
        let mut fields = BTreeSet::new();
        for row in rows.sequence_values::<Value>() {
            fields.extend(row?.as_table().into_iter().flat_map(named_fields).map(|(name, _)| name));
        }
        if let Some(hint) =
            suggest::near_miss(field, &fields).filter(|_| !fields.contains(field) && !field.contains('.'))
        {
            terminal::warn(&format!("no row has the field '{field}'{hint}"));
        }
        Ok(())
    }
}

#[derive(Clone)]
enum Formula {
    BuiltIn(Statistic, Selector, Option<Selector>),
    Custom(Function),
}

#[derive(Clone)]
pub struct Metric {
    formula: Formula,
    pub better: Better,
}

impl Metric {
    pub fn built_in(statistic: Statistic, first: Selector, second: Option<Selector>, options: MetricOptions) -> Self {
        Self { formula: Formula::BuiltIn(statistic, first, second), better: options.better }
    }

    pub fn custom(function: Function, options: MetricOptions) -> Self {
        Self { formula: Formula::Custom(function), better: options.better }
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.formula, Formula::Custom(_))
    }

    pub fn read(&self, lua: &Lua, rows: &Table) -> Result<Reading> {
        match &self.formula {
            Formula::BuiltIn(statistic, first, second) => observe(*statistic, first, second.as_ref(), rows),
            Formula::Custom(function) => Ok(Reading::Custom(of_rows(lua.clone(), function.clone(), rows.clone()))),
        }
    }

    pub fn measure(&self, lua: &Lua, rows: &Table, options: OverOptions) -> Result<Measured> {
        let resampling = resampling(lua, options.resamples, options.seed);
        let mut units = Units { group: options.group, numbers: HashMap::new(), count: 0 };
        let reading = self.read(lua, rows)?;
        let with_unit = |index: usize| {
            let row = rows.raw_get(index + 1)?;
            Ok((index, units.of(&row).map_err(|error| error.within(row_name(&row, index + 1)))?))
        };
        let counted =
            (0..rows.raw_len()).filter(|index| reading.counts(*index)).map(with_unit).collect::<Result<Vec<_>>>()?;
        let estimate = match &reading {
            Reading::BuiltIn(statistic, _) => {
                statistic.estimate(&reading.observations(counted.into_iter()), resampling)
            }
            Reading::Custom(_) => estimate_custom(&reading, &counted, units.count, resampling)?,
        };
        Ok(Measured { estimate, better: self.better })
    }

    pub fn over(&self, lua: &Lua, rows: &Table, options: OverOptions) -> Result<Value> {
        returned(lua, &self.measure(lua, rows, options)?)
    }
}

/// Numbers what is resampled: each row, or each group.
struct Units {
    group: Option<String>,
    numbers: HashMap<String, usize>,
    count: usize,
}

impl Units {
    fn of(&mut self, row: &Value) -> Result<usize> {
        let unit = match &self.group {
            None => self.count,
            Some(field) => match Selector::Field(field.clone()).select(row)? {
                Some(name @ (Value::String(_) | Value::Integer(_) | Value::Number(_) | Value::Boolean(_))) => {
                    *self.numbers.entry(name.to_string()?).or_insert(self.count)
                }
                _ => return Err(Error::item(format!("a row has no string or number in its group field '{field}'"))),
            },
        };
        self.count = self.count.max(unit + 1);
        Ok(unit)
    }
}

/// A mean of nothing but booleans is a share.
fn observe(statistic: Statistic, first: &Selector, second: Option<&Selector>, rows: &Table) -> Result<Reading> {
    let is_classification = matches!(statistic, Statistic::Precision | Statistic::Recall | Statistic::F1);
    let (mut numbers, mut is_share) = (Vec::new(), statistic == Statistic::Mean);
    for position in 1..=rows.raw_len() {
        let row: Value = rows.raw_get(position)?;
        let mut of_row = || {
            let second = second.map(|second| second.number(&row, is_classification || statistic == Statistic::Auc));
            let value = first.select(&row)?;
            is_share &= value.as_ref().is_none_or(Value::is_boolean);
            let number = value.map(|value| first.as_number(&value, is_classification)).transpose()?;
            Ok(number.zip(second.transpose()?.unwrap_or(Some(1.0))))
        };
        numbers.push(of_row().map_err(|error: Error| error.within(row_name(&row, position)))?);
    }
    if numbers.iter().all(Option::is_none) {
        [Some(first), second].into_iter().flatten().try_for_each(|selector| selector.warn_if_mistyped(rows))?;
    }
    Ok(Reading::BuiltIn(if is_share { Statistic::Share } else { statistic }, numbers))
}

fn row_name(row: &Value, position: usize) -> String {
    let id = row.as_table().and_then(|row| row.get::<String>("id").ok());
    format!("row {}", id.unwrap_or_else(|| position.to_string()))
}

/// Each call gets a list of its own, which it is free to sort.
fn of_rows(lua: Lua, function: Function, rows: Table) -> OfRows {
    Box::new(move |indices| {
        let sample = lua.create_table_with_capacity(rows.raw_len(), 0)?;
        for index in indices {
            sample.raw_push(rows.raw_get::<Value>(index + 1)?)?;
        }
        match function.call(sample)? {
            Value::Number(number) if !number.is_finite() => Ok(None),
            value => Selector::Itself.number(&value, false),
        }
    })
}

/// `rows` are each row's position and unit.
fn estimate_custom(
    reading: &Reading,
    rows: &[(usize, usize)],
    units: usize,
    resampling: Resampling,
) -> Result<Estimate> {
    let mut members = vec![Vec::new(); units];
    rows.iter().for_each(|(row, unit)| members[*unit].push(*row));
    let (value, mut resampled) = (reading.value(0..rows.len())?, Vec::new());
    if value.is_some() && units > 1 {
        for resample in 0..resampling.resamples {
            resampled.extend(
                reading.value(resampling.draw(resample, units).flat_map(|unit| members[unit].iter().copied()))?,
            );
        }
    }
    Ok(Estimate { value, n: rows.len(), interval: interval::percentile(resampled) })
}

/// A plain function of rows is a custom metric.
impl FromLua for Metric {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::UserData(object) if object.is::<Self>() => Ok(Self::clone(&*object.borrow()?)),
            Value::Function(function) => Ok(Self::custom(function, MetricOptions::default())),
            other => Err(errors::expected("a metric or a function of rows", &other).into()),
        }
    }
}

impl UserData for Metric {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("over", |lua, metric, (rows, Options(options)): (Table, _)| {
            Ok(metric.over(lua, &rows, options)?)
        });
        methods.add_meta_method(MetaMethod::ToString, |_, metric, ()| {
            Ok(match &metric.formula {
                Formula::BuiltIn(statistic, ..) => format!("metric({statistic:?})").to_lowercase(),
                Formula::Custom(_) => "metric(custom)".into(),
            })
        });
    }
}
