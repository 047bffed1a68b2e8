//! One file for each built-in command.

pub mod cache;
pub mod compare;
pub mod completions;
pub mod doc;
pub mod edit;
pub mod info;
pub mod init;
pub mod menu;
pub mod runs;
pub mod script;
pub mod script_list;
pub mod serve;
pub mod submit;
pub mod test;
pub mod watch;
