//! Records that outlive a run: transcripts and sealed stores.

pub mod sealed;
pub mod transcript;
