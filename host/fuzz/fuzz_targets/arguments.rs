#![no_main]

use std::sync::LazyLock;

use file_manager_mcp::dispatch::coercion::coerce_arguments;
use file_manager_mcp::registry::Schema;
use serde_json::{Value, json};

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let edit = json!({ "old": { "type": "string" }, "all": { "type": "boolean" } });
    let properties = json!({
        "file": { "type": "string", "x-path": true },
        "limit": { "type": "integer", "minimum": 0 },
        "ratio": { "type": ["number", "null"] },
        "sort": { "type": "string", "enum": ["name", "size"] },
        "edits": { "type": "array", "items": { "type": "object", "properties": edit } },
    });
    Schema::parse(&json!({ "type": "object", "properties": properties }).to_string()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(arguments) = serde_json::from_slice(bytes)
        && let Ok(Value::Object(coerced)) = coerce_arguments(&SCHEMA, arguments)
    {
        assert_eq!(coerce_arguments(&SCHEMA, coerced.clone()), Ok(Value::Object(coerced)));
    }
});
