//! Which hosts may have a vendor's key, and where any other host's key comes from.

use reqwest::Url;

use crate::system::environment::variable;
use crate::{net, secrets};

/// The variable that holds the key for the host of `base`. A dot and a hyphen are spelt differently, or a host that only
/// looks like another would get its key.
pub fn host_variable(base: &Url) -> String {
    let host = base.host_str().unwrap_or_default().trim_matches(['[', ']']).to_uppercase();
    let name = host.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "__").replace('.', "_");
    format!("{}{name}", secrets::HOST_VARIABLE_START)
}

/// Where a vendor's key may go, besides loopback.
pub struct TrustedHosts {
    pub official_base: &'static str,
    /// It names a base URL that may have the key too.
    pub base_variable: &'static str,
}

impl TrustedHosts {
    pub fn default_base(&self) -> String {
        variable(self.base_variable).unwrap_or(self.official_base.into())
    }

    pub fn include(&self, base: &Url) -> bool {
        let usual = Url::parse(self.official_base).expect("a valid URL");
        // Such as eu.api.openai.com.
        let is_vendors =
            |own: &str| base.host_str().is_some_and(|host| format!(".{host}").ends_with(&format!(".{own}")));
        net::is_loopback(base)
            || base.scheme() == "https" && base.port().is_none() && usual.host_str().is_some_and(is_vendors)
            || variable(self.base_variable).is_some_and(|named| is_under(base, &named))
    }

    /// What to tell the user when an untrusted host asks for a key.
    pub fn advice(&self, base: &Url) -> String {
        format!(
            "no key was sent, since a vendor's own goes only to that vendor over https, to {} and to loopback; \
             set {} to this host's key",
            self.base_variable,
            host_variable(base)
        )
    }
}

/// A gateway may serve several accounts under one host, so the path counts too.
pub fn is_under(base: &Url, named: &str) -> bool {
    super::endpoint::parse_base(named).is_ok_and(|named| {
        let path = named.path().strip_suffix("v1/").filter(|path| path.ends_with('/')).unwrap_or(named.path());
        base.origin() == named.origin() && base.path().starts_with(path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_vendors_own_host_over_https_and_loopback_are_included() {
        let trusted_hosts =
            TrustedHosts { official_base: "https://api.vendor.invalid/v1", base_variable: "NO_SUCH_VARIABLE" };
        let includes = |base: &str| trusted_hosts.include(&base.parse().unwrap());
        for base in
            ["https://API.vendor.invalid:443/", "https://eu.api.vendor.invalid/", "http://[::1]:8", "http://127.1"]
        {
            assert!(includes(base), "{base}");
        }
        for base in [
            "http://api.vendor.invalid/",
            "https://api.vendor.invalid:8443/",
            "https://api.vendor.invalid.other.invalid/",
            "https://myapi.vendor.invalid/",
            "https://other.invalid/api.vendor.invalid",
            "http://localhost.other.invalid/",
            "http://127.0.0.1.other.invalid/",
        ] {
            assert!(!includes(base), "{base}");
        }
    }
}
