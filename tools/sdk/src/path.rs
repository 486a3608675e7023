use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::path::Path;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// A path argument. The host normalizes it to a path relative to the sandbox before the call.
///
/// The default is the sandbox itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct SandboxPath(String);

impl SandboxPath {
    /// Whether the argument ends in a slash, which often means "into this directory".
    pub fn has_trailing_slash(&self) -> bool {
        self.0.ends_with('/')
    }
}

/// The path without a trailing slash; `.` for the sandbox itself.
impl Deref for SandboxPath {
    type Target = str;

    fn deref(&self) -> &str {
        match self.0.trim_end_matches('/') {
            "" => ".",
            path => path,
        }
    }
}

impl AsRef<Path> for SandboxPath {
    fn as_ref(&self) -> &Path {
        Path::new(&**self)
    }
}

impl fmt::Display for SandboxPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self)
    }
}

impl JsonSchema for SandboxPath {
    fn schema_name() -> Cow<'static, str> {
        "SandboxPath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "x-path": true })
    }
}
