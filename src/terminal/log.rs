//! The trace that `WARRANT_LOG` turns on.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use crate::error::{Error, Result};
use crate::system::environment::variable;

const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

/// With the variable unset nothing is installed, and an event costs one comparison.
pub fn start() -> Result<()> {
    let Some(setting) = variable("WARRANT_LOG") else { return Ok(()) };
    let directives = setting.split(',').map(str::trim).filter(|directive| !directive.is_empty());
    let targets = Targets::new().with_targets(directives.map(parse).collect::<Result<Vec<_>>>()?);
    let lines = fmt::layer().with_timer(fmt::time::uptime()).with_writer(|| Stderr);
    tracing_subscriber::registry().with(targets).with(lines).try_init().map_err(Error::fatal)
}

/// Only warrant's own modules can be turned on, because other crates' events may show headers and whole URLs.
fn parse(directive: &str) -> Result<(&str, LevelFilter)> {
    let (module, level) = directive.split_once('=').unwrap_or(("warrant", directive));
    let is_valid = module.split("::").next() == Some("warrant") && LEVELS.contains(&&*level.to_lowercase());
    level.parse().ok().filter(|_| is_valid).map(|level| (module, level)).ok_or_else(|| {
        Error::usage(format!(
            "WARRANT_LOG cannot be '{directive}'; give a level ({}), or a module of warrant with a level, as in \
             warrant::net=debug",
            LEVELS.join(", ")
        ))
    })
}

/// Hides keys as any message does. Each event arrives in one write, so a key cannot be split between two.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        super::write_message("", String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
