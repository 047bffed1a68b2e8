//! What commands print: summaries, tables and diffs.

pub mod diff_text;
pub mod summary;
pub mod table;
