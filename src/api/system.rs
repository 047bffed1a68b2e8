//! `warrant.system`

use std::io::{self, IsTerminal};

use jiff::Timestamp;
use mlua::Lua;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use tokio::sync::oneshot;

use super::Module;
use crate::bridge::from_json::returned;
use crate::error::{Error, OnFile, Result};
use crate::system::load;

pub fn install(module: &Module) -> Result<()> {
    module.function("now", |_, ()| Ok(Timestamp::now().as_microsecond() as f64 / 1e6))?;
    module.function("uuid", |_, ()| Ok(uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()))?;
    module.async_function("load", |lua, ()| async move { returned(&lua, &on_thread(load::measure).await?) })?;
    module.async_function("read_line", read_line)
}

/// On a thread of its own, for which the process need not wait when it ends.
async fn on_thread<T: Send + 'static>(work: fn() -> Result<T>) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    receiver.await.map_err(Error::fatal)?
}

async fn read_line(_: Lua, prompt: Option<String>) -> Result<Option<String>> {
    if !io::stdin().is_terminal() {
        return on_thread(|| io::stdin().lines().next().transpose().cannot("read", "standard input")).await;
    }
    // Standard output may be kept for the results.
    let editor = DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).build());
    match editor.and_then(|mut editor| editor.readline(&prompt.unwrap_or_default())) {
        Ok(line) => Ok(Some(line)),
        Err(ReadlineError::Eof) => Ok(None),
        Err(ReadlineError::Interrupted) => Err(Error::interrupted()),
        Err(error) => Err(Error::item(format!("cannot read from the terminal: {error}"))),
    }
}
