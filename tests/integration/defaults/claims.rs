//! The claims pipeline's gates hold, its rates count what was lost, and it replaces nobody's work.

mod gates;
mod lost_rows;
mod outputs;
mod training;
