//! What commands print: reports, summaries and diffs.

pub mod diff_text;
pub mod report;
pub mod summary;
