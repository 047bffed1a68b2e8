//! The name of a language model, and how it is to be used.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::models::{Device, Precision};
use crate::text::suggest;

pub const TINKER_PATH_PREFIX: &str = "tinker://";
const DEFAULT_ANTHROPIC_MODEL: &str = "claude-opus-4-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    Local,
    Tinker,
}

impl Vendor {
    const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::Local, Self::Tinker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Local => "local",
            Self::Tinker => "tinker",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub vendor: Vendor,
    pub model: String,
    pub base_url: Option<String>,
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, rest) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        let rest = if text.trim().starts_with(TINKER_PATH_PREFIX) { text.trim() } else { rest };
        let Some(vendor) = Vendor::ALL.into_iter().find(|vendor| vendor.name().eq_ignore_ascii_case(name)) else {
            let hint = suggest::near_miss(name, Vendor::ALL.map(Vendor::name)).unwrap_or_else(|| {
                "; a model is named anthropic[:MODEL], openai:MODEL[@BASE_URL], local:HUB_NAME_OR_FOLDER or tinker:MODEL".into()
            });
            return Err(Error::setup(format!("unknown provider '{name}'{hint}")));
        };
        // Names may hold an @ too, but no colon after it.
        let url_start = rest.match_indices('@').map(|(at, _)| at).find(|at| *at > 0 && rest[*at..].contains(':'));
        let (model, base_url) = match url_start.filter(|_| vendor != Vendor::Local) {
            Some(at) => (&rest[..at], Some(rest[at + 1..].to_owned())),
            None => (rest, None),
        };
        let model = match (model, vendor) {
            ("", Vendor::Anthropic) => DEFAULT_ANTHROPIC_MODEL,
            (_, Vendor::Tinker) if model.starts_with(TINKER_PATH_PREFIX) => model,
            _ if model.is_empty() || vendor != Vendor::Local && model.contains("://") => {
                return Err(Error::setup(format!("{0} needs the name of a model, as in {0}:MODEL", vendor.name())));
            }
            _ => model,
        };
        Ok(Self { vendor, model: model.into(), base_url })
    }
}

/// Without the base URL.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.vendor.name(), self.model)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub concurrency: Option<NonZeroUsize>,
    pub timeout: Option<f64>,
    pub retries: Option<usize>,
    pub key_variable: Option<String>,
    pub precision: Option<Precision>,
    pub device: Option<Device>,
    pub template: Option<String>,
    pub adapter: Option<String>,
    pub quantize: bool,
}

/// The options that a workspace can set for all hosted models.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    concurrency: Option<NonZeroUsize>,
    timeout: Option<f64>,
    retries: Option<usize>,
}

impl Options {
    pub fn or(self, defaults: Defaults) -> Self {
        Self {
            concurrency: self.concurrency.or(defaults.concurrency),
            timeout: self.timeout.or(defaults.timeout),
            retries: self.retries.or(defaults.retries),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_model_and_its_url_come_apart_whatever_the_name_holds(
            model in "[a-z]{1,5}([:/.-][a-z0-9]{1,4}){0,3}",
            url in prop::option::of("https?://[a-z]{1,6}(:[0-9]{2,4})?(/v1)?"),
        ) {
            let text = format!("openai:{model}{}", url.as_ref().map(|url| format!("@{url}")).unwrap_or_default());
            prop_assert_eq!(text.parse::<Spec>().unwrap(), Spec { vendor: Vendor::OpenAi, model, base_url: url });
        }
    }
}
