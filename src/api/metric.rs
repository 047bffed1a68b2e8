//! A metric as a value: it takes numbers from rows and gives an estimate with its interval.

use std::collections::HashMap;

use mlua::{FromLua, Function, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};
use serde::Deserialize;

use super::selector::Selector;
use crate::bridge::context::Context;
use crate::bridge::errors;
use crate::bridge::from_json::returned;
use crate::bridge::options::{self, Options};
use crate::error::{Error, Kind, Result};
use crate::metrics::interval::{DEFAULT_RESAMPLES, Resampling};
use crate::metrics::outcomes::{Cases, Measured, Numbers, Outcome, Outcomes, nil_warning};
use crate::metrics::reading::{Better, OfRows, Reading};
use crate::metrics::statistic::Statistic;
use crate::terminal::counted;

#[derive(Clone, Default)]
pub struct MetricOptions {
    better: Better,
    /// The option `where`.
    subset: Option<Selector>,
    if_lost: Option<Function>,
}

impl FromLua for MetricOptions {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Direction {
            better: Better,
        }
        let Value::Table(table) = &value else {
            return Ok(options::parse::<Direction>(lua, &value).map(|_| Self::default())?);
        };
        options::refuse_unknown_keys(table, "option", &["better", "where", "if_lost"])?;
        let within = |name: &'static str| move |error| Error::from(error).with_kind(Kind::Setup).within(name);
        let direction = Value::Table(lua.create_table_from([("better", table.get::<Value>("better")?)])?);
        Ok(Self {
            better: options::parse::<Direction>(lua, &direction)?.better,
            subset: table.get("where").map_err(within("where"))?,
            if_lost: table.get("if_lost").map_err(within("if_lost"))?,
        })
    }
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

/// Where the rows are from, which says what their `error` means.
#[derive(Clone, Copy, PartialEq)]
pub enum RowSource {
    /// A row with an `error` has failed. Only with `count_failed` does a custom metric get it.
    Run { count_failed: bool },
    /// An `error` may be data, so such a row is lost only if it also lacks what the metric needs.
    Script,
}

#[derive(Clone)]
enum Formula {
    BuiltIn(Statistic, Selector, Option<Selector>),
    Custom(Function),
}

#[derive(Clone)]
pub struct Metric {
    formula: Formula,
    options: MetricOptions,
}

/// A row, as a metric comes upon it.
struct Row {
    value: Value,
    position: usize,
    has_error: bool,
}

impl Row {
    fn at(rows: &Table, position: usize) -> Result<Self> {
        let value: Value = rows.raw_get(position + 1)?;
        let error = value.as_table().map(|row| row.raw_get::<Value>("error")).transpose()?;
        Ok(Self { value, position, has_error: error.is_some_and(|error| !error.is_nil()) })
    }

    fn select(&self, lua: &Lua, selector: &Selector) -> Result<Option<Value>> {
        match self.has_error {
            true => Ok(selector.select_if_known(lua, &self.value)?.flatten()),
            false => selector.select(&self.value),
        }
    }

    fn blame(&self, error: Error) -> Error {
        let id = self.value.as_table().and_then(|row| row.get::<String>("id").ok());
        error.within(format!("row {}", id.unwrap_or_else(|| (self.position + 1).to_string())))
    }
}

impl Metric {
    pub fn built_in(
        statistic: Statistic,
        first: Selector,
        second: Option<Selector>,
        options: MetricOptions,
    ) -> Result<Self> {
        Self::new(Formula::BuiltIn(statistic, first, second), options)
    }

    pub fn custom(function: Function, options: MetricOptions) -> Result<Self> {
        Self::new(Formula::Custom(function), options)
    }

