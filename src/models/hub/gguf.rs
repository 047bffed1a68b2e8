//! Which GGUF files a model's name means: `FILE.gguf`, or `REPO:TAG` with a tag such as Q4_K_M.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::files::ModelFiles;
use crate::error::{Error, Result};
use crate::models::gguf::is_gguf;

/// The end of the name of a file that may be one of several.
static ENDING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(-([0-9]{5})-of-([0-9]{5}))?\.gguf$").expect("a valid pattern"));

/// `None` for a name of any other form. The files are in order.
pub async fn locate(name: &str) -> Result<Option<(ModelFiles, Vec<String>)>> {
    let path = Path::new(name);
    if path.is_dir() {
        return Ok(None);
    }
    if let Some((place, tag)) = name.rsplit_once(':').filter(|_| !path.exists()) {
        let mut files = ModelFiles::locate(place)?;
        let file = match choose(&files.stored(), tag) {
            Ok(file) => file,
            Err(_) => choose(&files.list().await?, tag)?,
        };
        return Ok(Some((files, parts(&file))));
    }
    if !is_gguf(path) {
        return Ok(None);
    }
    let file = path.file_name().filter(|_| path.exists());
    let file = file
        .ok_or_else(|| Error::item("there is no such file; for one on the hub, write REPO:Q4_K_M or REPO:FILE.gguf"))?;
    Ok(Some((ModelFiles::in_folder(path.with_file_name("")), parts(&file.to_string_lossy()))))
}

/// For a model with no `config.json`: how to name its GGUF files, if it has any.
pub async fn suggestion(files: &mut ModelFiles) -> Option<Error> {
    let all = files.list().await.unwrap_or_else(|_| files.stored());
    let names = Some(models(&all)).filter(|names| !names.is_empty())?.join(", ");
    Some(Error::item(format!(
        "it has GGUF files, so add a colon and the end of one's name, as in :Q4_K_M; it has {names}"
    )))
}

/// The first file of each model. An `mmproj` file holds the part of one that reads images.
pub fn models(files: &[String]) -> Vec<&str> {
    let is_first =
        |file: &&str| ENDING.captures(file).is_some_and(|end| end.get(2).is_none_or(|part| part.as_str() == "00001"));
    files.iter().map(String::as_str).filter(is_first).filter(|file| !file.contains("mmproj")).collect()
}

fn choose(files: &[String], tag: &str) -> Result<String> {
    let (all, wanted) = (models(files), tag.to_lowercase());
    let has_tag = |file: &&str| {
        let stem = ENDING.replace(file, "").to_lowercase();
        *file == tag
            || stem.strip_suffix(&wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with(['-', '.', '_', '/']))
    };
    match all.iter().copied().filter(has_tag).collect::<Vec<_>>()[..] {
        [one] => Ok(one.into()),
        [] if all.is_empty() => Err(Error::item(format!("it has no GGUF files, so it cannot have one in {tag}"))),
        [] => Err(Error::item(format!("it has no GGUF file in {tag}; it has {}", all.join(", ")))),
        ref several => {
            Err(Error::item(format!("{tag} fits several files; write one in its place: {}", several.join(", "))))
        }
    }
}

fn parts(file: &str) -> Vec<String> {
    let end = ENDING.captures(file);
    match end.as_ref().and_then(|end| Some((end.get(2)?.range(), end[3].parse::<u32>().ok()?))) {
        Some((place, count @ 1..)) => {
            (1..=count).map(|part| format!("{}{part:05}{}", &file[..place.start], &file[place.end..])).collect()
        }
        _ => vec![file.into()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_chooses_one_model() {
        let files = [
            "m.Q4_K_M.gguf",
            "m-bf16.gguf",
            "m-f16.gguf",
            "mmproj-f16.gguf",
            "a-Q5_0.gguf",
            "b-Q5_0.gguf",
            "README.md",
            "Q8_0/m-q8_0-00001-of-00002.gguf",
            "Q8_0/m-q8_0-00002-of-00002.gguf",
        ]
        .map(String::from);
        let chosen = |tag| choose(&files, tag).map(|file| parts(&file).join(" ")).unwrap_or_else(|error| error.message);
        assert_eq!(chosen("q4_k_m"), "m.Q4_K_M.gguf");
        assert_eq!(chosen("F16"), "m-f16.gguf");
        assert_eq!(chosen("b-Q5_0.gguf"), "b-Q5_0.gguf");
        assert_eq!(chosen("Q8_0"), files[7..].join(" "));
        assert_eq!(chosen("Q5_0"), "Q5_0 fits several files; write one in its place: a-Q5_0.gguf, b-Q5_0.gguf");
        assert!(chosen("Q4_K").starts_with("it has no GGUF file in Q4_K; it has m.Q4_K_M.gguf, "));
    }
}
