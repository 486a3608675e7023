//! The locations of the server's own files.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use etcetera::{AppStrategy, AppStrategyArgs};

/// The environment variable that puts all of the server's files in one directory.
const HOME_VARIABLE: &str = "FILE_MANAGER_HOME";

/// The environment variable that names a further administrator's config. It cannot replace the
/// system's, because users control their environment.
const ADMIN_CONFIG_VARIABLE: &str = "FILE_MANAGER_ADMIN_CONFIG";

/// No environment variable takes part in it, for the same reason. On Windows it is not in
/// `ProgramData`, where any user could create it.
const SYSTEM_CONFIG_FILE: &str = if cfg!(windows) {
    r"C:\Program Files\file-manager-mcp\config.toml"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/file-manager-mcp/config.toml"
} else {
    "/etc/file-manager-mcp/config.toml"
};

const XDG_VARIABLES: [&str; 3] = ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];

#[derive(Clone)]
pub struct Directories {
    config: PathBuf,
    state: PathBuf,
    cache: PathBuf,
    extra_admin_config: Option<PathBuf>,
}

impl Directories {
    /// Uses `FILE_MANAGER_HOME` if it is set, and otherwise the platform's standard directories.
    pub fn from_environment() -> Result<Self> {
        let extra_admin_config = env::var_os(ADMIN_CONFIG_VARIABLE).filter(|path| !path.is_empty());
        let extra_admin_config = extra_admin_config.map(path::absolute).transpose()?;
        if let Some(home) = env::var_os(HOME_VARIABLE)
            && !home.is_empty()
        {
            let home = path::absolute(home)?;
            let cache = home.join("cache");
            return Ok(Self { cache, config: home.clone(), state: home, extra_admin_config });
        }
        let args = AppStrategyArgs { app_name: "file-manager-mcp".into(), ..Default::default() };
        let strategy = etcetera::choose_app_strategy(args)
            .with_context(|| format!("cannot find the home directory; set {HOME_VARIABLE}"))?;
        // On Windows the data directory roams between machines, and the history must stay local.
        let state =
            strategy.state_dir().unwrap_or_else(|| strategy.cache_dir().with_file_name("state"));
        Ok(Self {
            config: strategy.config_dir(),
            state,
            cache: strategy.cache_dir(),
            extra_admin_config,
        })
    }

    /// Returns the variables of this process that another needs in order to use the same directories.
    pub fn list_variables(&self) -> Vec<(&'static str, PathBuf)> {
        let admin_config =
            self.extra_admin_config.clone().map(|path| (ADMIN_CONFIG_VARIABLE, path));
        if env::var_os(HOME_VARIABLE).is_some_and(|home| !home.is_empty()) {
            return [(HOME_VARIABLE, self.config.clone())]
                .into_iter()
                .chain(admin_config)
                .collect();
        }
        let read_variable = |name| Some((name, PathBuf::from(env::var_os(name)?)));
        let variables = XDG_VARIABLES.into_iter().filter_map(read_variable);
        // The XDG specification ignores a relative path.
        variables.filter(|(_, path)| path.is_absolute()).chain(admin_config).collect()
    }

    pub fn config_directory(&self) -> &Path {
        &self.config
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Yields the locations of the administrator's config, outermost first. The system's file need
    /// not exist.
    pub fn admin_config_files(&self) -> impl Iterator<Item = &Path> {
        [Path::new(SYSTEM_CONFIG_FILE)].into_iter().chain(self.extra_admin_config.as_deref())
    }

    /// Returns whether the environment names `path`, which therefore has to exist.
    pub(super) fn is_required_config(&self, path: &Path) -> bool {
        self.extra_admin_config.as_deref() == Some(path)
    }

    pub fn grants_file(&self) -> PathBuf {
        self.config.join("grants.toml")
    }

    pub fn known_plugins_file(&self) -> PathBuf {
        self.state.join("known-plugins.toml")
    }

    pub fn plugin_directory(&self) -> PathBuf {
        self.config.join("plugins")
    }

    /// Returns the `.wasm` files in the plugin directory, in no particular order.
    pub fn list_plugin_files(&self) -> Vec<PathBuf> {
        let is_plugin = |path: &PathBuf| {
            // On some filesystems macOS creates a `._NAME` file beside each file.
            let is_hidden =
                path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_wasm =
                path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"));
            is_wasm && !is_hidden
        };
        let entries = fs::read_dir(self.plugin_directory()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(is_plugin).collect()
    }

    pub fn cache_directory(&self) -> &Path {
        &self.cache
    }

    pub fn document_cache_directory(&self) -> PathBuf {
        self.cache.join("documents")
    }

    pub fn index_directory(&self) -> PathBuf {
        self.cache.join("index")
    }

    pub fn history_directory(&self) -> PathBuf {
        self.state.join("history")
    }

    pub fn state_directory(&self) -> &Path {
        &self.state
    }

    /// Holds the temporary directory of each running call that uses one.
    pub fn temporary_directory(&self) -> PathBuf {
        self.state.join("tmp")
    }

    pub fn list_home_directories(&self) -> Vec<&Path> {
        let mut directories = vec![self.config.as_path(), &self.state, &self.cache];
        directories.dedup();
        directories
    }

    /// Returns whether `path` is a config file or a plugin, which a confined server must be able to
    /// read wherever it leads.
    pub fn is_input_file(&self, path: &Path) -> bool {
        [self.config_file(), self.grants_file(), self.known_plugins_file()].contains(&path.into())
            || path.parent() == Some(&self.plugin_directory())
            || self.admin_config_files().any(|admin_file| admin_file == path)
    }

    /// Where `setup` copies an executable that runs from a temporary location.
    pub fn executable_directory(&self) -> PathBuf {
        self.state.join("bin")
    }

    pub fn audit_directory(&self) -> PathBuf {
        self.state.join("audit")
    }

    /// Returns the plugins and config files that are symlinks, such as a dotfile manager creates.
    pub fn list_symlinked_files(&self) -> Vec<PathBuf> {
        let plugin_entries = fs::read_dir(self.plugin_directory()).into_iter().flatten().flatten();
        let mut files: Vec<_> = plugin_entries.map(|entry| entry.path()).collect();
        files.extend([self.config_file(), self.grants_file()]);
        files.extend(self.admin_config_files().map(PathBuf::from));
        files.retain(|file| file.is_symlink() && !file.is_dir());
        files
    }

    /// Returns the paths that no tool may access. A symlink inside the server's directories is
    /// listed separately, because its target may be outside them.
    pub fn list_reserved_paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            self.list_home_directories().into_iter().map(PathBuf::from).collect();
        let subdirectories =
            [self.plugin_directory(), self.history_directory(), self.audit_directory()];
        paths.extend(subdirectories.into_iter().filter(|directory| directory.is_symlink()));
        paths.extend(self.list_symlinked_files());
        paths.extend(self.admin_config_files().map(PathBuf::from));
        paths.extend(env::current_exe());
        paths
    }
}
