//! What is kept on disk: JSONL files, archives, the call cache, runs, sealed records and transcripts.

pub mod archive;
pub mod cache;
pub mod claims;
pub mod in_flight;
pub mod jsonl;
pub mod recorder;
pub mod runs;
pub mod sealed;
pub mod transcript;
