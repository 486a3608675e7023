//! Follows `docs/plugins.md` as a new author would. These tests download packages and take minutes,
//! so only `make test-authors` runs them.

use std::path::Path;

use crate::prelude::*;

/// Runs the `sh` blocks of a section, and writes each block that follows a line like `` `app.py`: ``.
fn follow_tutorial(env: &TestEnv, heading: &str) {
    let page = fs::read_to_string(get_repository_path().join("docs/plugins.md")).unwrap();
    let section = page.split_once(&format!("\n## {heading}\n")).unwrap().1.split("\n## ").next();
    let parts = Vec::from_iter(section.unwrap().split("```"));
    let mut script = String::new();
    for [text, block] in parts.as_chunks().0 {
        let (language, content) = block.split_once('\n').unwrap();
        let label = text.trim_end().lines().last().unwrap_or_default();
        if language == "sh" {
            script += &content.replace("~/.config/file-manager-mcp", "$FILE_MANAGER_HOME");
        } else if let Some(path) =
            label.strip_prefix('`').and_then(|label| label.strip_suffix("`:"))
        {
            script += &format!("cat > {path} <<'END'\n{content}END\n");
        }
    }
    run_script(env, &script);
}

#[track_caller]
fn run_script(env: &TestEnv, script: &str) -> String {
    let mut shell = env.command_for("sh");
    shell.args(["-ec", &format!("PATH=$(dirname \"$SERVER\"):$PATH\n{script}")]);
    let output = run_command(shell.env_remove("CARGO_TARGET_DIR"));
    let stderr = output.stderr.clone();
    output.expect_success() + &stderr
}

#[test]
#[ignore = "run by `make test-authors`"]
fn python_tool_writes_workbook_with_openpyxl() {
    let env = TestEnv::with_files([("a.csv", "item,price\ntea,2\n")]);
    follow_tutorial(&env, "Python");
    env.configure("[tools.csv-to-xlsx.settings]\nsheet = 'Prices'");
    let mut client = env.serve();
    client.call_ok("csv-to-xlsx", json!({ "filename": "a.csv" }));
    assert_contains!(
        client.call_ok("read-file", json!({ "filename": "a.xlsx" })),
        "Prices",
        "| tea |"
    );
    client.call_ok("undo", json!({}));
    assert!(!env.exists("a.xlsx"));
}

#[test]
#[ignore = "run by `make test-authors`"]
fn typescript_tool_uses_npm_package() {
    let env = TestEnv::with_files([("a.yaml", "a: [1, 2]"), ("invalid.yaml", "a: [")]);
    follow_tutorial(&env, "JavaScript and TypeScript");
    env.configure("[tools.yaml-to-json.settings]\nindent = 0");
    let mut client = env.serve();
    assert_eq!(client.call_ok("yaml-to-json", json!({ "filename": "a.yaml" })), r#"{"a":[1,2]}"#);
    let error = client.call_err("yaml-to-json", json!({ "filename": "invalid.yaml" }));
    assert_contains!(error, "YAMLParseError", "at convertYaml (tool.ts:18)");
}

#[test]
#[ignore = "run by `make test-authors`"]
fn rust_tool_walks_and_pages() {
    let env = TestEnv::with_files([(".gitignore", "dist/"), ("dist/a", "TODO"), (".git/HEAD", "")]);
    let paths = Vec::from_iter((0..300).map(|index| format!("src/{index:03}.txt")));
    for path in &paths {
        env.write(path, "TODO one\nTODO two");
    }
    follow_tutorial(&env, "Rust");
    env.configure("[limits]\npage_kib = 4");
    let pages = env.serve().collect_pages("count-todos", json!({}));
    assert!(pages.len() > 1);
    let expected = Vec::from_iter(paths.iter().map(|path| format!("{path}: 2")));
    assert_eq!(pages.join("\n"), expected.join("\n"));
}

#[test]
#[ignore = "run by `make test-authors`"]
fn each_new_project_passes_its_unit_test() {
    let env = TestEnv::new();
    let target_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-projects");
    for (name, option, expected) in [
        ("rust", "--lang", "1 passed"),
        ("extractor", "--kind", "1 passed"),
        ("python", "--lang", "Ran 1 test"),
        ("js", "--lang", "pass 1"),
        ("ts", "--lang", "pass 1"),
    ] {
        let instructions = env.run(["new", name, option, name]).expect_success();
        let command =
            instructions.lines().find_map(|line| line.strip_prefix("To run its unit test: "));
        let script =
            format!("cd {name}\nCARGO_TARGET_DIR={target_directory:?} {}", command.unwrap());
        assert_contains!(run_script(&env, &script), expected);
    }
}
