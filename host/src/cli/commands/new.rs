//! `new`: creates the project of a tool or an extractor from an embedded template.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::output::print_lines;
use crate::config::Directories;
use crate::fs::platform::create_private_directory;
use crate::registry::MAX_NAME_BYTES;

/// The text in the templates that is replaced by the tool's name.
const NAME_PLACEHOLDER: &str = "my-tool";

#[derive(clap::Args)]
pub struct Args {
    /// The name of the tool or extractor, and of the directory to create
    name: String,
    #[arg(long = "lang", default_value = "rust", value_name = "LANG")]
    language: Language,
    #[arg(long, default_value = "tool")]
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Tool,
    Extractor,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Python,
    Js,
    Ts,
}

struct TemplateFile {
    /// Relative to the new project.
    path: &'static str,
    content: &'static str,
}

/// Embeds files, each given as `path in the new project <- path in this workspace`.
macro_rules! template_files {
    ($($path:literal <- $source:literal),+ $(,)?) => {
        &[$(TemplateFile { path: $path, content: include_str!(concat!("../../../../", $source)) }),+]
    };
}

const GITIGNORE: TemplateFile = TemplateFile {
    path: ".gitignore",
    content: "*.wasm\n.venv/\n__pycache__/\nnode_modules/\ntarget/\n",
};

/// The path and content of each file in `wit/`, `tools/sdk` and `tools/common`. They are not
/// published to a registry, so each project has a copy.
const VENDORED_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/vendored.rs"));

const RUST_FILES: &[TemplateFile] = template_files! {
    "Cargo.toml" <- "host/templates/rust/Cargo.toml.in",
    "src/lib.rs" <- "host/templates/rust/lib.rs",
    ".cargo/config.toml" <- "host/templates/rust/config.toml",
    "rust-toolchain.toml" <- "rust-toolchain.toml",
};

/// Replaces the file with the same path in [`RUST_FILES`].
const RUST_EXTRACTOR_FILES: &[TemplateFile] = template_files! {
    "src/lib.rs" <- "host/templates/rust/extractor.rs",
    "example.pairs" <- "host/templates/rust/example.pairs",
};

const PYTHON_FILES: &[TemplateFile] = template_files! {
    "app.py" <- "host/templates/python/app.py",
    "test_app.py" <- "host/templates/python/test_app.py",
    "requirements.txt" <- "host/templates/python/requirements.txt",
    "build.py" <- "host/templates/python/build.py",
    "world.wit" <- "host/templates/python/world.wit",
    "file_manager/__init__.py" <- "host/templates/python/file_manager/__init__.py",
    "file_manager/component.py" <- "host/templates/python/file_manager/component.py",
    "file_manager/embedding.py" <- "host/templates/python/file_manager/embedding.py",
};

const NODE_SDK_FILES: &[TemplateFile] = template_files! {
    "wit/world.wit" <- "host/templates/python/world.wit",
    "sdk/component.ts" <- "host/templates/js/sdk/component.ts",
    "sdk/errors.ts" <- "host/templates/js/sdk/errors.ts",
    "sdk/imports.d.ts" <- "host/templates/js/sdk/imports.d.ts",
    "sdk/rolldown.config.ts" <- "host/templates/js/sdk/rolldown.config.ts",
    "sdk/types.ts" <- "host/templates/js/sdk/types.ts",
};

const JS_FILES: &[TemplateFile] = template_files! {
    "tool.js" <- "host/templates/js/tool.js",
    "tool.test.js" <- "host/templates/js/tool.test.js",
    "package.json" <- "host/templates/js/package.json",
};

const TS_FILES: &[TemplateFile] = template_files! {
    "tool.ts" <- "host/templates/ts/tool.ts",
    "tool.test.ts" <- "host/templates/ts/tool.test.ts",
    "package.json" <- "host/templates/ts/package.json",
    "tsconfig.json" <- "host/templates/ts/tsconfig.json",
};

struct Template {
    file_sets: &'static [&'static [TemplateFile]],
    source_path: &'static str,
    test_command: &'static str,
    build_command: &'static str,
    wasm_path: String,
}

