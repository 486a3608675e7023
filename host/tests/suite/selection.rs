//! The `glob`, `exclude` and `query` patterns, and the remark about skipped entries.

use crate::prelude::*;

const NFD_NAME: &str = "re\u{301}sume\u{301}.txt";
const FILES: [&str; 8] = [
    "!urgent/a.txt",
    "app/(shop)/[slug]/page.tsx",
    "app/[slug]/page.tsx",
    "package.json",
    NFD_NAME,
    "src/main.py",
    "web/src/main.py",
    "web/vendor/lib.js",
];

fn create_tree() -> TestEnv {
    TestEnv::with_files(FILES.map(|path| (path, "old")))
}

/// Returns the files that `replace-text` rewrites, and restores them.
fn list_rewritten_files(
    env: &TestEnv,
    client: &mut Client,
    mut arguments: Value,
) -> Vec<&'static str> {
    arguments["query"] = "old".into();
    arguments["replacement"] = "new".into();
    client.call_ok("replace-text", arguments);
    let rewritten: Vec<_> = FILES.into_iter().filter(|path| env.read(path) == "new").collect();
    for path in &rewritten {
        env.write(path, "old");
    }
    rewritten
}

#[test]
fn excluded_files_are_not_rewritten_in_any_spelling() {
    let env = create_tree();
    let mut client = env.serve();
    let absolute = env.path("web/vendor").display().to_string();
    let uri = url::Url::from_file_path(env.path("app/[slug]")).unwrap().to_string();
    for (pattern, excluded_path) in [
        ("app/[slug]", "app/[slug]/page.tsx"),
        (&uri, "app/[slug]/page.tsx"),
        ("app/(shop)/[slug]/*.{ts,tsx}", "app/(shop)/[slug]/page.tsx"),
        ("vendor/", "web/vendor/lib.js"),
        ("./web//vendor/", "web/vendor/lib.js"),
        ("src/../web/vendor", "web/vendor/lib.js"),
        (&absolute, "web/vendor/lib.js"),
        (&format!("{absolute}/*.js"), "web/vendor/lib.js"),
        ("./src", "src/main.py"),
        ("/src", "src/main.py"),
        ("résumé.txt", NFD_NAME),
        ("!urgent", "!urgent/a.txt"),
    ] {
        let expected: Vec<_> = FILES.into_iter().filter(|path| *path != excluded_path).collect();
        let negated = format!("!{pattern}");
        for arguments in [json!({ "exclude": [pattern] }), json!({ "glob": negated })] {
            let rewritten = list_rewritten_files(&env, &mut client, arguments.clone());
            assert_eq!(rewritten, expected, "{arguments}");
        }
    }
}

#[test]
fn patterns_are_relative_to_directory_or_sandbox() {
    let env = create_tree();
    let mut client = env.serve();
    for (arguments, expected) in [
        (json!({ "glob": "!vendor/**", "directory": "web" }), "web/src/main.py"),
        (json!({ "exclude": ["web/vendor"], "directory": "src/../web" }), "web/src/main.py"),
        (json!({ "exclude": [env.path("src"), "vendor"], "directory": "web" }), "web/src/main.py"),
        (json!({ "exclude": ["*.*", "!lib.js"] }), "web/vendor/lib.js"),
        (json!({ "glob": "vendor/" }), "web/vendor/lib.js"),
        (json!({ "glob": "app/[slug]" }), "app/[slug]/page.tsx"),
    ] {
        assert_eq!(
            list_rewritten_files(&env, &mut client, arguments.clone()),
            [expected],
            "{arguments}"
        );
    }
    let invalid = json!({ "query": "old", "replacement": "new", "exclude": ["*.{js,ts"] });
    assert_contains!(client.call_err("replace-text", invalid), "not a valid glob");
}

#[test]
fn pattern_may_start_with_name_of_root() {
    let env = TestEnv::with_files([("d/a", "hit"), ("../out/d/a", "hit"), ("../out/e/a", "hit")]);
    let mut client = env.serve_with(["--root", "box", "--root", "out"]);
    for (pattern, expected) in [
        (json!("out/d"), "box/d/a\nout/e/a"),
        (json!("out"), "box/d/a"),
        (json!(env.outside_directory), "box/d/a"),
        (json!("d/a"), "out/e/a"),
    ] {
        let arguments = json!({ "query": "hit", "output": "files", "exclude": [pattern] });
        assert_eq!(client.call_ok("search-content", arguments), expected);
    }
}

