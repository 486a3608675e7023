//! The server's configuration: the locations of its files, their schema, loading and watching.
//! `docs/configuration.md` describes `config.toml`.

mod directories;
mod file;
mod file_stamp;
mod known_plugins;
mod limits;
mod loader;
mod tool_settings;
mod watcher;

pub use self::directories::Directories;
pub use self::file::Config;
pub use self::file_stamp::FileStamp;
pub use self::limits::Limits;
pub use self::loader::{Settings, load_config, load_grants};
pub use self::tool_settings::ToolSettings;
pub use self::watcher::watch_for_changes;
