//! Builds each crate in `tools/` and `tools/extractors/` as a component, and generates the lists that
//! embed them with their manifests.

mod describe;
mod vendored;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";
const PROFILE: &str = "tool";
const LIBRARY_DIRECTORIES: [&str; 4] = ["codecs", "common", "diff", "sdk"];

struct ComponentKind {
    directory: &'static str,
    /// Follows the name of a crate's directory in the name of its package.
    package_suffix: &'static str,
    list_file_name: &'static str,
    describe: fn(&[u8]) -> String,
}

const KINDS: [ComponentKind; 2] = [
    ComponentKind {
        directory: "tools",
        package_suffix: "",
        list_file_name: "tools.rs",
        describe: describe::describe_tool,
    },
    ComponentKind {
        directory: "tools/extractors",
        package_suffix: "-extractor",
        list_file_name: "extractors.rs",
        describe: describe::describe_extractor,
    },
];

fn main() {
    let manifest_directory = PathBuf::from(get_cargo_variable("CARGO_MANIFEST_DIR"));
    let workspace = manifest_directory.parent().unwrap();
    for input in ["tools", "wit", "Cargo.toml", "Cargo.lock"] {
        for path in list_watched_paths(&workspace.join(input)) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
    if !is_target_installed() {
        let toolchain_flag =
            env::var("RUSTUP_TOOLCHAIN").map_or_default(|name| format!(" --toolchain {name}"));
        println!(
            "cargo::error=The tools are built for {TARGET}, which is not installed. \
             Run: rustup target add {TARGET}{toolchain_flag}"
        );
        return;
    }
    let output_directory = PathBuf::from(get_cargo_variable("OUT_DIR"));
    fs::write(output_directory.join("vendored.rs"), vendored::embed_files(workspace)).unwrap();
    let target_directory = find_tool_target_directory(&output_directory);
    let artifact_directory = target_directory.join(TARGET).join(PROFILE);
    // Each kind is built separately, so that no feature that a parser enables enlarges the tools.
    for kind in KINDS {
        let names = list_crate_directories(&workspace.join(kind.directory));
        let packages: Vec<_> = names.into_iter().map(|name| name + kind.package_suffix).collect();
        build_packages(workspace, &target_directory, &packages);
        let entries: String = packages
            .iter()
            .map(|name| embed_component(name, &kind, &artifact_directory, &output_directory))
            .collect();
        fs::write(output_directory.join(kind.list_file_name), format!("&[{entries}]")).unwrap();
    }
}

fn get_cargo_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

/// Excludes the examples, because building them installs packages into their directories.
fn list_watched_paths(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    entries.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with("examples")).collect()
}

fn is_target_installed() -> bool {
    let mut rustc = Command::new(get_cargo_variable("RUSTC"));
    let output = rustc.args(["--print", "target-libdir", "--target", TARGET]).output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

/// Maps `target/PROFILE/build/…` to `target/tools`, which all host profiles share.
fn find_tool_target_directory(output_directory: &Path) -> PathBuf {
    let build_directory =
        output_directory.ancestors().find(|path| path.ends_with("build")).unwrap();
    let profile_directory = build_directory.parent().unwrap();
    profile_directory.with_file_name("tools")
}

fn list_crate_directories(directory: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory).unwrap().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if entry.path().join("Cargo.toml").exists() && !LIBRARY_DIRECTORIES.contains(&name.as_str())
        {
            names.push(name);
        }
    }
    names.sort();
    names
}

fn build_packages(workspace: &Path, target_directory: &Path, packages: &[String]) {
    if packages.is_empty() {
        return;
    }
    let mut rustflags = vec![
        String::from("-Ctarget-feature=+simd128"),
        // A preallocated heap saves most calls two system calls.
        String::from("-Clink-arg=--initial-heap=1048576"),
    ];
    // Paths in panic messages would otherwise make each digest depend on the builder's home.
    if let Ok(cargo_home) = env::var("CARGO_HOME") {
        rustflags.push(format!("--remap-path-prefix={cargo_home}=cargo"));
    }
    let status = Command::new(get_cargo_variable("CARGO"))
        .current_dir(workspace)
        .args(["build", "--profile", PROFILE, "--target", TARGET, "--target-dir"])
        .arg(target_directory)
        .args(packages.iter().flat_map(|name| ["--package", name]))
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("failed to run cargo");
    assert!(status.success(), "failed to build {packages:?}");
}

/// Copies a component to `output_directory`, and returns its `BuiltIn` expression for
/// `src/registry/built_in.rs`.
fn embed_component(
    name: &str,
    kind: &ComponentKind,
    artifact_directory: &Path,
    output_directory: &Path,
) -> String {
    let file_name = format!("{}.wasm", name.replace('-', "_"));
    let wasm = fs::read(artifact_directory.join(&file_name)).unwrap();
    let embedded_path = output_directory.join(&file_name);
    fs::write(&embedded_path, &wasm).unwrap();
    let digest = hex::encode(Sha256::digest(&wasm));
    let imports = describe::list_imports(&wasm);
    let manifest = (kind.describe)(&wasm);
    format!(
        "BuiltIn {{ digest: {digest:?}, wasm: include_bytes!({embedded_path:?}), \
         imports: &{imports:?}, describe: || {manifest} }},\n"
    )
}