    fn new(formula: Formula, options: MetricOptions) -> Result<Self> {
        if options.if_lost.is_some() && !matches!(formula, Formula::BuiltIn(Statistic::Ratio, ..)) {
            return Err(Error::setup("only metrics.ratio takes if_lost"));
        }
        Ok(Self { formula, options })
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.formula, Formula::Custom(_))
    }

    pub fn read(&self, lua: &Lua, rows: &Table, source: RowSource) -> Result<Outcomes> {
        let (reading, outcomes) = match &self.formula {
            Formula::BuiltIn(statistic, first, second) => {
                self.observe(lua, *statistic, (first, second.as_ref()), rows, source)?
            }
            Formula::Custom(function) => {
                let outcome = |position| {
                    let row = Row::at(rows, position)?;
                    Ok(match self.is_outside(lua, &row).map_err(|error| row.blame(error))? {
                        true => Outcome::Outside,
                        false if row.has_error && source == (RowSource::Run { count_failed: false }) => {
                            Outcome::Lost { has_failed: true, cases: None }
                        }
                        false => Outcome::Measured,
                    })
                };
                let outcomes = (0..rows.raw_len()).map(outcome).collect::<Result<_>>()?;
                (Reading::Custom(of_rows(lua.clone(), function.clone(), rows.clone())), outcomes)
            }
        };
        if !outcomes.contains(&Outcome::Measured) {
            let own = if let Formula::BuiltIn(_, first, second) = &self.formula {
                [Some(first), second.as_ref()]
            } else {
                [None; 2]
            };
            own.into_iter().flatten().chain(&self.options.subset).try_for_each(|each| each.warn_if_mistyped(rows))?;
        }
        Ok(Outcomes { reading, rows: outcomes, better: self.options.better })
    }

    /// A failed row that cannot tell may well belong to the subset, and so is taken to.
    fn is_outside(&self, lua: &Lua, row: &Row) -> Result<bool> {
        let Some(subset) = &self.options.subset else { return Ok(false) };
        let said =
            if row.has_error { subset.select_if_known(lua, &row.value)? } else { Some(subset.select(&row.value)?) };
        let is_no = |value: Value| {
            value.as_boolean() == Some(false) || value.as_i64() == Some(0) || value.as_f64() == Some(0.0)
        };
        Ok(said.is_some_and(|value| value.is_none_or(is_no)))
    }

    /// A mean of nothing but booleans is a share.
    fn observe(
        &self,
        lua: &Lua,
        statistic: Statistic,
        (first, second): (&Selector, Option<&Selector>),
        rows: &Table,
        source: RowSource,
    ) -> Result<(Reading, Vec<Outcome>)> {
        let is_classification = matches!(statistic, Statistic::Precision | Statistic::Recall | Statistic::F1);
        let (mut given, mut has_booleans, mut has_numbers) = (Vec::new(), false, false);
        for position in 0..rows.raw_len() {
            let row = Row::at(rows, position)?;
            let mut of_row = || {
                if self.is_outside(lua, &row)? {
                    return Ok(None);
                }
                let has_failed = row.has_error && source != RowSource::Script;
                let value = if has_failed { None } else { row.select(lua, first)? };
                has_numbers |= value.as_ref().is_some_and(|value| !value.is_boolean());
                // What a function makes of a failed row is no value, but tells a share even if all rows failed.
                let is_boolean = |value: &Option<Value>| value.as_ref().is_some_and(Value::is_boolean);
                has_booleans = has_booleans
                    || is_boolean(&value)
                    || has_failed && first.select(&row.value).is_ok_and(|value| is_boolean(&value));
                let of_second = |second: &Selector| {
                    let is_gold = is_classification || statistic == Statistic::Auc;
                    row.select(lua, second)?.map(|value| second.as_number(&value, is_gold)).transpose()
                };
                let number = value.map(|value| first.as_number(&value, is_classification)).transpose()?;
                Ok(Some([number, second.map_or(Ok(Some(1.0)), of_second)?]))
            };
            given.push(of_row().map_err(|error: Error| row.blame(error))?);
        }
        let statistic =
            if statistic == Statistic::Mean && has_booleans && !has_numbers { Statistic::Share } else { statistic };
        // With no gold label at all there is nothing to measure.
        let has_gold = given.iter().flatten().any(|[_, gold]| gold.is_some());
        let outcome = |(position, given): (usize, &Option<[Option<f64>; 2]>)| match given {
            None => Ok(Outcome::Outside),
            Some([Some(_), Some(_)]) => Ok(Outcome::Measured),
            Some(given) => {
                let row = Row::at(rows, position)?;
                let cases = match &self.options.if_lost {
                    Some(if_lost) => {
                        stated_cases(lua, if_lost, &row).map_err(|error| row.blame(error.within("if_lost")))?
                    }
                    None => Cases::of(statistic, self.options.better, *given).filter(|_| has_gold),
                };
                Ok(Outcome::Lost { has_failed: row.has_error, cases })
            }
        };
        let outcomes = given.iter().enumerate().map(outcome).collect::<Result<_>>()?;
        let numbers = given.into_iter().map(|given| given.and_then(|[first, second]| first.zip(second)));
        Ok((Reading::BuiltIn(statistic, numbers.collect()), outcomes))
    }

    pub fn measure(&self, lua: &Lua, rows: &Table, source: RowSource, options: OverOptions) -> Result<Measured> {
        let outcomes = self.read(lua, rows, source)?;
        let mut units = Units { group: options.group.map(Selector::Field), numbers: HashMap::new(), count: 0 };
        let with_unit = |position: usize| {
            let row = Row::at(rows, position)?;
            let may_lack_group = row.has_error || !outcomes.is_measured(position);
            Ok((position, units.of(&row.value, may_lack_group).map_err(|error| row.blame(error))?))
        };
        let counted = outcomes.counted().map(with_unit).collect::<Result<Vec<_>>>()?;
        outcomes.measure(&counted, resampling(lua, options.resamples, options.seed))
    }

    pub fn over(&self, lua: &Lua, rows: &Table, options: OverOptions) -> Result<Value> {
        let measured = self.measure(lua, rows, RowSource::Script, options)?;
        // A script that names its subset knows the rule.
        if measured.nil_rows > 0 && self.options.subset.is_none() {
            Context::of(lua).warn_once(&nil_warning(&format!("{} for a share", counted(measured.nil_rows, "row"))));
        }
        returned(lua, &measured)
    }
}

