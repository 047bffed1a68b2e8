//! The threads that all models share.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use crate::error::{Error, Result};

pub struct Threads {
    pub count: usize,
    pool: OnceLock<rayon::ThreadPool>,
}

impl Threads {
    pub fn new(count: NonZeroUsize) -> Self {
        Self { count: count.get(), pool: OnceLock::new() }
    }

    /// A panic in a library must not leave callers waiting forever.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> candle_core::Result<T> + Send) -> Result<T> {
        let build = || rayon::ThreadPoolBuilder::new().num_threads(self.count).build().expect("threads can start");
        catch_unwind(AssertUnwindSafe(|| self.pool.get_or_init(build).install(work)))
            .map_err(|_| Error::fatal("a model crashed"))?
            .map_err(|error| Error::item(first_line(&error)))
    }
}

/// For a failure that every other input would meet too.
pub fn setup_error(error: candle_core::Error) -> Error {
    Error::setup(first_line(&error))
}

/// candle appends a Rust backtrace to its errors.
pub fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
