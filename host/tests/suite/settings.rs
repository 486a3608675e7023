//! The `settings` import, and the page size that the built-in tools take from it.

use crate::prelude::*;

#[test]
fn tool_receives_only_its_own_settings() {
    let env = TestEnv::new();
    env.configure("[tools.other.settings]\ntoken = 'x'");
    assert_eq!(env.serve_probe().probe("settings; page-bytes"), "{}\n31744");
    env.configure(
        "[limits]\npage_kib = 8\n[tools.probe]\nlimits = { page_kib = 16 }\n\
         settings = { name = 'é', since = 2026-01-02, nested = { list = [1, 2.5, true] } }",
    );
    let mut client = env.serve();
    let settings: Value = serde_json::from_str(&client.probe("settings")).unwrap();
    let nested = json!({ "list": [1, 2.5, true] });
    assert_eq!(settings, json!({ "name": "é", "since": "2026-01-02", "nested": nested }));
    assert_eq!(client.probe("page-bytes"), "16384");
    let report = env.run(["inspect", "probe"]).expect_success();
    assert_contains!(report, "file-manager:settings/settings@0.1.0", "16 KiB per page");
}

#[cfg(target_os = "linux")]
#[test]
fn region_comes_from_locale() {
    let env = TestEnv::new();
    env.install("probe");
    for (locale, expected) in
        [("de_AT.UTF-8", Some("AT")), ("sr_RS@latin", Some("RS")), ("C.UTF-8", None), ("pl", None)]
    {
        assert_eq!(env.serve_in_locale(locale).probe("region"), format!("{expected:?}"));
    }
}

#[test]
fn invalid_page_size_or_settings_is_rejected() {
    let env = TestEnv::new();
    for (config, expected) in [
        ("[limits]\npage_kib = 3", "`page_kib` is 3; expected 4 to 1024"),
        ("[tools.read-file.limits]\npage_kib = 1025", "`page_kib` is 1025"),
        ("[tools.probe.settings]\nratio = nan", "JSON cannot represent"),
    ] {
        env.configure(config);
        assert_contains!(env.run(["inspect"]).expect_failure(), expected);
    }
}

#[test]
fn every_reply_fits_page_size() {
    let env = TestEnv::with_files([("long", "a line that is long enough\n".repeat(3000))]);
    let paths = Vec::from_iter((0..200).map(|index| format!("d/{index:03}{}.a", "n".repeat(240))));
    for path in &paths {
        env.write(path, "line\n");
    }
    let replace_all = json!([{ "old_text": "a line", "new_text": "x", "replace_all": true }]);
    let calls = [
        ("read-file", json!({ "filename": "long" })),
        ("read-file", json!({ "filename": "long", "base64": true })),
        ("read-multiple-files", json!({ "filenames": paths })),
        ("read-multiple-files", json!({ "filenames": ["long"] })),
        ("list-files", json!({ "directory": "d" })),
        ("list-files", json!({ "directory": "d", "sort": "size" })),
        ("search-files", json!({ "query": "*.a", "limit": 1000 })),
        ("search-content", json!({ "query": "line", "limit": 1000 })),
        ("edit-file", json!({ "filename": "long", "edits": replace_all, "dry_run": true })),
        ("replace-text", json!({ "query": "line", "replacement": "x", "dry_run": true })),
        ("organize-files", json!({ "directory": "d", "dry_run": true })),
    ];
    for (config, max_bytes) in [("", 32_000), ("[limits]\npage_kib = 4", 4096)] {
        env.configure(config);
        let mut client = env.serve();
        for (tool, arguments) in &calls {
            let reply = client.call(tool, arguments.clone());
            let page_bytes = reply.text.len() + reply.notices.len();
            assert!(!reply.is_error, "{}", reply.full_text());
            assert!(page_bytes <= max_bytes, "{tool} returned {page_bytes} bytes");
            assert!(page_bytes > max_bytes / 8, "{tool} returned only {page_bytes} bytes");
        }
        let pages = client.collect_pages("list-files", json!({ "directory": "d", "sort": "size" }));
        assert_eq!(pages.join("\n").lines().count(), paths.len());
    }
}

#[test]
fn cursor_with_long_path_fits_page_size() {
    let env = TestEnv::new();
    let directory = vec!["d".repeat(250); 3].join("/");
    env.write(&format!("{directory}/a"), "x\n".repeat(20));
    env.configure("[limits]\npage_kib = 4");
    let mut client = env.serve();
    let reply = client.call("search-content", json!({ "query": "x" }));
    assert!(reply.cursor().is_some() && reply.full_text().len() <= 4096);
    let pages = client.collect_pages("search-content", json!({ "query": "x" }));
    assert_eq!(pages.join("\n").lines().count(), 20);
}
