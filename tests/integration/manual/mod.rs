//! What the manual shows must work: its Lua, its command lines, its links and the examples.

mod examples;
mod pages;
mod reference;
mod text;
mod walkthroughs;
