//! What commands print: reports, summaries, tables and diffs.

pub mod diff_text;
pub mod report;
pub mod summary;
pub mod table;
