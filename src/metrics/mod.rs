//! Formulas and intervals. What cannot be measured is `None`, never zero.

pub mod comparison;
pub mod distribution;
pub mod geometry;
pub mod interval;
pub mod outcomes;
pub mod paired;
pub mod reading;
pub mod series;
pub mod statistic;
