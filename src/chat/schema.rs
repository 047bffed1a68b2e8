//! JSON Schemas on their way from a script to a model.

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::validate;

const NAMED_SCHEMAS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const LISTED_SCHEMAS: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SINGLE_SCHEMAS: [&str; 8] =
    ["items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"];

/// Calls `change` on a schema and on each inside it, the outer first.
pub fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else { return };
    change(schema);
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if NAMED_SCHEMAS.contains(&keyword) => {
                named.values_mut().for_each(|one| visit(one, change))
            }
            Value::Array(listed) if LISTED_SCHEMAS.contains(&keyword) => {
                listed.iter_mut().for_each(|one| visit(one, change))
            }
            single if SINGLE_SCHEMAS.contains(&keyword) => visit(single, change),
            _ => {}
        }
    }
}

/// Restores what Lua's tables lose, and checks the result. An empty table is an object where no list can stand.
/// Properties take the order of `required`, so that a model can give its reason before its label.
pub fn normalize(schema: &mut Value) -> Result<()> {
    let repair = |value: &mut Value| {
        if *value == json!([]) {
            *value = json!({});
        }
    };
    repair(schema);
    if !schema.is_object() {
        return Err(Error::setup("a schema must be a table with named keys"));
    }
    visit(schema, &mut |schema| {
        for (keyword, value) in schema.iter_mut() {
            if NAMED_SCHEMAS.contains(&keyword.as_str()) {
                repair(value);
                value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(repair);
            } else if SINGLE_SCHEMAS.contains(&keyword.as_str()) {
                repair(value);
            }
        }
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            let first: Vec<_> =
                required.iter().filter_map(|name| properties.shift_remove_entry(name.as_str()?)).collect();
            *properties = first.into_iter().chain(std::mem::take(properties)).collect();
        }
    });
    violation(schema, &Value::Null).map(drop)
}

/// The same, with no room for properties that it does not name. What fits this fits the original.
pub fn closed(schema: &Value) -> Value {
    let (mut closed, mut has_parts) = (schema.clone(), false);
    visit(&mut closed, &mut |schema| {
        // Parts that must all hold would shut each other out.
        has_parts |= schema.contains_key("allOf");
        let named = schema.get("properties").and_then(Value::as_object);
        let mut required =
            schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        if !has_parts && named.is_some_and(|named| required.all(|name| named.contains_key(name))) {
            schema.entry("additionalProperties").or_insert(false.into());
        }
    });
    closed
}

/// The first few ways in which a value breaks a schema, in one line.
pub fn violation(schema: &Value, value: &Value) -> Result<Option<String>> {
    Ok(validate::schema::check(schema, value)?.messages().take(5).reduce(|all, next| all + "; " + &next))
}
