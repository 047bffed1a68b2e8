//! No wrong number, leak or lost file under default settings.

mod claims;
mod draws;
mod ideas;
mod keys;
mod overwriting;
mod pairing;
mod rows;
mod sandbox;
mod shares;
