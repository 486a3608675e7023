//! The contents of `grants.toml`, and whether a drop-in tool may run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{EffectiveRights, RightSet};

const VERSION: u32 = 1;

/// The user's decision for each drop-in tool or extractor, by name.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    version: Version,
    #[serde(default)]
    pub tools: BTreeMap<String, Grant>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(crate) struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(VERSION)
    }
}

impl TryFrom<u32> for Version {
    type Error = UnsupportedVersion;

    fn try_from(version: u32) -> Result<Self, UnsupportedVersion> {
        if version == VERSION { Ok(Self(version)) } else { Err(UnsupportedVersion(version)) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unsupported `version` {0}; expected {VERSION}")]
pub(crate) struct UnsupportedVersion(u32);

/// The user's decision for one tool.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase", deny_unknown_fields)]
pub enum Grant {
    /// Applies only to the component with this digest.
    Granted {
        sha256: String,
        rights: RightSet,
        /// The manifest that the user reviewed, as JSON. `describe` is code, so the digest alone
        /// does not determine it. A grant without it pins only the digest.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        manifest: Option<String>,
    },
    /// Stops even a tool that needs no grant.
    Revoked,
}

/// Whether a drop-in tool may run.
pub enum GrantStatus<'a> {
    /// It may, with at most the rights in `bound` if there is one.
    Allowed {
        bound: Option<&'a RightSet>,
    },
    Pending(PendingReason),
}

/// Why a drop-in tool needs a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PendingReason {
    #[error("it requests write rights")]
    RequestsWriteRights,
    #[error("it reads the history, which holds deleted content")]
    ReadsHistory,
    #[error("it decides what the model reads from every file in its formats")]
    IsExtractor,
    #[error("its file has changed since it was granted")]
    DigestChanged,
    #[error("its descriptions or requested rights have changed since it was granted")]
    ManifestChanged,
    #[error("the config sets `require_grant`")]
    RequiredByConfig,
    #[error("it was revoked")]
    Revoked,
    #[error("grants.toml cannot be read")]
    GrantsUnreadable,
    #[error("it replaces a tool that the user had restricted")]
    ReplacesRestrictedTool,
    #[error("it requests more rights than the file that it replaces")]
    RightsWidened,
    #[error("known-plugins.toml cannot be read")]
    KnownPluginsUnreadable,
}

impl Grants {
    /// Decides whether the drop-in `tool_name`, whose component has `digest` and `manifest`, may run.
    pub fn get_status(
        &self,
        tool_name: &str,
        digest: &str,
        manifest: &str,
        requested_rights: &RightSet,
    ) -> GrantStatus<'_> {
        match self.tools.get(tool_name) {
            Some(Grant::Granted { sha256, rights, manifest: pinned }) if sha256 == digest => {
                if pinned.as_ref().is_some_and(|pinned| pinned != manifest) {
                    return GrantStatus::Pending(PendingReason::ManifestChanged);
                }
                GrantStatus::Allowed { bound: Some(rights) }
            }
            // A read-only tool is pending too, or replacing its file would drop the grant's bound.
            Some(Grant::Granted { .. }) => GrantStatus::Pending(PendingReason::DigestChanged),
            Some(Grant::Revoked) => GrantStatus::Pending(PendingReason::Revoked),
            None if EffectiveRights::from(requested_rights).can_write() => {
                GrantStatus::Pending(PendingReason::RequestsWriteRights)
            }
            None => GrantStatus::Allowed { bound: None },
        }
    }

    /// Returns why the drop-in extractor `name` may not run, or `None` if it may. It has no rights,
    /// but it could falsify files, so it always needs a grant.
    pub fn check_extractor(
        &self,
        name: &str,
        digest: &str,
        manifest: &str,
    ) -> Option<PendingReason> {
        match self.get_status(name, digest, manifest, &RightSet::default()) {
            GrantStatus::Allowed { bound: Some(_) } => None,
            GrantStatus::Allowed { bound: None } => Some(PendingReason::IsExtractor),
            GrantStatus::Pending(reason) => Some(reason),
        }
    }

    /// Yields the digests that may be those of granted extractors, whose grants have no rights.
    pub fn list_extractor_digests(&self) -> impl Iterator<Item = &str> {
        self.tools.values().filter_map(|grant| match grant {
            Grant::Granted { sha256, rights, .. } if *rights == RightSet::default() => {
                Some(&**sha256)
            }
            Grant::Granted { .. } | Grant::Revoked => None,
        })
    }

    /// Returns whether the component with `digest` was granted under `tool_name`.
    pub fn is_granted(&self, tool_name: &str, digest: &str) -> bool {
        matches!(self.tools.get(tool_name), Some(Grant::Granted { sha256, .. }) if sha256 == digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Right;

    fn get_pending_reason(grant: Option<Grant>, right: Right) -> Option<PendingReason> {
        let mut grants = Grants::default();
        grants.tools.extend(grant.map(|grant| ("tool".into(), grant)));
        let requested_rights = RightSet::new([(right, vec!["**".into()])]).unwrap();
        match grants.get_status("tool", "digest", "text", &requested_rights) {
            GrantStatus::Allowed { .. } => None,
            GrantStatus::Pending(reason) => Some(reason),
        }
    }

    #[test]
    fn write_rights_need_a_grant_for_the_exact_digest() {
        let pin = |sha256: &str, manifest: Option<&str>| Grant::Granted {
            sha256: sha256.into(),
            rights: RightSet::all(),
            manifest: manifest.map(Into::into),
        };
        let grant = |sha256| pin(sha256, None);
        for (grant, right, expected) in [
            (None, Right::Read, None),
            (None, Right::Create, Some(PendingReason::RequestsWriteRights)),
            (Some(grant("digest")), Right::Create, None),
            (Some(grant("other")), Right::Read, Some(PendingReason::DigestChanged)),
            (Some(pin("digest", Some("text"))), Right::Create, None),
            (Some(pin("digest", Some("other"))), Right::Read, Some(PendingReason::ManifestChanged)),
            (Some(Grant::Revoked), Right::Read, Some(PendingReason::Revoked)),
        ] {
            assert_eq!(get_pending_reason(grant, right), expected);
        }
    }
}
