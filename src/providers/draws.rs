//! Which draw a sampled request is: the first, second or later time that one place in the run asks it.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::Provider;
use crate::chat::{Message, Request};
use crate::digest::{self, Hash};

/// The place of a script's own code, outside any item or map.
pub const SCRIPT_PLACE: &str = "script";

pub struct Draw {
    /// Such as `item "q7" #2`.
    pub name: String,
    pub is_first: bool,
}

impl Draw {
    fn new(place: &str, number: u32) -> Self {
        Self { name: format!("{place} #{number}"), is_first: number == 1 }
    }

    /// The one that `sample = 1` stands for.
    pub fn first_of_script() -> Self {
        Self::new(SCRIPT_PLACE, 1)
    }
}

/// One request at one place.
#[derive(Clone, Copy, PartialEq, Eq, std::hash::Hash)]
pub struct DrawSeries(Hash);

impl DrawSeries {
    /// The series of `request` with these messages. `None` unless repeating it gives a new draw.
    pub fn of(place: &str, provider: &Provider, request: &Request, messages: &[Message]) -> Option<Self> {
        request.is_new_draw.then(|| {
            let model = json!([provider.address(), provider.adapter(), provider.trained_weights]);
            let messages: Value = messages.iter().map(Message::summary_without_raw).collect();
            Self(digest::of_json(json!([place, model, request.settings(), request.system, request.tools, messages])))
        })
    }
}

/// How many replies each series has had in a run. A call that got none does not count as a draw, and its retry takes its place.
#[derive(Default)]
pub struct Draws(RefCell<HashMap<DrawSeries, u32>>);

impl Draws {
    pub fn next(&self, place: &str, series: DrawSeries) -> Draw {
        Draw::new(place, self.0.borrow().get(&series).unwrap_or(&0) + 1)
    }

    pub fn count(&self, series: DrawSeries) {
        *self.0.borrow_mut().entry(series).or_default() += 1;
    }
}
