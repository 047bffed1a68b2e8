//! A lab for experiments on what language models say. `docs/architecture.md` maps the modules.

#![deny(unsafe_code)]
#![cfg_attr(fuzzing, allow(dead_code))]

mod api;
mod bridge;
mod cli;
mod host;

mod cache;
mod chat;
mod cluster;
mod dashboard;
mod digest;
mod documents;
mod error;
mod formats;
mod json;
mod metrics;
mod models;
mod net;
mod providers;
mod reference;
mod runs;
mod search;
mod secrets;
mod store;
mod system;
mod terminal;
mod text;
mod topology;
mod validate;
mod workspace;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs the command line, and gives its exit code. A build for fuzzing lacks it, and so compiles only the parsers.
#[cfg(not(fuzzing))]
pub fn main() -> u8 {
    system::interrupt::ignore_file_size_signal();
    secrets::learn_from_process();
    if let Err(error) = terminal::log::start() {
        terminal::error(&error.message);
        return error.exit_code();
    }
    terminal::exit_code(cli::main())
}

/// The settings of every property test: quick, and the same cases each time.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
