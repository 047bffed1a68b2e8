//! A metric as a value: it takes numbers from rows and gives an estimate with its interval.

mod missing_fields;
mod reading;
mod selector;

use std::collections::HashMap;

use mlua::{FromLua, Function, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};
use serde::Deserialize;

use self::reading::Row;
pub use self::reading::RowSource;
pub use self::selector::{DATA_ERROR, Selector};
use crate::bridge::context::Context;
use crate::bridge::errors;
use crate::bridge::from_json::returned;
use crate::bridge::options::{self, Options};
use crate::error::{Error, Kind, Result};
use crate::metrics::evaluator::Better;
use crate::metrics::interval::{DEFAULT_RESAMPLES, Resampling};
use crate::metrics::outcomes::{Measured, nil_warning};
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

#[derive(Clone)]
pub enum Formula {
    BuiltIn(Statistic, Selector, Option<Selector>),
    Custom(Function),
}

#[derive(Clone)]
pub struct Metric {
    formula: Formula,
    options: MetricOptions,
}

impl Metric {
    pub fn new(formula: Formula, options: MetricOptions) -> Result<Self> {
        if options.if_lost.is_some() && !matches!(formula, Formula::BuiltIn(Statistic::Ratio, ..)) {
            return Err(Error::setup("only metrics.ratio takes if_lost"));
        }
        Ok(Self { formula, options })
    }

    pub fn is_custom(&self) -> bool {
        matches!(self.formula, Formula::Custom(_))
    }

    pub fn measure(&self, lua: &Lua, rows: &Table, source: RowSource, options: OverOptions) -> Result<Measured> {
        let outcomes = self.read(lua, rows, source)?;
        let mut units = Units { group: options.group.map(Selector::Field), numbers: HashMap::new(), count: 0 };
        let with_unit = |position: usize| {
            let row = Row::at(rows, position)?;
            let may_lack_group = row.has_error || !outcomes.is_measured(position);
            Ok((position, units.of(&row.value, may_lack_group).map_err(|error| row.label_error(error))?))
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

/// A plain function of rows is a custom metric.
impl FromLua for Metric {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::UserData(object) if object.is::<Self>() => Ok(Self::clone(&*object.borrow()?)),
            Value::Function(function) => Ok(Self::new(Formula::Custom(function), MetricOptions::default())?),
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