fn stated_cases(lua: &Lua, if_lost: &Function, row: &Row) -> Result<Option<Cases>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Stated {
        worst: Numbers,
        best: Numbers,
    }
    let stated = if_lost.call::<Option<Value>>(&row.value)?.map(|stated| options::parse(lua, &stated)).transpose()?;
    Ok(stated.map(|Stated { worst, best }| Cases { worst, best }))
}

/// Numbers what is resampled: each row, or each group.
struct Units {
    group: Option<Selector>,
    numbers: HashMap<String, usize>,
    count: usize,
}

impl Units {
    fn of(&mut self, row: &Value, may_lack_group: bool) -> Result<usize> {
        let name = self.group.as_ref().map(|group| group.select(row)).transpose()?.flatten();
        let unit = match (name, &self.group) {
            (Some(name @ (Value::String(_) | Value::Integer(_) | Value::Number(_) | Value::Boolean(_))), _) => {
                *self.numbers.entry(name.to_string()?).or_insert(self.count)
            }
            (_, Some(Selector::Field(field))) if !may_lack_group => {
                return Err(Error::item(format!("a row has no string or number in its group field '{field}'")));
            }
            _ => self.count,
        };
        self.count = self.count.max(unit + 1);
        Ok(unit)
    }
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
            value => {
                Selector::Itself.select(&value)?.map(|value| Selector::Itself.as_number(&value, false)).transpose()
            }
        }
    })
}

/// A plain function of rows is a custom metric.
impl FromLua for Metric {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::UserData(object) if object.is::<Self>() => Ok(Self::clone(&*object.borrow()?)),
            Value::Function(function) => Ok(Self::custom(function, MetricOptions::default())?),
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
