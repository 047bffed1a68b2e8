//! A lab for experiments on what language models say. `docs/architecture.md` maps the modules.

#![deny(unsafe_code)]

pub mod cli;
mod cluster;

mod api;
mod bridge;
mod host;

mod chat;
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
mod error;
mod interrupt;
mod json;
mod load;
mod redirect;
mod shipped;
mod suggest;
mod terminal;
mod touched;
mod workspace;

#[cfg(test)]
mod property;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs the command line, and gives its exit code.
pub fn main() -> u8 {
    interrupt::outlive_file_size_cap();
    terminal::exit_code(cli::main())
}
