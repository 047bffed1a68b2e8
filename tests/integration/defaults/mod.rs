//! No wrong number, leak or lost file under default settings.

mod audit;
mod claims;
mod draws;
mod ideas;
mod keys;
mod overwriting;
mod rows;
mod sandbox;
mod shares;
