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

/// The same for the dotted name of a module, which may have moved. A module that has moved keeps its last part, and
/// stays in its pipeline or goes under `warrant`.
pub fn module_near_miss(typed: &str, known: &[String]) -> Option<String> {
    let has_moved_to = |other: &&String| {
        **other == format!("warrant.{typed}")
            || other.split('.').next() == typed.split('.').next()
                && other.rsplit('.').next() == typed.rsplit('.').next()
    };
    let moved: Vec<String> = known.iter().filter(has_moved_to).map(|other| format!("'{other}'")).collect();
    // Within a folder only the last parts are compared, since the rest would make any two names look alike.
    let (folder, last) = typed.split_at(typed.rfind('.').map_or(0, |dot| dot + 1));
    let siblings: Vec<&str> = known.iter().filter_map(|other| other.strip_prefix(folder)).collect();
    match (moved.is_empty(), siblings.is_empty()) {
        (false, _) => Some(format!("; did you mean {}?", moved.join(" or "))),
        (true, false) => nearest(last, siblings).map(|sibling| format!("; did you mean '{folder}{sibling}'?")),
        (true, true) => near_miss(typed, known),
    }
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
