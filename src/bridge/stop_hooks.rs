//! Functions that a script wants called if its run is stopped.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use mlua::{Function, Value};

use crate::error::{Error, Kind};
use crate::terminal;

#[derive(Default)]
pub struct StopHooks {
    hooks: RefCell<BTreeMap<u64, Function>>,
    added: Cell<u64>,
    is_running: Cell<bool>,
}

impl StopHooks {
    /// Gives the number by which to remove it.
    pub fn add(&self, function: Function) -> u64 {
        let number = self.added.replace(self.added.get() + 1);
        self.hooks.borrow_mut().insert(number, function);
        number
    }

    pub fn remove(&self, number: u64) {
        self.hooks.borrow_mut().remove(&number);
    }

    /// Meanwhile the stop is not raised again.
    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    /// Calls each once, oldest first. One that fails does not keep the others from being called.
    /// Gives the stop, whose message each may replace.
    pub fn run_all(&self, mut stop: Error) -> Error {
        self.is_running.set(true);
        for function in self.hooks.take().into_values() {
            match function.call((stop.message.as_str(), stop.kind == Kind::Interrupted)) {
                Ok(Value::String(message)) => stop.message = message.to_string_lossy(),
                Ok(_) => {}
                Err(error) => terminal::error(&Error::from(error).message),
            }
        }
        self.is_running.set(false);
        stop
    }
}
