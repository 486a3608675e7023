//! The filters of `search-files`, and directory sizes.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::prelude::*;

const DAY: Duration = Duration::from_hours(24);

/// Returns the lines of a `search-files` result after its heading, joined by spaces.
#[track_caller]
fn find_paths(client: &mut Client, arguments: Value) -> String {
    let text = client.call_ok("search-files", arguments);
    text.lines().skip(1).collect::<Vec<_>>().join(" ")
}

/// Reduces each line with details to `path=size`.
fn extract_sizes(text: &str) -> Vec<String> {
    let rows = text.lines().filter_map(|line| line.rsplit_once('\t'));
    rows.map(|(columns, _)| columns.replace('\t', "=")).collect()
}

fn create_project() -> TestEnv {
    let files = [
        (".git/objects/pack", 3000),
        ("node_modules/a/index.js", 4000),
        ("node_modules/a/lib/b.js", 5000),
        ("src/main.rs", 100),
        ("src/nested/node_modules/c.js", 200),
        ("src-old/main.rs", 50),
        ("target/debug/app", 7000),
        ("video.mp4", 6000),
    ];
    let env = TestEnv::with_files(files.map(|(path, size)| (path, "x".repeat(size))));
    env.write(".gitignore", "target\n");
    env
}

#[test]
fn search_filters_by_modification_time() {
    let env = TestEnv::with_files([
        ("Screenshots/Screenshot 1.png", ""),
        ("Screenshots/Screenshot 2.png", ""),
        ("notes.txt", ""),
    ]);
    env.set_mtime("Screenshots/Screenshot 1.png", SystemTime::now() - 370 * DAY);
    env.set_mtime("Screenshots/Screenshot 2.png", SystemTime::now() - 360 * DAY);
    // 2001-09-09T01:46:40Z
    env.set_mtime("notes.txt", UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    let mut client = env.serve();
    let older = "Screenshots/Screenshot 1.png";
    let newer = "Screenshots/Screenshot 2.png";
    for (arguments, expected) in [
        (json!({ "query": "screenshot", "modified_before": "1y" }), older),
        (json!({ "type": "file", "modified_after": "365d" }), newer),
        (json!({ "modified_after": "2 years ago", "modified_before": "12mo" }), older),
        (json!({ "modified_after": "1h" }), "Screenshots/"),
        (json!({ "modified_before": "2001-09-10" }), "notes.txt"),
        (json!({ "modified_before": "2001-09-09" }), ""),
        (json!({ "modified_before": "2001-09-09T03:46:40+02:00" }), ""),
        (json!({ "query": "notes", "modified_after": "2001-09-09T01:46:40Z" }), "notes.txt"),
        (json!({ "query": "", "type": "directory", "modified_after": "" }), "Screenshots/"),
    ] {
        assert_eq!(find_paths(&mut client, arguments.clone()), expected, "{arguments}");
    }
    let newest_first = find_paths(&mut client, json!({ "type": "file", "sort": "modified" }));
    assert_eq!(newest_first, format!("{newer} {older} notes.txt"));
    let reply = client.call("search-files", json!({ "modified_before": "2001-09-10" }));
    assert_eq!(reply.notices, "Modified before 2001-09-10T00:00:00Z.");
}

#[test]
fn search_filters_and_sorts_by_size() {
    let env = create_project();
    let mut client = env.serve();
    for (arguments, expected) in [
        (json!({ "min_size": "6KB" }), "video.mp4"),
        (json!({ "min_size": "6KiB" }), ""),
        (json!({ "min_size": 50, "max_size": "100" }), "src/main.rs src-old/main.rs"),
        (json!({ "type": "directory", "min_size": "7 kb" }), "node_modules/ target/"),
        (
            json!({ "min_size": "5k", "include_ignored": true, "sort": "size" }),
            "target/debug/app video.mp4 node_modules/a/lib/b.js",
        ),
    ] {
        assert_eq!(find_paths(&mut client, arguments.clone()), expected, "{arguments}");
    }
    let text = client.call_ok("search-files", json!({ "query": "node_modules", "details": true }));
    assert_eq!(extract_sizes(&text), ["node_modules/=9000", "src/nested/node_modules/=200"]);
    let arguments = json!({ "query": "*.rs", "sort": "size", "limit": 1 });
    assert_eq!(
        client.collect_pages("search-files", arguments),
        ["Found 1+ file(s):\nsrc/main.rs", "Found 1 file(s):\nsrc-old/main.rs"]
    );
}

#[test]
fn filters_apply_in_a_parallel_search() {
    let env = TestEnv::new();
    for index in 0..5000 {
        env.write(&format!("{}/{index}", index / 500), if index % 2000 == 999 { "xx" } else { "" });
    }
    assert_eq!(find_paths(&mut env.serve(), json!({ "min_size": 1 })), "1/999 5/2999 9/4999");
}

#[test]
fn invalid_filter_names_argument_and_value() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (arguments, expected) in [
        (json!({ "modified_after": "last week" }), "modified_after \"last week\""),
        (json!({ "modified_before": "2026-02-30" }), "modified_before \"2026-02-30\""),
        (json!({ "modified_before": "19000y" }), "modified_before \"19000y\""),
        (json!({ "modified_after": "1d", "modified_before": "1y" }), "must be earlier"),
        (json!({ "min_size": "huge" }), "min_size \"huge\""),
        (json!({ "max_size": -1 }), "max_size \"-1\""),
        (json!({ "min_size": "2KB", "max_size": 5 }), "min_size (2000 bytes)"),
        (json!({ "type": "socket" }), "`type`"),
        (json!({}), "query is empty"),
    ] {
        assert_contains!(client.call_err("search-files", arguments), expected);
    }
}

