//! Near misses for mistyped names.

/// `; did you mean 'x'?` when a known name is close to `typed`.
pub fn near_miss<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    nearest(typed, known).map(|name| format!("; did you mean '{}'?", name.as_ref()))
}

/// The known name that is closest to `typed`, if one is close.
pub fn nearest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&typed, &name.as_ref().to_lowercase()), name))
        .filter(|(similarity, _)| *similarity >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Says that `typed` is no known `what`, with the near miss or else the choices.
pub fn unknown<S: AsRef<str>>(what: &str, typed: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let hint = near_miss(typed, &known).unwrap_or_else(|| match known.len() {
        1..=24 => format!("; expected one of: {}", known.join(", ")),
        _ => String::new(),
    });
    format!("unknown {what} '{typed}'{hint}")
}
