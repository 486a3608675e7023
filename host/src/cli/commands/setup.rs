//! `setup`: adds this server to a client's config file, and compiles the tools in advance.

use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use crate::cli::args::start_registry;
use crate::cli::output::print_line;
use crate::config::Directories;
use crate::fs::write_atomically;
use crate::registry::compile_built_ins;
use crate::roots::Root;

const SERVER_NAME: &str = "file-manager";

#[derive(clap::Args)]
pub struct Args {
    client: Client,
    /// The directory to serve
    #[arg(default_value = ".", value_name = "DIR")]
    directory: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Client {
    Cursor,
    ClaudeCode,
    ClaudeDesktop,
    Vscode,
}

impl Client {
    fn find_config_file(self) -> Result<PathBuf> {
        let path = match self {
            Self::Cursor => ".cursor/mcp.json".into(),
            Self::ClaudeCode => ".mcp.json".into(),
            Self::Vscode => ".vscode/mcp.json".into(),
            Self::ClaudeDesktop => {
                let strategy = etcetera::base_strategy::choose_native_strategy()?;
                // On macOS the file is in Application Support, and `config_dir` is Preferences.
                let directory = if cfg!(target_os = "macos") {
                    strategy.data_dir()
                } else {
                    strategy.config_dir()
                };
                directory.join("Claude/claude_desktop_config.json")
            }
        };
        Ok(path::absolute(path)?)
    }
}

pub async fn run(args: Args) -> Result<()> {
    let root = Root::open(&args.directory, true)?;
    let config_file = args.client.find_config_file()?;
    update_config_file(&config_file, args.client, &root)
        .with_context(|| format!("cannot update {}, so it is unchanged", config_file.display()))?;
    print_line(format!("{} now serves {}", config_file.display(), root.path.display()))?;

    let registry = start_registry()?;
    // The server also works without a writable cache.
    if let Err(error) = compile_built_ins(registry.directories(), None) {
        tracing::warn!("{error:#}. Each start will be slow.");
        return Ok(());
    }
    let tool_count = registry.wait_until_loaded().await.enabled_tools().count();
    print_line(format!(
        "{tool_count} tools are compiled and ready. Restart the client if it is running."
    ))?;
    Ok(())
}

fn update_config_file(path: &Path, client: Client, root: &Root) -> Result<()> {
    let content = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        result => result?,
    };
    let json = content.trim_start_matches('\u{feff}');
    let byte_order_mark = &content[..content.len() - json.len()];
    let updated_json = upsert_server_entry(json, client, root)?;
    if updated_json != json {
        write_atomically(path, &[byte_order_mark.as_bytes(), updated_json.as_bytes()])?;
    }
    Ok(())
}

/// Sets the command and the root. Preserves comments, formatting and every other property,
/// including those of this server's own entry.
fn upsert_server_entry(json: &str, client: Client, root: &Root) -> Result<String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let document = CstRootNode::parse(json, &options)?;
    let root_object =
        document.object_value_or_create().context("it does not contain a JSON object")?;
    let servers_key = if client == Client::Vscode { "servers" } else { "mcpServers" };
    let entry =
        get_or_create_object(&get_or_create_object(&root_object, servers_key)?, SERVER_NAME)?;
    ensure!(entry.get("url").is_none(), "its {SERVER_NAME} entry is for HTTP; remove that first");

    if client == Client::Vscode {
        set_property(&entry, "type", "stdio".into());
    }
    set_property(&entry, "command", convert_path(&prepare_executable()?)?);
    set_property(&entry, "args", build_server_arguments(&entry, root)?);
    // Clients strip the environment of the servers that they start.
    for (name, path) in Directories::from_environment()?.list_variables() {
        set_property(&get_or_create_object(&entry, "env")?, name, convert_path(&path)?);
    }
    Ok(document.to_string())
}

/// Running `setup` again must not remove a restriction from the existing `entry`.
fn build_server_arguments(entry: &CstObject, root: &Root) -> Result<CstInputValue> {
    let existing_arguments = entry.array_value("args").map_or_default(|array| array.elements());
    let has_flag = |flag: &str| {
        let quoted_prefix = format!("\"{flag}");
        existing_arguments.iter().any(|argument| argument.to_string().starts_with(&quoted_prefix))
    };
    ensure!(
        !has_flag("--root"),
        "its {SERVER_NAME} entry names roots with --root; edit that, or remove it"
    );
    let mut arguments = vec![convert_path(&root.path)?];
    if has_flag("--read-only") {
        arguments.push("--read-only".into());
    }
    Ok(CstInputValue::Array(arguments))
}

/// Returns a stable path to this executable. Under npx it is in a cache that npm may clear, so it
/// is copied first.
fn prepare_executable() -> Result<PathBuf> {
    let current_path = dunce::canonicalize(env::current_exe()?)?;
    if !current_path.components().any(|name| name.as_os_str() == "_npx") {
        return Ok(current_path);
    }
    let file_name = current_path.file_name().unwrap_or_default();
    let copy_path = Directories::from_environment()?.executable_directory().join(file_name);
    let content = fs::read(&current_path)?;
    // An identical copy is not rewritten, because Windows cannot replace a running executable.
    if !fs::read(&copy_path).is_ok_and(|existing| existing == content) {
        write_atomically(&copy_path, &[&content])
            .with_context(|| format!("cannot write {}", copy_path.display()))?;
        fs::set_permissions(&copy_path, fs::metadata(&current_path)?.permissions())?;
    }
    Ok(copy_path)
}

/// Fails on a duplicate `key`, because the client might read the other one.
fn get_or_create_object(parent: &CstObject, key: &str) -> Result<CstObject> {
    let names = parent
        .properties()
        .into_iter()
        .filter_map(|property| property.name()?.decoded_value().ok());
    ensure!(names.filter(|name| name == key).count() <= 1, "it has {key:?} twice");
    parent.object_value_or_create(key).with_context(|| format!("{key:?} is not an object"))
}

fn convert_path(path: &Path) -> Result<CstInputValue> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.into())
}

fn set_property(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(property) => property.set_value(value),
        None => _ = object.append(key, value),
    }
}