#[test]
fn search_without_match_offers_closest_names() {
    let env = TestEnv::with_files([("docs/Invoice-2026.pdf", ""), ("src/config.rs", "")]);
    let mut client = env.serve();
    for (query, expected) in [
        ("invocie", "Closest names: docs/Invoice-2026.pdf"),
        ("confg.rs", "Closest names: src/config.rs"),
        ("*.pfd", "Closest names: docs/Invoice-2026.pdf"),
        ("zebra", ""),
    ] {
        let reply = client.call("search-files", json!({ "query": query }));
        assert_eq!(reply.text, format!("No files matching \"{query}\" found."));
        assert_eq!(reply.notices, expected);
    }
    let reply = client.call("search-files", json!({ "query": "config", "min_size": 1 }));
    assert_contains!(reply.notices, "The filters reject", "src/config.rs");
}

#[test]
fn directories_rank_by_total_size_including_ignored_files() {
    let env = create_project();
    env.link("src/link", "../target");
    let mut client = env.serve();
    let text = client.call_ok("list-files", json!({ "sort": "size", "details": true }));
    assert_eq!(
        extract_sizes(&text).join(" "),
        "node_modules/=9000 target/=7000 video.mp4=6000 .git/=3000 src/=300 src-old/=50 .gitignore=7"
    );
    let reply = client.call("list-files", json!({ "sort": "size", "limit": 2 }));
    assert_eq!(reply.text, "node_modules/\ntarget/");
    assert_contains!(reply.notices, "Total bytes: node_modules/ 9000, target/ 7000.");
}

#[test]
fn nested_totals_are_equal_in_every_order_and_on_every_page() {
    let env = create_project();
    let mut client = env.serve();
    for sort in ["name", "size", "modified"] {
        for limit in [1, 100] {
            let arguments = json!({
                "depth": 3, "details": true, "include_ignored": true, "sort": sort, "limit": limit,
            });
            let mut sizes =
                extract_sizes(&client.collect_pages("list-files", arguments).join("\n"));
            sizes.retain(|size| size.contains("/=") && size.starts_with(['n', 's']));
            sizes.sort();
            assert_eq!(
                sizes.join(" "),
                "node_modules/=9000 node_modules/a/=9000 node_modules/a/lib/=5000 src-old/=50 \
                 src/=300 src/nested/=200 src/nested/node_modules/=200"
            );
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn incomplete_total_is_marked_as_lower_bound() {
    use std::os::unix::ffi::OsStrExt;

    let env = TestEnv::with_files([("a/b/file", "123"), ("a/c/file", "1")]);
    fs::write(env.path("a/b").join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "12").unwrap();
    let reply = env.serve().call("list-files", json!({ "depth": 2, "details": true }));
    assert_eq!(extract_sizes(&reply.text), ["a/=4+", "a/b/=3+", "a/c/=1"]);
    assert_contains!(reply.notices, "the total is a lower bound): a, a/b");
}
