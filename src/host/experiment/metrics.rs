//! Computes an experiment's metrics from its stored rows.

use std::path::Path;

use mlua::{Table, Value};
use serde_json::json;

use super::Experiment;
use crate::api::metric::{Metric, OverOptions, RowSource};
use crate::bridge::from_json::{Builder, JsonMetatables};
use crate::error::Result;
use crate::formats::jsonl;
use crate::host::Host;
use crate::json::lenient::FieldType;
use crate::runs::manifest::MetricEstimate;

impl Experiment {
    /// From the rows as they were stored, so that anyone can get the same numbers from the file.
    pub(super) fn measure(&self, host: &Host, rows_path: &Path, failed: usize) -> Result<()> {
        let measure = |name: &str, metric: &Metric, rows: &Table| {
            let options = OverOptions { group: self.group.clone(), ..OverOptions::default() };
            let measured = metric.measure(&host.lua, rows, self.row_source(), options);
            let measured = measured.map_err(|error| error.within(format!("metric {name}")))?;
            let mut estimate = MetricEstimate::read(json!(measured));
            estimate.failed = failed.into();
            let payload = &mut host.context.recorder().payload;
            payload.metrics.insert(name.into(), estimate.value.json());
            payload.estimates.insert(name.into(), estimate);
            Ok(())
        };
        host.block_on(async { self.each_metric(host, rows_path, |_| true, measure) })
    }

    pub fn row_source(&self) -> RowSource {
        RowSource::Run { count_failed: self.count_failed }
    }

    /// Gives `act` each metric that `is_wanted`, with all the rows.
    pub fn each_metric(
        &self,
        host: &Host,
        rows_path: &Path,
        is_wanted: impl Fn(&str) -> bool,
        mut act: impl FnMut(&str, &Metric, &Table) -> Result<()>,
    ) -> Result<()> {
        let mut untouched = None;
        for (name, metric) in self.metrics.iter().filter(|(name, _)| is_wanted(name)) {
            let rows = untouched.take().map_or_else(|| read_rows(host, rows_path), Ok)?;
            // A custom metric is handed the rows themselves, and may change them.
            untouched = Some(rows.clone()).filter(|_| !metric.is_custom());
            act(name, metric, &rows)?;
        }
        Ok(())
    }
}

pub fn read_rows(host: &Host, path: &Path) -> Result<Table> {
    let (rows, marks) = (host.lua.create_table()?, JsonMetatables::of(&host.lua));
    let mut reader = jsonl::Reader::open(&host.context.files.for_reading(path).to_string_lossy(), true)?;
    while let Some(Value::Table(row)) = reader.next(Builder::exact(&host.lua, &marks))? {
        rows.raw_push(row)?;
    }
    Ok(rows)
}
