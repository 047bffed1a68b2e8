//! What the name of a field or column says.

/// As a name's last word. What they hold is looked up, not computed with.
const ID_WORDS: [&str; 19] = [
    "id", "ids", "key", "zip", "zipcode", "postcode", "phone", "isbn", "issn", "doi", "sku", "digest", "hash",
    "version", "uid", "uuid", "guid", "pmid", "pmcid",
];
/// Before "id" in one word, as in `docid`. Any word would let in `valid` and `paid`.
const ID_PREFIXES: [&str; 14] =
    ["q", "p", "doc", "user", "item", "pair", "prompt", "paper", "claim", "question", "query", "task", "row", "sample"];
/// As a name's first word, as in `num_ids`.
const COUNT_WORDS: [&str; 5] = ["n", "num", "count", "has", "is"];
/// As any word of a name. What they hold is compared with another answer.
const ANSWER_WORDS: &str = "actual annotator answer choice completion expected gold guess human judge label model \
    output pred predicted prediction rater reference response target truth verdict";
const PROSE: [&str; 13] = [
    "text",
    "claim",
    "statement",
    "sentence",
    "premise",
    "hypothesis",
    "question",
    "query",
    "prompt",
    "completion",
    "title",
    "abstract",
    "name",
];

/// " Doc ID" is `doc_id`.
pub fn field_name(written: &str) -> String {
    if is_normalised(written) {
        return written.into();
    }
    written.to_lowercase().replace('-', " ").split_whitespace().collect::<Vec<_>>().join("_")
}

/// A quick test, which most names pass.
pub fn is_normalised(name: &str) -> bool {
    name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

/// A second key that a name in camel case may mean.
pub fn other_key(written: &str) -> Option<String> {
    Some(snake_case(written)).filter(|key| *key != field_name(written))
}

/// `answerKey` is `answer_key`.
fn snake_case(written: &str) -> String {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in written.chars() {
        spaced.extend((last.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.push(c);
        last = c;
    }
    field_name(&spaced)
}

/// In lower case and without digits: `docID2` is "doc" and "id".
fn words(written: &str) -> Vec<String> {
    snake_case(written).split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

pub fn is_answer(written: &str) -> bool {
    words(written).iter().any(|word| ANSWER_WORDS.split(' ').any(|known| known == word))
}

/// Whether its cells are text, whatever they spell.
pub fn is_text(written: &str) -> bool {
    is_id(written) || is_prose(written)
}

pub fn is_id(written: &str) -> bool {
    let words = words(written);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    let is_code = last == "code" && words.iter().any(|word| ["zip", "postal", "post"].contains(&word.as_str()));
    let has_prefix = last.strip_suffix("id").is_some_and(|prefix| ID_PREFIXES.contains(&prefix));
    let is_count = words.len() > 1 && COUNT_WORDS.contains(&first.as_str());
    let is_answer_key = last == "key" && is_answer(written);
    !is_count
        && !is_answer_key
        && (ID_WORDS.contains(&last.as_str()) || is_code || has_prefix || first == "id" && last.len() == 1)
}

pub fn is_prose(written: &str) -> bool {
    PROSE.contains(&field_name(written).trim_end_matches(|c: char| c.is_ascii_digit()))
}