impl Template {
    fn new(language: Language, name: &str) -> Self {
        match language {
            Language::Rust => Self {
                file_sets: &[RUST_FILES],
                source_path: "src/lib.rs",
                test_command: "cargo test --target host-tuple",
                build_command: "cargo build --release",
                wasm_path: format!("target/wasm32-wasip2/release/{}.wasm", name.replace('-', "_")),
            },
            Language::Python => Self {
                file_sets: &[PYTHON_FILES],
                source_path: "app.py",
                test_command: "python3 build.py --test",
                build_command: "python3 build.py",
                wasm_path: format!("{name}.wasm"),
            },
            Language::Js => Self {
                file_sets: &[JS_FILES, NODE_SDK_FILES],
                source_path: "tool.js",
                test_command: "npm test",
                build_command: "npm run build",
                wasm_path: format!("{name}.wasm"),
            },
            Language::Ts => Self {
                file_sets: &[TS_FILES, NODE_SDK_FILES],
                source_path: "tool.ts",
                ..Self::new(Language::Js, name)
            },
        }
    }
}

/// Maps the `path` of a vendored file to its path in a project, if `language` needs it.
fn map_vendored_path(path: &str, language: Language) -> Option<String> {
    let Some(wit_path) = path.strip_prefix("wit/") else {
        return matches!(language, Language::Rust).then(|| path.replacen("tools/", "vendor/", 1));
    };
    Some(match language {
        Language::Rust | Language::Python => path.into(),
        // jco takes one directory, with each other package in `deps/`.
        Language::Js | Language::Ts if wit_path.contains('/') => format!("wit/deps/{wit_path}"),
        Language::Js | Language::Ts => format!("wit/deps/tool/{wit_path}"),
    })
}

fn write_project_file(project: &str, path: &str, content: &str) -> Result<()> {
    let path = Path::new(project).join(path);
    fs::create_dir_all(path.parent().expect("the path is inside the project"))?;
    fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))
}

pub fn run(args: &Args) -> Result<()> {
    let name = &args.name;
    ensure!(
        is_valid_project_name(name),
        "invalid name {name:?}; expected at most {MAX_NAME_BYTES} characters that start with a letter \
         and form lower-case words joined by hyphens, like count-words"
    );
    let extractor_files = match (args.kind, args.language) {
        (Kind::Tool, _) => &[],
        (Kind::Extractor, Language::Rust) => RUST_EXTRACTOR_FILES,
        (Kind::Extractor, _) => bail!(
            "--kind extractor has a template only for --lang rust. In another language, build a \
             component for the `extractor-plugin` world in wit/extractor/extractor.wit"
        ),
    };
    let Template { file_sets, source_path, test_command, build_command, wasm_path } =
        Template::new(args.language, name);
    fs::create_dir(name).with_context(|| format!("cannot create the directory {name}"))?;
    for file in file_sets.iter().copied().flatten().chain(extractor_files).chain([&GITIGNORE]) {
        write_project_file(name, file.path, &file.content.replace(NAME_PLACEHOLDER, name))?;
    }
    for (path, content) in VENDORED_FILES {
        if let Some(path) = map_vendored_path(path, args.language) {
            write_project_file(name, &path, content)?;
        }
    }
    let test_line = format!("To run its unit test: {test_command}");
    let plugin_directory = Directories::from_environment()?.plugin_directory();
    create_private_directory(&plugin_directory)?;
    let install_line =
        format!("To install it, copy {wasm_path} into {}", plugin_directory.display());
    if args.kind == Kind::Extractor {
        print_lines([
            format!(
                "Created {name}/, with an extractor in {source_path} for .pairs files. Build it:"
            ),
            format!("    cd {name}"),
            format!("    {build_command}"),
            test_line,
            install_line,
            "Then allow and try it:".into(),
            format!("    file-manager-mcp grant {name}"),
            r#"    file-manager-mcp call read-file '{"filename": "example.pairs"}' --root ."#
                .into(),
        ])?;
        return Ok(());
    }
    print_lines([
        format!(
            "Created {name}/, with a tool in {source_path} that counts words. Build and run it:"
        ),
        format!("    cd {name}"),
        format!("    {build_command}"),
        format!(
            r#"    file-manager-mcp call {wasm_path} '{{"filename": "{source_path}"}}' --root ."#
        ),
        test_line,
        install_line,
    ])?;
    Ok(())
}

fn is_valid_project_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(char::is_alphabetic)
        && name.split('-').all(is_word)
}
