//! The environment variables and the token file of the hub's Python client.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use reqwest::header::{AUTHORIZATION, HeaderMap};

use crate::error::{Error, Result};
use crate::net::download::DEFAULT_IDLE_TIMEOUT;
use crate::secrets;
use crate::system::environment::variable;

pub fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// A leading `~` is the home folder, as it is for Python's client.
fn path_setting(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
    Some(in_home.unwrap_or(path))
}

pub fn idle_timeout(name: &str) -> Duration {
    let seconds = variable(name).and_then(|seconds| seconds.parse::<u32>().ok()).filter(|seconds| *seconds > 0);
    seconds.map_or(DEFAULT_IDLE_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
}

fn home() -> PathBuf {
    path_setting("HF_HOME").unwrap_or_else(|| {
        let caches = path_setting("XDG_CACHE_HOME");
        caches.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("huggingface")
    })
}

pub fn cache_dir() -> PathBuf {
    path_setting("HF_HUB_CACHE").or_else(|| path_setting("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home().join("hub"))
}

/// `None` for a file that is missing or empty.
pub fn trimmed(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn credentials() -> Result<HeaderMap> {
    let saved = || trimmed(&path_setting("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token")));
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved);
    let Some(token) = token.filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) else { return Ok(HeaderMap::new()) };
    secrets::learn_credential(&token);
    let value =
        format!("Bearer {}", token.trim()).parse().map_err(|_| Error::item("the hub token is not plain text"))?;
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
