//! The net change of each file over a selection of calls.
//!
//! `rewind` replays the steps backwards in memory, and so finds where the earlier content of each
//! path is now: in a backup, or under another name. `compare` then pairs those files with the ones in
//! the roots. `content` reads both. Nothing here asks the policy; the guard filters the result.

mod compare;
mod content;
mod rewind;

pub use self::compare::{FileChange, FileVersion, NetChanges};
pub use self::content::ContentReader;
