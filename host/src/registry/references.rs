//! Inlines the `$ref`s that generators such as pydantic and zod emit. The result has no cycle and
//! no external reference, is bounded in size, and is readable by every client.
//!
//! `jsonschema::dereference` is unsuitable for untrusted schemas: it retains cyclic references,
//! and its fixed output limit of five million values allows over a gigabyte of memory.

use serde_json::{Map, Value};

const MAX_VALUE_COUNT: usize = 10_000;
const MAX_DEPTH: usize = 64;
const REFERENCE_KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// These identify a single location, so they are omitted from copies.
const IDENTIFIER_KEYWORDS: [&str; 2] = ["$anchor", "$id"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReferenceError {
    #[error("it expands to more than {MAX_VALUE_COUNT} values")]
    TooLarge,
    #[error("it is nested more than {MAX_DEPTH} levels deep, or a $ref in it loops")]
    TooDeep,
    #[error("the $ref {reference:?} does not resolve; expected a local one such as #/$defs/name")]
    Unresolved { reference: String },
}

pub(super) fn inline_references(schema: &Value) -> Result<Value, ReferenceError> {
    let mut inlined = schema.clone();
    Inliner { root: schema, visited_count: 0 }.visit(&mut inlined, 0)?;
    Ok(inlined)
}

struct Inliner<'a> {
    root: &'a Value,
    visited_count: usize,
}

impl Inliner<'_> {
    fn visit(&mut self, value: &mut Value, depth: usize) -> Result<(), ReferenceError> {
        if depth >= MAX_DEPTH {
            return Err(ReferenceError::TooDeep);
        }
        self.visited_count += 1;
        if self.visited_count > MAX_VALUE_COUNT {
            return Err(ReferenceError::TooLarge);
        }
        match value {
            Value::Array(items) => {
                items.iter_mut().try_for_each(|item| self.visit(item, depth + 1))
            }
            Value::Object(members) => {
                if self.merge_target(members)? {
                    // The target may itself be a reference.
                    return self.visit(value, depth + 1);
                }
                members.values_mut().try_for_each(|member| self.visit(member, depth + 1))
            }
            _ => Ok(()),
        }
    }

    /// Replaces one reference in `members` with the keywords of its target, and returns whether
    /// there was one. Keywords beside the reference take precedence.
    fn merge_target(&self, members: &mut Map<String, Value>) -> Result<bool, ReferenceError> {
        for keyword in REFERENCE_KEYWORDS {
            let Some(Value::String(reference)) = members.get(keyword) else { continue };
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let Some(Value::Object(target)) = target else {
                return Err(ReferenceError::Unresolved { reference: reference.clone() });
            };
            members.shift_remove(keyword);
            for (key, value) in target {
                if !IDENTIFIER_KEYWORDS.contains(&key.as_str()) {
                    members.entry(key).or_insert_with(|| value.clone());
                }
            }
            return Ok(true);
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reference_is_replaced_by_its_target() {
        let definitions = json!({ "a": { "$ref": "#/$defs/b" }, "b": { "type": "string" } });
        let schema =
            json!({ "$defs": definitions, "items": { "$ref": "#/$defs/a", "title": "t" } });
        let expected = json!({ "title": "t", "type": "string" });
        assert_eq!(inline_references(&schema).unwrap()["items"], expected);
    }

    #[test]
    fn cyclic_reference_is_rejected() {
        for schema in [json!({ "$ref": "#" }), json!({ "items": { "$ref": "#" } })] {
            assert_eq!(inline_references(&schema), Err(ReferenceError::TooDeep), "{schema}");
        }
    }

    #[test]
    fn external_reference_is_rejected() {
        let expected = ReferenceError::Unresolved { reference: "other.json".into() };
        assert_eq!(inline_references(&json!({ "$ref": "other.json" })), Err(expected));
    }

    #[test]
    fn exponential_expansion_is_rejected() {
        let refer_to = |level: usize| json!({ "$ref": format!("#/allOf/{level}") });
        let mut levels: Vec<_> =
            (1..=18).map(|next| json!({ "anyOf": [refer_to(next), refer_to(next)] })).collect();
        levels.push(json!({}));
        assert_eq!(inline_references(&json!({ "allOf": levels })), Err(ReferenceError::TooLarge));
    }
}
