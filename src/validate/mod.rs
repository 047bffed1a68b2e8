//! Checks that report everything that is wrong, not only the first thing.

pub mod citations;
pub mod schema;
pub mod sno;
