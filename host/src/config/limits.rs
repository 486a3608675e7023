//! The resource limits of a call, and their overrides in `config.toml`.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) const MIB: u64 = 1 << 20;
const KIB: u32 = 1 << 10;

/// The smallest page still holds a result beside its remarks. The largest fits the default
/// `reply_mib` even if JSON escapes every byte.
const PAGE_KIB_RANGE: RangeInclusive<u32> = 4..=1024;

/// The serialized keys are part of the output of `inspect --json`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limits {
    #[serde(rename = "seconds")]
    pub timeout_seconds: u64,
    #[serde(rename = "memory")]
    pub max_memory_bytes: u64,
    #[serde(rename = "arguments")]
    pub max_argument_bytes: u64,
    #[serde(rename = "reply")]
    pub max_reply_bytes: u64,
    #[serde(rename = "written")]
    pub max_written_bytes: u64,
    #[serde(rename = "temporary")]
    pub max_temporary_bytes: u64,
    #[serde(rename = "handles")]
    pub max_handle_count: u64,
    #[serde(rename = "component")]
    pub max_component_bytes: u64,
    /// Tools apply this limit themselves, through the `settings` import.
    #[serde(rename = "page")]
    pub max_page_bytes: u32,
}

impl Limits {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }

    /// Returns the lower of each pair of limits.
    pub(super) fn cap_at(self, bound: Self) -> Self {
        Self {
            timeout_seconds: self.timeout_seconds.min(bound.timeout_seconds),
            max_memory_bytes: self.max_memory_bytes.min(bound.max_memory_bytes),
            max_argument_bytes: self.max_argument_bytes.min(bound.max_argument_bytes),
            max_reply_bytes: self.max_reply_bytes.min(bound.max_reply_bytes),
            max_written_bytes: self.max_written_bytes.min(bound.max_written_bytes),
            max_temporary_bytes: self.max_temporary_bytes.min(bound.max_temporary_bytes),
            max_handle_count: self.max_handle_count.min(bound.max_handle_count),
            max_component_bytes: self.max_component_bytes.min(bound.max_component_bytes),
            max_page_bytes: self.max_page_bytes.min(bound.max_page_bytes),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_seconds: 30,
            max_memory_bytes: 256 * MIB,
            max_argument_bytes: 32 * MIB,
            max_reply_bytes: 8 * MIB,
            max_written_bytes: 2048 * MIB,
            max_temporary_bytes: 256 * MIB,
            max_handle_count: 256,
            max_component_bytes: 128 * MIB,
            max_page_bytes: 31 * KIB,
        }
    }
}

/// A `limits` table in `config.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LimitOverrides {
    seconds: Option<NonZeroU32>,
    memory_mib: Option<NonZeroU32>,
    arguments_mib: Option<NonZeroU32>,
    reply_mib: Option<NonZeroU32>,
    written_mib: Option<NonZeroU32>,
    temporary_mib: Option<NonZeroU32>,
    handles: Option<NonZeroU32>,
    component_mib: Option<NonZeroU32>,
    page_kib: Option<PageKib>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u32")]
struct PageKib(u32);

#[derive(Debug, thiserror::Error)]
#[error("`page_kib` is {}; expected {} to {}", .0, PAGE_KIB_RANGE.start(), PAGE_KIB_RANGE.end())]
struct PageSizeOutOfRange(u32);

impl TryFrom<u32> for PageKib {
    type Error = PageSizeOutOfRange;

    fn try_from(kibibytes: u32) -> Result<Self, PageSizeOutOfRange> {
        if !PAGE_KIB_RANGE.contains(&kibibytes) {
            return Err(PageSizeOutOfRange(kibibytes));
        }
        Ok(Self(kibibytes))
    }
}

impl LimitOverrides {
    /// Returns `base`, with each limit that this table sets replaced.
    pub fn apply_to(&self, base: Limits) -> Limits {
        let to_count = |value: NonZeroU32| u64::from(value.get());
        let to_bytes = |mebibytes: NonZeroU32| to_count(mebibytes) * MIB;
        Limits {
            timeout_seconds: self.seconds.map_or(base.timeout_seconds, to_count),
            max_memory_bytes: self.memory_mib.map_or(base.max_memory_bytes, to_bytes),
            max_argument_bytes: self.arguments_mib.map_or(base.max_argument_bytes, to_bytes),
            max_reply_bytes: self.reply_mib.map_or(base.max_reply_bytes, to_bytes),
            max_written_bytes: self.written_mib.map_or(base.max_written_bytes, to_bytes),
            max_temporary_bytes: self.temporary_mib.map_or(base.max_temporary_bytes, to_bytes),
            max_handle_count: self.handles.map_or(base.max_handle_count, to_count),
            max_component_bytes: self.component_mib.map_or(base.max_component_bytes, to_bytes),
            max_page_bytes: self.page_kib.map_or(base.max_page_bytes, |size| size.0 * KIB),
        }
    }
}
