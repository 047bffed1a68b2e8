//! Errors on their way into Lua and out of it. What comes out has Lua's frames and none of Rust's.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Kind};

/// Starts the chunk name of a file whose text is the shipped one.
pub const SHIPPED_MARK: &str = "shipped:";

/// Starts the chunk name of the host's own Lua, whose frames are hidden.
pub const HOST_MARK: &str = "__warrant";

static POSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(.+?):\d+: ").expect("a valid pattern"));

/// Lua's words for what `CANNOT_WAIT` explains.
pub const FAILED_YIELD: &str = "attempt to yield across a C-call boundary";

pub const CANNOT_WAIT: &str = "a call that waits (a model, HTTP, task.map or task.sleep) cannot be made inside a \
    table.sort comparator, a gsub callback, a metric, or a module that is being required; \
    make the call first, and use its result there";

impl From<Error> for mlua::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}

impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        unwrap(&error)
    }
}

fn unwrap(error: &mlua::Error) -> Error {
    use mlua::Error as Lua;
    match error {
        Lua::CallbackError { traceback, cause } => {
            let mut error = unwrap(cause);
            // A function that Rust called on the same coroutine has already listed these frames.
            let outer: Vec<String> = frames(traceback).collect();
            if !error.traceback.ends_with(&outer) {
                error.traceback.extend(outer);
            }
            error
        }
        Lua::ExternalError(inner) => inner.downcast_ref::<Error>().cloned().unwrap_or_else(|| Error::item(inner)),
        Lua::WithContext { cause, .. } => unwrap(cause),
        Lua::SyntaxError { message, .. } => Error::setup(message),
        Lua::RuntimeError(text) => {
            let (message, traceback) = text.rsplit_once("\nstack traceback:").unwrap_or((text, ""));
            let error = if message == FAILED_YIELD { Error::setup(CANNOT_WAIT) } else { Error::item(message) };
            Error { traceback: frames(traceback).collect(), ..error }
        }
        Lua::BadArgument { name: Some(name), to, .. } if name == "self" => {
            let method = to.as_deref().and_then(|to| to.rsplit('.').next()).unwrap_or("method");
            Error::item(format!("{method} is a method: call it with a colon, as in object:{method}(...)"))
        }
        Lua::BadArgument { to, pos, cause, .. } => {
            // Only methods have a class, with a capital, before the dot; their first argument is the object.
            let (function, position) = match to.as_deref().unwrap_or("the function").split_once('.') {
                Some((class, method)) if class.starts_with(char::is_uppercase) => (method, pos.saturating_sub(1)),
                _ => (to.as_deref().unwrap_or("the function"), *pos),
            };
            unwrap(cause).within(format!("bad argument #{position} to {function}"))
        }
        Lua::FromLuaConversionError { from, to, .. } => Error::item(mismatch(from, to)),
        Lua::UserDataTypeMismatch => Error::item("expected another kind of object"),
        Lua::MemoryError(_) => Error::fatal("out of memory"),
        other => Error::item(other),
    }
}

fn mismatch(from: &str, to: &str) -> String {
    let expected = match to {
        "&str" | "String" | "string" if from == "string" => return "the string is not valid UTF-8".into(),
        "&str" | "String" | "string" | "BorrowedStr" | "PathBuf" => "a string",
        "f64" => "a number",
        "i64" => "a whole number",
        "usize" | "u64" => "a whole number of 0 or more",
        "function" => "a function",
        "table" => "a table",
        _ => "another kind of value",
    };
    format!("expected {expected}, got {}", if from == "lightuserdata" { "null" } else { from })
}

pub fn frames(traceback: &str) -> impl Iterator<Item = String> {
    let is_lua =
        |frame: &&str| POSITION.is_match(frame) && !frame.starts_with("__mlua") && !frame.starts_with(HOST_MARK);
    traceback.lines().map(str::trim).filter(is_lua).map(String::from)
}

/// The message, with its traceback unless it is about the command line, or shipped code raised it about the user's input.
pub fn describe(error: &Error) -> String {
    let is_from_users_code = error.traceback.iter().any(|frame| !frame.starts_with(SHIPPED_MARK));
    // Lua's own library raises "attempt to …" with no position.
    let is_bug = [SHIPPED_MARK, "attempt to "].iter().any(|start| error.message.starts_with(start));
    let is_about_input = error.kind == Kind::Usage || !(is_from_users_code || is_bug);
    if error.traceback.is_empty() || is_about_input {
        return error.message.clone();
    }
    format!("{}\nstack traceback:\n  {}", error.message, error.traceback.join("\n  "))
}

/// "nil", "string", "null", …, as messages name a value's type.
pub fn type_of(value: &mlua::Value) -> &'static str {
    match value {
        mlua::Value::Integer(_) => "number",
        _ if value.is_null() => "null",
        _ => value.type_name(),
    }
}

pub fn expected(what: &str, got: &mlua::Value) -> Error {
    Error::item(format!("expected {what}, got {}", type_of(got)))
}
