//! Where keys come from. They go into headers and nowhere else.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::endpoint::parse_base;
use super::profile::Profile;
use super::trusted_hosts::{TrustedHosts, host_variable, is_under};
use crate::error::{Error, Result};
use crate::net::RequestFailure;
use crate::providers::spec::{Spec, Vendor};
use crate::secrets;
use crate::system::environment::variable;

const ANTHROPIC_VERSION: &str = "2026-10-21";
const ANTHROPIC: TrustedHosts =
    TrustedHosts { official_base: "https://api.anthropic.com", base_variable: "ANTHROPIC_BASE_URL" };
const OPENAI: TrustedHosts =
    TrustedHosts { official_base: "https://api.openai.com/v1", base_variable: "OPENAI_BASE_URL" };

enum Source {
    Variable(String),
    Profile(Profile),
    /// The host may not have the vendor's key, and has none of its own. This says how to give it one.
    Withheld(String),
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
        let secret = self.secret.as_ref().filter(|secret| secret.len() >= 8);
        secret.map_or_else(|| text.into(), |secret| text.replace(secret, secrets::MARK))
    }
}

/// A user who gives the key itself by mistake must not see it in the error.
pub fn check_key_variable(name: &str) -> Result<()> {
    if name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
        return Ok(());
    }
    secrets::learn_credential(name);
    Err(Error::setup("key_variable is the name of an environment variable, in capitals, and not the key"))
}

impl Credentials {
    /// Also returns the base URL in force. A missing key is not an error until a request needs it.
    pub fn find(spec: &Spec, key_variable: Option<&str>) -> Result<(Self, Url)> {
        let (vendor, is_anthropic) = (spec.vendor, spec.vendor == Vendor::Anthropic);
        let (usual, trusted_hosts) = match is_anthropic {
            true => (&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"][..], ANTHROPIC),
            false => (&["OPENAI_API_KEY"][..], OPENAI),
        };
        key_variable.map(check_key_variable).transpose()?;
        let name = key_variable.or(usual.iter().copied().find(|name| variable(name).is_some()));
        let profile = if name.is_none() && is_anthropic { Profile::find()? } else { None };
        let profile_base = profile.as_ref().and_then(Profile::base_url);
        let base = (spec.base_url.clone().or(variable(trusted_hosts.base_variable)).or(profile_base.clone()))
            .unwrap_or(trusted_hosts.official_base.into());
        let base = base.trim_end_matches('/');
        // Anthropic's routes hold the version, which people add to the base as they do for OpenAI.
        let base = parse_base(base.strip_suffix("/v1").filter(|_| is_anthropic).unwrap_or(base))?;

        let host_key = Some(host_variable(&base)).filter(|name| variable(name).is_some());
        let source = match key_variable.map(String::from).or(host_key) {
            Some(name) => Source::Variable(name),
            None if trusted_hosts.include(&base) || profile_base.is_some_and(|named| is_under(&base, &named)) => {
                profile.map_or_else(|| Source::Variable(name.unwrap_or(usual[0]).into()), Source::Profile)
            }
            None => Source::Withheld(trusted_hosts.advice(&base)),
        };
        Ok((Self { vendor, source, was_named: key_variable.is_some() }, base))
    }

    pub fn is_withheld(&self) -> bool {
        matches!(self.source, Source::Withheld(_))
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
            Source::Withheld(advice) => advice.clone(),
            Source::Profile(profile) => {
                format!("it came from the profile '{}'; run `ant auth login` again", profile.name)
            }
        }
    }

    /// A profile renews a `refused` key. Self-hosted servers often need no key.
    pub async fn key(&self, base: &Url, is_needed: bool, refused: Option<&Key>) -> Result<Key, RequestFailure> {
        let (secret, mut fields) = match &self.source {
            Source::Variable(name) => (variable(name), Vec::new()),
            Source::Withheld(_) => (None, Vec::new()),
            Source::Profile(profile) => {
                (Some(profile.token(base, refused.and_then(|key| key.secret.as_deref())).await?), profile.headers())
            }
        };
        let unusable = |why: &str| RequestFailure::permanent(Error::fatal(format!("{why}; {}", self.origin())));
        if secret.is_none() && (is_needed || self.was_named) {
            return Err(unusable("there is no key"));
        }
        secret.iter().for_each(|secret| secrets::learn_credential(secret));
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
