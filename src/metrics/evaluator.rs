//! A metric that has read a run's rows, and can give its value over any selection of them.

use serde::{Deserialize, Serialize};

use super::statistic::{Observation, Statistic};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    #[default]
    Higher,
    Lower,
    Neither,
}

/// Takes the positions of rows, from 0, each any number of times.
pub type CustomMetric = Box<dyn Fn(&mut dyn Iterator<Item = usize>) -> Result<Option<f64>>>;

pub enum Evaluator {
    /// The two numbers that each row gives, if it counts.
    BuiltIn(Statistic, Vec<Option<(f64, f64)>>),
    Custom(CustomMetric),
}

impl Evaluator {
    pub fn counts(&self, row: usize) -> bool {
        !matches!(self, Self::BuiltIn(_, numbers) if numbers[row].is_none())
    }

    /// Null for no rows.
    pub fn value(&self, positions: impl Iterator<Item = usize>) -> Result<Option<f64>> {
        let mut positions = positions.peekable();
        match self {
            _ if positions.peek().is_none() => Ok(None),
            Self::BuiltIn(statistic, _) => Ok(statistic.value(&self.observations(positions.map(|row| (row, 0))))),
            Self::Custom(of_rows) => of_rows(&mut positions),
        }
    }

    /// From each row's position and unit. A custom metric has none.
    pub fn observations(&self, rows: impl Iterator<Item = (usize, usize)>) -> Vec<Observation> {
        let Self::BuiltIn(_, numbers) = self else { return Vec::new() };
        let observe =
            |(row, unit): (usize, usize)| numbers[row].map(|(first, second)| Observation { first, second, unit });
        rows.filter_map(observe).collect()
    }
}
