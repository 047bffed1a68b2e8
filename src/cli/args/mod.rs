//! Parsing the command line: shared options, and the flags that scripts declare.

pub mod common;
pub mod grammar;
pub mod script_flags;
pub mod words;
