//! The one error type. Its kind says how much of a run it ends.

use std::fmt::{self, Display};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Kind {
    /// Fails the item at hand; the others go on.
    Item,
    /// Would fail every item alike, so it ends an experiment. `pcall` can still catch it.
    Setup,
    /// The command line or the config is wrong.
    Usage,
    /// Ends the run, whatever the script does.
    Fatal,
    Interrupted,
    /// The script asked to exit with this code.
    Exit(u8),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    /// Lua frames, innermost first.
    pub traceback: Vec<String>,
    /// Advice that is printed after the message, and never stored with it.
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), traceback: Vec::new(), hint: None }
    }

    pub fn item(message: impl Display) -> Self {
        Self::new(Kind::Item, message)
    }

    pub fn setup(message: impl Display) -> Self {
        Self::new(Kind::Setup, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn fatal(message: impl Display) -> Self {
        Self::new(Kind::Fatal, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// For a failure that every other item would meet too.
    pub fn for_all_items(self) -> Self {
        if self.kind == Kind::Item { self.with_kind(Kind::Setup) } else { self }
    }

    /// Puts `place: ` before the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn is_fatal(&self) -> bool {
        matches!(self.kind, Kind::Fatal | Kind::Interrupted | Kind::Exit(_))
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::Item | Kind::Setup | Kind::Fatal => 1,
            Kind::Usage => 2,
            Kind::Interrupted => 130,
            Kind::Exit(code) => code,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Fails with the message of the first fault that holds.
pub fn first_fault<const N: usize>(faults: [(bool, impl Display); N]) -> Result<()> {
    faults.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, fault)| Err(Error::setup(fault)))
}

pub trait OnFile<T> {
    /// Words an I/O error as "cannot VERB PATH: cause".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> OnFile<T> for std::io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" (os error").next().unwrap_or_default();
            Error::item(format!("cannot {verb} {}: {cause}", path.as_ref().display()))
        })
    }
}
