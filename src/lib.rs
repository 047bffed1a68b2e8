//! A lab for experiments on what language models say. `docs/architecture.md` maps the modules.

#![deny(unsafe_code)]
#![cfg_attr(fuzzing, allow(dead_code))]

mod api;
mod bridge;
mod cli;
mod host;

mod chat;
mod cluster;
mod dashboard;
mod diff;
mod docs;
mod metrics;
mod models;
mod net;
mod providers;
mod search;
mod slurm;
mod store;
mod text;
mod topology;
mod validate;

mod difference;
mod digest;
mod environment;
mod error;
mod interrupt;
mod json;
mod load;
mod redirect;
mod secrets;
mod shipped;
mod suggest;
mod terminal;
mod touched;
mod workspace;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[cfg(test)]
mod property;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs the command line, and gives its exit code. A build for fuzzing lacks it, and so compiles only the parsers.
#[cfg(not(fuzzing))]
pub fn main() -> u8 {
    interrupt::outlive_file_size_cap();
    secrets::learn_from_process();
    terminal::exit_code(cli::main())
}
