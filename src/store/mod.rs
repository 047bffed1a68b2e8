//! What is kept on disk: JSONL files, the call cache and runs.

pub mod cache;
pub mod in_flight;
pub mod jsonl;
pub mod recorder;
pub mod runs;
