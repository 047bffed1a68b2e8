//! Conversations, in the one form that scripts and every provider share.

mod call;
mod message;
mod reply;
mod request;
pub mod schema;
mod usage;

pub use self::call::{Call, TextDelta};
pub use self::message::{Message, Original, Role, ToolCall};
pub use self::reply::Reply;
pub use self::request::{Request, Tool, ToolChoice};
pub use self::usage::Usage;

/// The nesting limit of a reply, and of a call's arguments. Transcripts hold them some levels down, and must stay readable.
const MAX_DEPTH: usize = 100;
