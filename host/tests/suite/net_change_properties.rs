//! Checks `show-changes` and `undo` with `since` against git, on seeded random call sequences.

use std::path::Path;

use fastrand::Rng;

use crate::prelude::*;

const ROUND_COUNT: u64 = 120;
const PATHS: [&str; 11] = [
    "a",
    "a/b",
    "a/b/c",
    "b",
    "b/a",
    "d",
    "d/e",
    "d/e/f.txt",
    "d/g.txt",
    "with space/界 y",
    "z\"q",
];
const LINES: [&str; 7] =
    ["\n", "x\n", "x\r\n", "-- a/z\n", "@@ -1 +1 @@\n", "é界\n", "no line break"];

fn generate_text(rng: &mut Rng) -> String {
    (0..rng.usize(..12)).map(|_| rng.choice(LINES).unwrap()).collect()
}

/// Many of these calls fail, which must leave no trace either.
fn make_random_call(rng: &mut Rng, client: &mut Client) -> Reply {
    let filename = rng.choice(PATHS).unwrap();
    let destination = rng.choice(PATHS).unwrap();
    let content = generate_text(rng);
    let transfer = json!({ "filename": filename, "destination": destination, "overwrite": true });
    match rng.u8(..10) {
        0 | 1 => client.call(
            "create-file",
            json!({ "filename": filename, "content": content, "overwrite": true, "executable": rng.u8(..4) == 0 }),
        ),
        2 => client.call("append-file", json!({ "filename": filename, "content": content })),
        3 => client.call("replace-text", json!({ "query": "x", "replacement": "y x" })),
        4..7 => client.call("move-file", transfer),
        7 => client.call("copy-file", transfer),
        8 => client.call("delete-file", json!({ "filename": filename, "recursive": true })),
        _ => client.call("undo", json!({})),
    }
}

/// Describes what git tracks: files, symlinks and the executable bit.
fn describe_files(root: &Path) -> Vec<String> {
    use std::os::unix::fs::PermissionsExt;

    let describe_entry = |(path, entry)| match entry {
        SnapshotEntry::File(bytes, permissions) => {
            Some(format!("{path:?} {:o} {}", permissions.mode() & 0o100, bytes.escape_ascii()))
        }
        SnapshotEntry::Symlink(target) => Some(format!("{path:?} -> {target:?}")),
        _ => None,
    };
    take_snapshot(root).into_iter().filter_map(describe_entry).collect()
}

#[test]
fn reversed_diff_and_undo_since_both_restore_start() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let mut nonempty_count = 0;
    for seed in 0..ROUND_COUNT {
        let mut rng = Rng::with_seed(seed);
        if let Some(path) = rng.choice(PATHS).filter(|_| seed % 4 == 0) {
            _ = std::os::unix::fs::symlink("missing/target", env.path(path));
        }
        let start = take_snapshot(&env.root);
        let start_files = describe_files(&env.root);
        let marker = json!({ "directory": format!("round-{seed}") });
        let since = client.call("create-directory", marker).call_id();
        let mut calls = Vec::new();
        for _ in 0..rng.usize(1..14) {
            calls.push(make_random_call(&mut rng, &mut client).text);
            // An undo must not reach into an earlier round.
            if !env.exists(&format!("round-{seed}")) {
                break;
            }
        }
        let context = format!("seed {seed}: {calls:#?}");

        let patch = client.collect_pages("show-changes", json!({ "since": since })).concat();
        if patch == "No changes." {
            assert_eq!(describe_files(&env.root), start_files, "{context}");
        } else {
            nonempty_count += 1;
            let copy = reverse_patch_in_copy(&env.root, &patch);
            assert_eq!(describe_files(copy.path()), start_files, "{context}\n{patch}");
        }

        let end = take_snapshot(&env.root);
        let undo = client.call("undo", json!({ "since": since }));
        assert!(!undo.is_error, "{context}\n{}", undo.full_text());
        assert_eq!(take_snapshot(&env.root), start, "{context}");
        client.call_ok("undo", json!({ "id": undo.call_id() }));
        assert_eq!(take_snapshot(&env.root), end, "{context}");
    }
    assert!(nonempty_count > ROUND_COUNT / 2, "{nonempty_count} rounds changed a file");
}
