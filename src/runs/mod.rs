//! Recording a run under `artifacts/`, and all that is done with a stored one: diff, merge, export, replay.

pub mod diff;
pub mod export;
pub mod fingerprints;
pub mod inputs;
pub mod manifest;
pub mod merge;
pub mod overwriting;
pub mod recorder;
pub mod replay_files;
pub mod rows;
pub mod slurm;
pub mod stored;
pub mod used_calls;
