//! The arguments that several commands share: the roots, and the tool.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::config::Directories;
use crate::registry::{Registry, ToolOrExtractor};
use crate::roots::{Root, Roots};
use crate::server::Server;

/// In order of precedence.
const ROOT_VARIABLES: [&str; 2] = ["FILE_SANDBOX", "FS_ROOT"];
const DEFAULT_ROOT: &str = "sandbox";

/// How to treat `./sandbox`, which is the root when no other is specified.
pub enum DefaultRoot {
    CreateIfMissing,
    MustExist,
}

#[derive(clap::Args)]
pub struct RootArgs {
    /// A root directory; repeatable [default: $FILE_SANDBOX, $FS_ROOT or ./sandbox]
    #[arg(long = "root", value_name = "[NAME=]DIR[:ro]")]
    roots: Vec<String>,
}

impl RootArgs {
    /// Returns `directory` and each `--root`, or the default root if there are none.
    pub fn open_roots(
        &self,
        directory: Option<&str>,
        default_root: DefaultRoot,
    ) -> Result<Vec<Root>> {
        let mut roots = Vec::new();
        if let Some(directory) = directory {
            roots.push(Root::open_or_defer(directory, true)?);
        }
        roots.extend(self.open_explicit_roots()?);
        if roots.is_empty() {
            roots.push(open_default_root(default_root)?);
        }
        Ok(roots)
    }

    /// Returns each `--root`, without a default.
    pub fn open_explicit_roots(&self) -> Result<Vec<Root>> {
        self.roots.iter().map(|argument| Root::parse(argument)).collect()
    }

    pub fn create_server(&self, default_root: DefaultRoot) -> Result<Arc<Server>> {
        Server::new(
            Directories::from_environment()?,
            Roots::new(self.open_roots(None, default_root)?)?,
        )
    }
}

fn open_default_root(default_root: DefaultRoot) -> Result<Root> {
    for name in ROOT_VARIABLES {
        if let Ok(directory) = env::var(name)
            && !directory.is_empty()
        {
            return Root::open(&directory, true);
        }
    }
    match default_root {
        DefaultRoot::CreateIfMissing => {
            fs::create_dir_all(DEFAULT_ROOT)
                .context("cannot create ./sandbox; specify a directory to serve")?;
        }
        DefaultRoot::MustExist => {
            ensure!(Path::new(DEFAULT_ROOT).exists(), "specify the directory, as in --root .");
        }
    }
    Root::open(DEFAULT_ROOT, true)
}

/// Starts loading a registry without roots, for a command that only needs the tools.
pub fn start_registry() -> Result<Arc<Registry>> {
    start_registry_for(Arc::default())
}

pub fn start_registry_for(roots: Arc<Roots>) -> Result<Arc<Registry>> {
    let registry = Registry::new(Directories::from_environment()?, roots)?;
    registry.start_loading();
    Ok(registry)
}

/// Returns `tool` as a path if it contains a character that no tool name can contain.
pub fn as_component_path(tool: &str) -> Option<&Path> {
    tool.contains(['.', '/', '\\']).then(|| Path::new(tool))
}

pub async fn load_uninstalled(registry: &Arc<Registry>, path: &Path) -> Result<ToolOrExtractor> {
    registry
        .load_uninstalled(path)
        .await
        .with_context(|| format!("{} is not a tool", path.display()))
}

pub async fn find_installed(registry: &Registry, name: &str) -> Result<ToolOrExtractor> {
    if let Some(tool) = registry.find_tool(name).await {
        return Ok(ToolOrExtractor::Tool(tool));
    }
    registry.catalog().find_extractor(name).cloned().map(ToolOrExtractor::Extractor).with_context(|| {
        format!("there is no tool {name}; `file-manager-mcp inspect` lists the tools, and any file that is not loaded")
    })
}
