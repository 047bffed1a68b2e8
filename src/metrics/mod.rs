//! Formulas and intervals. What cannot be measured is `None`, never zero.

pub mod distribution;
pub mod evaluator;
pub mod geometry;
pub mod interval;
pub mod label_comparison;
pub mod outcomes;
pub mod paired;
pub mod series;
pub mod statistic;
