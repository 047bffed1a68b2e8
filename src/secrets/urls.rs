//! Keys in a URL's password and query. Their place gives them away, however plain they are.

use std::sync::LazyLock;

use regex::Regex;

use super::randomness::looks_random;
use super::recognize::{
    KeyName, is_placeholder, is_searchable, is_unmistakable, is_unusual, pattern, seems_to_hold_key,
};
use crate::digest;

pub struct Found<'a> {
    /// The part of the URL that holds the keys, and the same without them.
    pub part: &'a str,
    pub hidden: String,
    /// Those whose name or place says that they are keys.
    pub keys: Vec<&'a str>,
    /// It is a model's address, and so no data.
    pub is_model_url: bool,
    /// It has a password, or a value under a name such as `api_key`, that is no everyday word.
    pub is_sure: bool,
}

/// It is part of a hosted model's identity. A query whose key was hidden carries that of the real one, so that a
/// replay finds the same cached replies.
pub fn query_digest(query: &str) -> String {
    static CARRIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[key(?::[A-Za-z0-9_]+)?:([0-9a-f]{8})\]"));
    CARRIED.captures(query).map_or_else(|| digest::of_bytes(query.as_bytes())[..8].into(), |found| found[1].into())
}

/// `label` gives what stands for a key between the brackets.
pub fn find<'a>(text: &'a str, label: impl Fn(&str) -> String) -> Vec<Found<'a>> {
    static USER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"://([^[:space:]"'\\/:@,?\[]*)(?::([^[:space:]"'\\@]+(?:@[^[:space:]"'\\@/,]+)*))?@"#)
    });
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(@https?://[^[:space:]"'?,]*)?(\?[A-Za-z0-9_.%-]+=[^[:space:]"'`<>\\#,\])]*)"#));
    let mut all = Vec::new();
    if text.contains("://") && text.contains('@') {
        all.extend(USER.captures_iter(text).filter_map(|found| {
            let is_model_url =
                ["@http", "@https"].iter().any(|start| text[..found.get_match().start()].ends_with(start));
            let (user, password) = (found.get(1)?.as_str(), found.get(2).map(|part| part.as_str()));
            Some(Found { is_model_url, ..in_user(found.get_match().as_str(), user, password, &label)? })
        }));
    }
    if text.contains('?') && text.contains('=') {
        let in_match = |found: regex::Captures<'a>| in_query(found.get(2)?.as_str(), found.get(1).is_some(), &label);
        all.extend(QUERY.captures_iter(text).filter_map(in_match));
    }
    all
}

fn in_user<'a>(
    part: &'a str,
    user: &'a str,
    password: Option<&'a str>,
    label: impl Fn(&str) -> String,
) -> Option<Found<'a>> {
    // As in http://host:80/a@b.
    let is_port = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['/', ',', '?'])
    };
    let (key, hidden) = match password {
        Some(password) if is_port(password) || is_placeholder(password) => return None,
        Some(password) => (password, format!("://{user}:[{}]@", label(password))),
        None if is_unmistakable(user) => (user, format!("://[{}]@", label(user))),
        None => return None,
    };
    Some(Found { part, hidden, keys: vec![key], is_model_url: false, is_sure: is_unusual(key) })
}

/// A model's server may call its key anything.
fn in_query<'a>(part: &'a str, is_model_url: bool, label: impl Fn(&str) -> String) -> Option<Found<'a>> {
    let is_named = |name: &str, value: &str| match KeyName::of(name) {
        KeyName::Likely => is_model_url || is_searchable(value) || seems_to_hold_key(name, value),
        KeyName::Sure => true,
        _ => (is_model_url || ["appid", "code"].contains(&&*name.to_lowercase())) && looks_random(value),
    };
    let is_key = |(name, value): &(&str, &str)| {
        !value.is_empty()
            && !is_placeholder(value)
            && (is_named(name, value) || looks_random(value) || is_model_url && *name != "api-version")
    };
    let (query, mut keys) = (part[1..].trim_end_matches('/'), Vec::new());
    let hide = |pair: &'a str| match pair.split_once('=').filter(is_key) {
        Some((name, key)) => {
            keys.extend(is_named(name, key).then_some(key));
            // The digest would give a plain key away, but a model's identity holds it anyway.
            let has_digest = is_model_url || is_unusual(key);
            let digest = if has_digest { format!(":{}", query_digest(query)) } else { String::new() };
            format!("{name}=[{}{digest}]", label(key))
        }
        None => pair.into(),
    };
    let hidden = query.split('&').map(hide).collect::<Vec<_>>().join("&");
    let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let is_sure = pairs.any(|(name, value)| KeyName::of(name) == KeyName::Sure && is_unusual(value));
    let part = &part[..=query.len()];
    (hidden != query).then(|| Found { part, hidden: format!("?{hidden}"), keys, is_model_url, is_sure })
}

/// Hides the keys in those results of `find` that are chosen.
pub fn hidden(text: &str, is_chosen: impl Fn(&Found) -> bool) -> String {
    let (mut shown, mut rest) = (String::new(), 0);
    let mut found = find(text, super::known::label);
    let start = |found: &Found| found.part.as_ptr().addr() - text.as_ptr().addr();
    found.sort_by_key(start);
    for found in found.iter().filter(|found| is_chosen(found)) {
        if start(found) >= rest {
            shown.extend([&text[rest..start(found)], &found.hidden]);
            rest = start(found) + found.part.len();
        }
    }
    shown + &text[rest..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn hidden(text: &str) -> String {
        super::hidden(text, |_| true)
    }

    #[test]
    fn a_url_without_a_key_stays_as_it_is() {
        for text in [
            "openai:a@http://host:80/v1,openai:b@http://host:81,openai:c@http://other",
            "openai:m@https://host/v1?api-version=2024-10-21-preview",
            "https://host/a?key=name&id=17&code=US&since=1700000000000",
            "('https://%s:%s@host/?api_key=%s'):format(a, b, c) .. '?api_key=' .. key",
            "ssh://git@host/a",
        ] {
            assert_eq!(hidden(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_key_goes_and_the_digest_of_its_query_stays(key in "Z[A-Za-z0-9+/=_-]{0,30}Z", rest in "(&api-version=[0-9]{1,3})?") {
            let query = format!("api-key={key}{rest}");
            let once = hidden(&format!("openai:m@https://me:{key}@host/v1?{query}"));
            prop_assert!(!once.contains(&key) && once.ends_with(&rest));
            prop_assert_eq!(query_digest(once.split_once('?').unwrap().1), query_digest(&query));
            prop_assert_eq!(hidden(&once), once);
        }

        #[test]
        fn any_text_can_be_searched(text in "(://|[@:?=&/é\\[\\]]|api_key|a|1){0,20}") {
            hidden(&text);
        }
    }
}
