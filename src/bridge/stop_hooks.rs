//! Functions that a script wants called if its run is stopped.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use mlua::{Function, Value};

use crate::error::{Error, Kind};
use crate::terminal;

#[derive(Default)]
pub struct LastWords {
    waiting: RefCell<BTreeMap<u64, Function>>,
    added: Cell<u64>,
    is_speaking: Cell<bool>,
}

impl LastWords {
    /// Gives the number by which to withdraw it.
    pub fn add(&self, function: Function) -> u64 {
        let number = self.added.replace(self.added.get() + 1);
        self.waiting.borrow_mut().insert(number, function);
        number
    }

    pub fn withdraw(&self, number: u64) {
        self.waiting.borrow_mut().remove(&number);
    }

    /// Meanwhile the stop is not raised again.
    pub fn is_speaking(&self) -> bool {
        self.is_speaking.get()
    }

    /// Calls each once, oldest first. One that fails does not keep the others from their turn.
    /// Gives the stop, whose message each may replace.
    pub fn speak(&self, mut stop: Error) -> Error {
        self.is_speaking.set(true);
        for function in self.waiting.take().into_values() {
            match function.call((stop.message.as_str(), stop.kind == Kind::Interrupted)) {
                Ok(Value::String(message)) => stop.message = message.to_string_lossy(),
                Ok(_) => {}
                Err(error) => terminal::error(&Error::from(error).message),
            }
        }
        self.is_speaking.set(false);
        stop
    }
}
