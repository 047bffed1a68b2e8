//! Where keys come from. They go into headers and nowhere else.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::profile::Profile;
use super::setback::Setback;
use crate::environment::variable;
use crate::error::{Error, Result};
use crate::providers::Vendor;

const ANTHROPIC_VERSION: &str = "2026-10-21";

enum Source {
    Variable(String),
    Profile(Profile),
}

pub struct Credentials {
    vendor: Vendor,
    source: Source,
    was_named: bool,
}

pub struct Key {
    pub secret: Option<String>,
    pub headers: HeaderMap,
}

impl Key {
    /// Servers quote a key that they refuse, and errors are stored. Local servers' dummy keys are everyday words.
    pub fn hidden(&self, text: &str) -> String {
        self.secret
            .iter()
            .filter(|secret| secret.len() >= 8)
            .fold(text.into(), |text, secret| text.replace(secret, "[key]"))
    }

    pub fn hide_in(&self, mut setback: Setback) -> Setback {
        setback.error.message = self.hidden(&setback.error.message);
        setback
    }
}

impl Credentials {
    /// With the base URL to use if the spec names none. A missing key is no fault until a request needs it.
    pub fn find(vendor: Vendor, key_variable: Option<&str>) -> Result<(Self, String)> {
        let (usual, base_variable, base) = match vendor {
            Vendor::Anthropic => {
                (&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"][..], "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
            }
            _ => (&["OPENAI_API_KEY"][..], "OPENAI_BASE_URL", "https://api.openai.com/v1"),
        };
        // The slip of giving the key itself must not put it into a message.
        if key_variable.is_some_and(|name| !name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))) {
            return Err(Error::setup(
                "key_variable is the name of an environment variable, in capitals, and not the key",
            ));
        }
        let name = key_variable.or(usual.iter().copied().find(|name| variable(name).is_some()));
        let profile = if name.is_none() && vendor == Vendor::Anthropic { Profile::find()? } else { None };
        let base = variable(base_variable).or(profile.as_ref().and_then(Profile::base_url)).unwrap_or(base.into());
        let source = profile.map_or_else(|| Source::Variable(name.unwrap_or(usual[0]).into()), Source::Profile);
        Ok((Self { vendor, source, was_named: key_variable.is_some() }, base))
    }

    pub fn can_renew(&self) -> bool {
        matches!(self.source, Source::Profile(_))
    }

    pub fn origin(&self) -> String {
        match &self.source {
            Source::Variable(name) if variable(name).is_some() => format!("it came from {name}"),
            Source::Variable(name) if self.vendor == Vendor::Anthropic => {
                format!("set {name}, or run `ant auth login`")
            }
            Source::Variable(name) => format!("set {name}"),
            Source::Profile(profile) => {
                format!("it came from the profile '{}'; run `ant auth login` again", profile.name)
            }
        }
    }

    /// A profile gives another than the `refused` one. Servers of one's own often need none.
    pub async fn key(&self, base: &Url, is_needed: bool, refused: Option<&Key>) -> Result<Key, Setback> {
        let (secret, mut fields) = match &self.source {
            Source::Variable(name) => (variable(name), Vec::new()),
            Source::Profile(profile) => {
                (Some(profile.token(base, refused.and_then(|key| key.secret.as_deref())).await?), profile.headers())
            }
        };
        let unusable = |why: &str| Setback::lasting(Error::fatal(format!("{why}; {}", self.origin())));
        if secret.is_none() && (is_needed || self.was_named) {
            return Err(unusable("there is no key"));
        }
        fields.extend(secret.as_ref().map(|secret| ("authorization", format!("Bearer {secret}"))));
        fields.extend((self.vendor == Vendor::Anthropic).then(|| ("anthropic-version", ANTHROPIC_VERSION.into())));
        let mut headers = HeaderMap::new();
        for (name, value) in fields {
            let mut value = HeaderValue::try_from(value).map_err(|_| unusable("the key holds a control character"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Key { secret, headers })
    }
}
