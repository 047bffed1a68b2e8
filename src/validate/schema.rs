//! JSON Schema. References to files and URLs are never fetched.

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};

#[derive(Serialize)]
pub struct Report {
    valid: bool,
    errors: Vec<Violation>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Violation {
    /// A JSON pointer into the value.
    path: String,
    keyword: String,
    message: String,
}

impl Report {
    pub fn messages(&self) -> impl Iterator<Item = String> {
        self.errors.iter().map(|Violation { path, message, .. }| match path.as_str() {
            "" => message.clone(),
            _ => format!("at {path}, {message}"),
        })
    }
}

pub fn check(schema: &Value, value: &Value) -> Result<Report> {
    let validator = jsonschema::options().should_validate_formats(true).build(schema).map_err(|error| {
        let is_empty_list = error.instance().as_array().is_some_and(Vec::is_empty);
        let hint = if is_empty_list { "; an empty object is written json.object()" } else { "" };
        Error::setup(format!("the schema is not valid at '{}': {error}{hint}", error.instance_path()))
    })?;
    let violation = |error: jsonschema::ValidationError| Violation {
        path: error.instance_path().to_string(),
        keyword: error.kind().keyword().to_owned(),
        message: error.to_string(),
    };
    let mut errors: Vec<Violation> = validator.iter_errors(value).map(violation).collect();
    errors.sort();
    Ok(Report { valid: errors.is_empty(), errors })
}
