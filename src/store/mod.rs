//! What is kept on disk: JSONL files, archives, the call cache, runs, sealed records and transcripts.

pub mod appending;
pub mod archive;
pub mod bundle;
pub mod cache;
pub mod claims;
pub mod fingerprints;
pub mod in_flight;
mod inputs;
pub mod jsonl;
pub mod merge;
pub mod non_finite;
pub mod output;
pub mod recorder;
pub mod records;
pub mod replica;
mod rows;
pub mod runs;
pub mod sealed;
pub mod selection;
pub mod shard;
pub mod transcript;
