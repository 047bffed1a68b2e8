//! Drives the real binary, each test in an empty folder of its own.

mod antagonist;
mod audit;
mod backends;
mod claims;
mod commands;
mod datasets;
mod docs;
mod evaluation;
mod experiments;
mod ideas;
mod llm;
mod material;
mod network;
mod repl;
mod runs;
mod scripts;
mod server;
mod stopping;
mod synthesis;
mod training;
mod welcome;
mod workbench;
mod workspace;
