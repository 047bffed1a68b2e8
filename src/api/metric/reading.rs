//! What a metric makes of each row: whether it is measured, lost or outside the subset, and its numbers.

use mlua::{Function, Lua, Table, Value};
use serde::Deserialize;

use super::missing_fields::MissingFields;
use super::{Formula, Metric, Selector};
use crate::bridge::options;
use crate::error::{Error, Result};
use crate::metrics::evaluator::{CustomMetric, Evaluator};
use crate::metrics::outcomes::{Cases, Numbers, Outcome, Outcomes};
use crate::metrics::statistic::Statistic;

/// Where the rows are from, which says what their `error` means.
#[derive(Clone, Copy, PartialEq)]
pub enum RowSource {
    /// A row with an `error` has failed. Only with `count_failed` does a custom metric get it.
    Run { count_failed: bool },
    /// An `error` may be data, so such a row is lost only if it also lacks what the metric needs.
    Script,
}

/// A row, as a metric comes upon it.
pub(super) struct Row {
    pub value: Value,
    position: usize,
    pub has_error: bool,
}

impl Row {
    pub fn at(rows: &Table, position: usize) -> Result<Self> {
        let value: Value = rows.raw_get(position + 1)?;
        let error = value.as_table().map(|row| row.raw_get::<Value>("error")).transpose()?;
        Ok(Self { value, position, has_error: error.is_some_and(|error| !error.is_nil()) })
    }

    fn select(&self, missing: &MissingFields, selector: &Selector) -> Result<Option<Value>> {
        match self.has_error {
            true => Ok(missing.select_if_known(selector, &self.value)?.flatten()),
            false => selector.select(&self.value),
        }
    }

    pub fn label_error(&self, error: Error) -> Error {
        let id = self.value.as_table().and_then(|row| row.get::<String>("id").ok());
        error.within(format!("row {}", id.unwrap_or_else(|| (self.position + 1).to_string())))
    }
}

impl Metric {
    pub fn read(&self, lua: &Lua, rows: &Table, source: RowSource) -> Result<Outcomes> {
        let (evaluator, outcomes) = match &self.formula {
            Formula::BuiltIn(statistic, first, second) => {
                self.observe(lua, *statistic, (first, second.as_ref()), rows, source)?
            }
            Formula::Custom(function) => {
                let missing = MissingFields::new(lua)?;
                let outcome = |position| {
                    let row = Row::at(rows, position)?;
                    Ok(match self.is_outside(&missing, &row).map_err(|error| row.label_error(error))? {
                        true => Outcome::Outside,
                        false if row.has_error && source == (RowSource::Run { count_failed: false }) => {
                            Outcome::Lost { has_failed: true, cases: None }
                        }
                        false => Outcome::Measured,
                    })
                };
                let outcomes = (0..rows.raw_len()).map(outcome).collect::<Result<_>>()?;
                (Evaluator::Custom(of_rows(lua.clone(), function.clone(), rows.clone())), outcomes)
            }
        };
        if !outcomes.contains(&Outcome::Measured) {
            if let Formula::BuiltIn(_, first, second) = &self.formula {
                std::iter::once(first).chain(second).try_for_each(|own| own.warn_if_mistyped(rows))?;
            }
            self.options.subset.iter().try_for_each(|subset| subset.warn_if_mistyped(rows))?;
        }
        let is_by_function = !matches!(self.formula, Formula::BuiltIn(_, Selector::Field(_), _));
        Ok(Outcomes { evaluator, rows: outcomes, better: self.options.better, is_by_function })
    }

    /// A failed row that cannot tell may well belong to the subset, and so is taken to.
    fn is_outside(&self, missing: &MissingFields, row: &Row) -> Result<bool> {
        let Some(subset) = &self.options.subset else { return Ok(false) };
        let said =
            if row.has_error { missing.select_if_known(subset, &row.value)? } else { Some(subset.select(&row.value)?) };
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
    ) -> Result<(Evaluator, Vec<Outcome>)> {
        let is_classification = matches!(statistic, Statistic::Precision | Statistic::Recall | Statistic::F1);
        let missing = MissingFields::new(lua)?;
        let (mut given, mut has_booleans, mut has_numbers) = (Vec::new(), false, false);
        for position in 0..rows.raw_len() {
            let row = Row::at(rows, position)?;
            let mut of_row = || {
                if self.is_outside(&missing, &row)? {
                    return Ok(None);
                }
                let has_failed = row.has_error && source != RowSource::Script;
                let value = match row.has_error {
                    true if has_failed => None,
                    true => row.select(&missing, first)?,
                    false => missing.select(first, &row.value)?,
                };
                has_numbers |= value.as_ref().is_some_and(|value| !value.is_boolean());
                // What a function makes of a failed row is no value, but tells a share even if all rows failed.
                let is_boolean = |value: &Option<Value>| value.as_ref().is_some_and(Value::is_boolean);
                has_booleans = has_booleans
                    || is_boolean(&value)
                    || has_failed && first.select(&row.value).is_ok_and(|value| is_boolean(&value));
                let of_second = |second: &Selector| {
                    let is_gold = is_classification || statistic == Statistic::Auc;
                    row.select(&missing, second)?.map(|value| second.as_number(&value, is_gold)).transpose()
                };
                let number = value.map(|value| first.as_number(&value, is_classification)).transpose()?;
                Ok(Some([number, second.map_or(Ok(Some(1.0)), of_second)?]))
            };
            given.push(of_row().map_err(|error: Error| row.label_error(error))?);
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
                        stated_cases(lua, if_lost, &row).map_err(|error| row.label_error(error.within("if_lost")))?
                    }
                    None => Cases::of(statistic, self.options.better, *given).filter(|_| has_gold),
                };
                Ok(Outcome::Lost { has_failed: row.has_error, cases })
            }
        };
        let outcomes = given.iter().enumerate().map(outcome).collect::<Result<_>>()?;
        let numbers = given.into_iter().map(|given| given.and_then(|[first, second]| first.zip(second)));
        Ok((Evaluator::BuiltIn(statistic, numbers.collect()), outcomes))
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

/// Each call gets a list of its own, which it is free to sort.
fn of_rows(lua: Lua, function: Function, rows: Table) -> CustomMetric {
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
