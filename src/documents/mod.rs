//! The text of documents.

pub mod pdf;
