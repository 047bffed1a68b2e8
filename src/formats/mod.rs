//! Files of rows: JSONL, JSON arrays, CSV and TSV, and the archives that they come in.

pub mod archive;
pub mod jsonl;
pub mod non_finite;
pub mod records;
pub mod selection;
