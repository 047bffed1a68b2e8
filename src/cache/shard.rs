//! One of several parts of a run: every `count`th item, from item `index`.

use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        parts
            .filter(|(index, count)| index < count)
            .map(|(index, count)| Self { index, count })
            .ok_or("expected I/N, with I from 0 to N - 1")
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