#[test]
fn copy_excludes_literal_path() {
    let env = create_tree();
    let arguments = json!({ "filename": "app", "destination": "copy", "exclude": ["app/[slug]"] });
    env.serve().call_ok("copy-file", arguments);
    assert!(env.exists("copy/(shop)/[slug]/page.tsx") && !env.exists("copy/[slug]"));
}

#[test]
fn name_search_accepts_globs_and_paths() {
    let env = create_tree();
    let mut client = env.serve();
    for (arguments, expected) in [
        (json!({ "query": "package.{json,yaml}" }), "package.json"),
        (json!({ "query": "./src/main.py" }), "src/main.py"),
        (json!({ "query": env.path("src/main.py") }), "src/main.py"),
        (json!({ "query": "app/(shop)/[slug]/*.tsx" }), "app/(shop)/[slug]/page.tsx"),
        (json!({ "query": "RÉSUMÉ" }), NFD_NAME),
        (json!({ "query": "!urg" }), "!urgent/"),
        (json!({ "query": "main", "exclude": ["!web"] }), "src/main.py"),
    ] {
        assert_eq!(
            client.call_ok("search-files", arguments),
            format!("Found 1 file(s):\n{expected}")
        );
    }
}

#[test]
fn glob_that_selects_no_file_is_reported() {
    let env = create_tree();
    let mut client = env.serve();
    let search = |glob| json!({ "query": "absent", "glob": glob });
    assert_contains!(client.call_ok("search-content", search("*.rs")), "\"*.rs\" selects no file");
    assert!(!client.call_ok("search-content", search("*.py")).contains("selects no file"));
    let replace = json!({ "query": "old", "replacement": "new", "glob": "py" });
    assert_contains!(client.call_ok("replace-text", replace), "selects no file");
}

#[test]
fn version_control_metadata_is_never_rewritten() {
    let metadata_paths = [".svn/entries", ".hg/hgrc", "d/.jj/x", "d/.bzr/x", "e/.git"];
    let env = TestEnv::with_files(metadata_paths.map(|path| (path, "old")));
    let mut client = env.serve();
    for include_ignored in [false, true] {
        env.write("a", "old");
        let arguments =
            json!({ "query": "old", "replacement": "new", "include_ignored": include_ignored });
        assert_contains!(client.call_ok("replace-text", arguments), "in 1 file(s):\na: 1");
    }
    assert!(metadata_paths.iter().all(|path| env.read(path) == "old"));
}

#[test]
fn symlink_to_directory_is_reported() {
    let env = TestEnv::with_files([("api/a.md", "hit"), ("docs/b.md", "hit")]);
    env.link("docs/api", "../api");
    let mut client = env.serve();
    for (tool, mut arguments) in [
        ("search-content", json!({ "query": "hit", "glob": "*.md" })),
        ("search-files", json!({ "query": "*.md" })),
        ("list-files", json!({ "depth": 2 })),
        ("replace-text", json!({ "query": "hit", "replacement": "x" })),
    ] {
        arguments["directory"] = "docs".into();
        assert_contains!(
            client.call(tool, arguments).notices,
            "1 symlink (not followed): docs/api"
        );
    }
}

#[test]
fn skipped_files_share_one_short_remark() {
    let env = TestEnv::with_files([("a", "hit")]);
    for index in 0..10 {
        env.write(&format!("service{index}/.env"), "hit");
        env.write(&format!("image{index}.bin"), "\0\0\u{1}hit");
    }
    let notices = env.serve().call("search-content", json!({ "query": "hit" })).notices;
    assert_contains!(notices, "10 denied: service0/.env", "10 binary");
    assert!(notices.len() < 200 && notices.lines().count() == 1, "{notices}");
    assert_contains!(env.run(["audit", "--json"]).expect_success(), "service9/.env");
}
