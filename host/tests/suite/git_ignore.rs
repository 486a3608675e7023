//! Git ignore rules that lie outside the root or inside `.git`. The root is `box`, so `..` is the
//! top of the repository.

use std::process::Command;

use crate::prelude::*;

/// Makes `out` the home directory, so that the developer's git config does not apply.
pub fn isolate_git_config(env: &TestEnv, command: &mut Command) {
    command.env("HOME", &env.outside_directory).env("USERPROFILE", &env.outside_directory);
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    command.env_remove("XDG_CONFIG_HOME").env_remove("GIT_CONFIG_GLOBAL");
}

pub fn serve_isolated(env: &TestEnv) -> Client {
    let mut command = env.command();
    isolate_git_config(env, &mut command);
    Client::start(command)
}

fn list_searched_files(env: &TestEnv, directory: &str) -> String {
    let arguments = json!({ "query": "old", "output": "files", "directory": directory });
    serve_isolated(env).call_ok("search-content", arguments)
}

#[test]
fn rules_from_every_source_protect_files_from_replacement() {
    let excludes_config = "[user]\n\tname = a\n[Core]\n\texcludesFile = \"~/my rules\" # comment";
    let rules_file = ("../out/my rules", "dist/");
    let sources: [&[(&str, &str)]; 9] = [
        &[("../.gitignore", "dist/")],
        &[("../.gitignore", "/box/dist")],
        &[(".gitignore", "dist/")],
        &[("../.git/info/exclude", "box/dist/")],
        &[("../out/.config/git/ignore", "dist/")],
        &[("../out/.gitconfig", excludes_config), rules_file],
        &[("../.git/config", excludes_config), rules_file],
        &[("../out/.gitconfig", "[include]\npath = x"), ("../out/x", excludes_config), rules_file],
        &[
            ("../out/.gitconfig", "[includeIf \"gitdir:.git\"]\npath = ~/x"),
            ("../out/x", excludes_config),
            rules_file,
        ],
    ];
    for files in sources {
        let env = TestEnv::with_files([("../.git/HEAD", ""), ("a", "old"), ("dist/a", "old")]);
        for (path, content) in files {
            env.write(path, content);
        }
        let mut client = serve_isolated(&env);
        client.call_ok("replace-text", json!({ "query": "old", "replacement": "new" }));
        assert_eq!([env.read("a"), env.read("dist/a")], ["new", "old"], "{files:?}");
        let listing = client.call_ok("list-files", json!({ "depth": 2 }));
        assert!(listing.ends_with("dist/"), "{files:?}: {listing}");
    }
}

#[test]
fn rules_have_precedence_of_git() {
    let env = TestEnv::with_files([
        ("../out/.config/git/ignore", "?.log"),
        ("../.git/info/exclude", "![bcd].log"),
        ("../.gitignore", "[cd].log"),
        (".gitignore", "!d.log"),
    ]);
    for name in ["a.log", "b.log", "c.log", "d.log"] {
        env.write(name, "old");
    }
    assert_eq!(list_searched_files(&env, "."), "b.log\nd.log");
    fs::remove_dir_all(env.path("../.git")).unwrap();
    assert_eq!(list_searched_files(&env, ".").lines().count(), 4);
}

#[test]
fn worktree_and_submodule_use_their_own_exclude_file() {
    let env = TestEnv::with_files([
        ("../.git", "gitdir: out/main/.git/worktrees/w\n"),
        ("../out/main/.git/worktrees/w/commondir", "../..\n"),
        ("../out/main/.git/info/exclude", "a"),
        ("sub/.git", "gitdir: ../../out/main/.git/modules/sub\n"),
        ("../out/main/.git/modules/sub/info/exclude", "b"),
    ]);
    for path in ["a", "b", "sub/a", "sub/b"] {
        env.write(path, "old");
    }
    assert_eq!(list_searched_files(&env, "."), "b\nsub/a");
    assert_eq!(list_searched_files(&env, "sub"), "sub/a");
}

#[test]
fn ignored_directory_is_searched_if_named_or_served() {
    let env = TestEnv::with_files([("../.git/HEAD", ""), ("../.gitignore", "box/\ndist/\n*.log")]);
    for path in ["a", "dist/a", "dist/a.log"] {
        env.write(path, "old");
    }
    assert_eq!(list_searched_files(&env, "."), "a");
    assert_eq!(list_searched_files(&env, "dist"), "dist/a");
    assert_eq!(list_searched_files(&env, "dist/a.log"), "dist/a.log");
}
