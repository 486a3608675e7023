//! The `[plugins]` table, which decides which drop-in components may run.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DIGEST_LENGTH: usize = 64;

/// The serialized keys are part of the output of `inspect --json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginsConfig {
    /// Makes a tool that only reads need a grant too.
    pub require_grant: bool,
    /// `None` allows every digest, and an empty set allows none.
    pub allowed_sha256: Option<BTreeSet<Sha256Digest>>,
}

impl PluginsConfig {
    pub fn allows_digest(&self, digest: &str) -> bool {
        let allowed = self.allowed_sha256.as_ref();
        allowed.is_none_or(|allowed| allowed.iter().any(|allowed| allowed.as_str() == digest))
    }
}

/// Invariant: 64 lower-case hexadecimal digits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha256Digest(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a SHA-256; expected {DIGEST_LENGTH} hexadecimal digits")]
pub struct InvalidDigest(String);

impl Sha256Digest {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Sha256Digest {
    type Err = InvalidDigest;

    fn from_str(text: &str) -> Result<Self, InvalidDigest> {
        if text.len() != DIGEST_LENGTH || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(InvalidDigest(text.into()));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for Sha256Digest {
    type Error = InvalidDigest;

    fn try_from(text: String) -> Result<Self, InvalidDigest> {
        text.parse()
    }
}
