//! The key under which a row holds each field.

use std::collections::{BTreeSet, HashMap};

use super::names::field_name;

/// A field's key is its normalised name. Fields that would share one, such as `X` and `x`, keep their own spellings.
#[derive(Default)]
pub struct Keys {
    /// The spellings that have met in a row, by their normalised name.
    spellings_by_key: HashMap<String, BTreeSet<String>>,
}

impl Keys {
    /// Takes the names of one row's fields. The error is one of `wanted` that several of them could be.
    pub fn note<'a>(&mut self, names: impl Iterator<Item = &'a str>, wanted: &[String]) -> Result<(), String> {
        let mut seen = HashMap::new();
        for name in names {
            let plain = field_name(name);
            if let Some(spellings) = self.spellings_by_key.get_mut(&plain) {
                spellings.insert(name.into());
            } else if let Some(other) = seen.insert(plain.clone(), name) {
                if wanted.contains(&plain) {
                    return Err(plain);
                }
                self.spellings_by_key.insert(plain, [other.into(), name.into()].into());
            }
        }
        Ok(())
    }

    pub fn of(&self, name: &str) -> String {
        let plain = field_name(name);
        if self.spellings_by_key.contains_key(&plain) { name.into() } else { plain }
    }

    /// Why a script cannot ask for this name, if it could mean several fields and spells none of them.
    pub fn ambiguity(&self, name: &str) -> Option<String> {
        let spellings = self.spellings_by_key.get(&field_name(name)).filter(|spellings| !spellings.contains(name))?;
        let spellings = spellings.iter().map(String::as_str).collect::<Vec<_>>().join("' or '");
        Some(format!("the field '{name}' could be '{spellings}'; ask for it in one of those spellings"))
    }
}
