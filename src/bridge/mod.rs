//! The boundary between Lua and Rust, shared by the API and the host.

pub mod context;
pub mod errors;
pub mod file_access;
pub mod fingerprint;
pub mod from_json;
pub mod options;
pub mod outputs;
pub mod record_table;
pub mod scheduler;
pub mod stop_hooks;
pub mod task_names;
pub mod to_json;
