//! The formats and errors of `apply-patch`.

use crate::prelude::*;

const HEADER: &str = "--- a/f\n+++ b/f\n";

fn wrap_begin_patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}*** End Patch")
}

/// Applies `patch` to a file `f` with the content `original`, and returns the new content.
#[track_caller]
fn patch_file(env: &TestEnv, client: &mut Client, original: &[u8], patch: &str) -> Vec<u8> {
    env.write("f", original);
    client.call_ok("apply-patch", json!({ "patch": patch }));
    fs::read(env.path("f")).unwrap()
}

#[test]
fn unified_hunks_apply_despite_wrong_numbers() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (original, hunks, expected) in [
        ("a\nb\nc\n", "@@ -90,7 +90,9 @@\n b\n-c\n+C\n", "a\nb\nC\n"),
        ("a\nb\nc\n", "@@ -1 +1 @@\n-a\n+A\n b\n-c\n+C\n\n\n", "A\nb\nC\n"),
        ("a\nb\nc\n", "@@\n-c\n+C\n@@ ... @@\n-a\n+A", "A\nb\nC\n"),
        ("x\nx\nx\n", "@@ -2 +2 @@\n-x\n+y\n", "x\ny\nx\n"),
        ("x\nx\nx\ny\n", "@@\n x\n x\n-y\n+z\n", "x\nx\nx\nz\n"),
        ("a\nb\nc\nd\n", "@@\n a\n b\n-c\n+C\n@@\n+0\n b\n", "a\n0\nb\nC\nd\n"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n", "a\n\nB\n"),
        ("a\nb\n", "@@ -1,0 +2 @@\n+new\n", "a\nnew\nb\n"),
        ("a\nb", "@@\n-b\n+B\n", "a\nB"),
        ("a\nb", "@@\n b\n+c\n", "a\nb\nc"),
        ("-- a\nb\n", "@@ -1 +1 @@\n--- a\n+++ b\n", "++ b\nb\n"),
        ("a\r\nb\r\n", "@@ -1,2 +1,3 @@\n a\n+new\n b\n", "a\r\nnew\r\nb\r\n"),
        ("\u{feff}a\n", "@@ -1 +1 @@\n-a\n+A\n", "\u{feff}A\n"),
    ] {
        let actual =
            patch_file(&env, &mut client, original.as_bytes(), &format!("{HEADER}{hunks}"));
        assert_eq!(String::from_utf8(actual).unwrap(), expected, "{hunks}");
    }
}

#[test]
fn header_variants_and_surrounding_text_are_accepted() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for patch in [
        "Here it is:\n```diff\n--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n-a\n+b\n```\n- a remark\n",
        "--- f.orig\t2026-01-01 10:00:00\n+++ f\t2026-01-02 10:00:00\n@@ -1 +1 @@\n-a\n+b\n",
        "diff -ru old/f new/f\n--- old/f\n+++ new/f\n@@ -1 +1 @@\n-a\n+b\nOnly in old: g\n",
        "--- ./f\r\n+++ ./f\r\n@@ -1 +1 @@\r\n-a\r\n+b\r\n",
        "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-a\n+c\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-c\n+b\n",
        "```\n*** Begin Patch\n*** Update File: f\n-a\n+b\n\n*** End Patch\n```\n",
    ] {
        assert_eq!(patch_file(&env, &mut client, b"a\n", patch), b"b\n", "{patch}");
    }
}

#[test]
fn epoch_timestamp_marks_created_or_deleted_file() {
    let env = TestEnv::with_files([("f", "a\n")]);
    let patch = "--- old/f\t2026-01-01 10:00:00\n+++ new/f\t1970-01-01 00:00:00\n@@ -1 +0,0 @@\n-a\n\
        --- old/g\t1970-01-01 00:00:00\n+++ new/g\t2026-01-01 10:00:00\n@@ -0,0 +1 @@\n+b\n";
    env.serve().call_ok("apply-patch", json!({ "patch": patch }));
    assert!(!env.exists("f"));
    assert_eq!(env.read("g"), "b\n");
}

#[test]
fn patch_preserves_encoding() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let patch = format!("{HEADER}@@ -1 +1 @@\n-un café très chaud\n+un thé très chaud\n");
    let actual = patch_file(&env, &mut client, b"un caf\xe9 tr\xe8s chaud\r\n", &patch);
    assert_eq!(actual, b"un th\xe9 tr\xe8s chaud\r\n");
    let encode = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let actual = patch_file(&env, &mut client, &encode("\u{feff}un café très chaud\r\n"), &patch);
    assert_eq!(actual, encode("\u{feff}un thé très chaud\r\n"));
}

#[test]
fn begin_patch_anchors_select_position() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let original = "class A\n f\n  x\nclass B\n f\n  x\nclass C\n  x\n";
    for (hunks, expected) in [
        ("@@ class B\n@@ f\n-  x\n+  y\n", "class A\n f\n  x\nclass B\n f\n  y\nclass C\n  x\n"),
        ("@@\n-  x\n+  y\n*** End of File\n", "class A\n f\n  x\nclass B\n f\n  x\nclass C\n  y\n"),
        ("@@\n-class C\n@@\n-  x\n", "class A\n f\n  x\nclass B\n f\n  x\n"),
        ("@@ class C\n+ g\n", "class A\n f\n  x\nclass B\n f\n  x\nclass C\n g\n  x\n"),
    ] {
        let patch = wrap_begin_patch(&format!("*** Update File: f\n{hunks}"));
        let actual = patch_file(&env, &mut client, original.as_bytes(), &patch);
        assert_eq!(String::from_utf8(actual).unwrap(), expected, "{hunks}");
    }
}

#[test]
fn one_undo_reverts_patch_of_several_files() {
    let env = TestEnv::with_files([("old/deep/a", "a\n"), ("b", "b\n"), ("c", "c\n")]);
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    let patch = wrap_begin_patch(
        "*** Add File: new/n\n+n\n*** Delete File: old/deep/a\n\
         *** Update File: b\n*** Move to: new/b\n@@\n-b\n+B\n*** Update File: c\n@@\n+d\n",
    );
    client.call_ok("apply-patch", json!({ "patch": patch, "dry_run": true }));
    assert_eq!(take_snapshot(&env.root), before);
    assert_eq!(
        client.call_ok("apply-patch", json!({ "patch": patch })),
        "Patched 4 file(s):\nCreated new/n (+1 -0)\nDeleted old/deep/a\n\
         Moved b -> new/b (+1 -1)\nModified c (+1 -0)"
    );
    assert_eq!(["new/n", "new/b", "c"].map(|path| env.read(path)), ["n\n", "B\n", "c\nd\n"]);
    assert!(!env.exists("old") && !env.exists("b"));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn renames_swap_binary_files() {
    let env = TestEnv::with_files([("a", "\0a"), ("b", "\0b")]);
    let patch = "diff --git a/a b/b\nrename from a\nrename to b\n\
        diff --git a/b b/a\nrename from b\nrename to a\n";
    env.serve().call_ok("apply-patch", json!({ "patch": patch }));
    assert_eq!([env.read("a"), env.read("b")], ["\0b", "\0a"]);
    assert_eq!(take_snapshot(&env.root).len(), 2);
}

#[test]
fn invalid_patch_names_cause_and_changes_nothing() {
    let env = TestEnv::with_files([("f", "x\nx\n  y\n"), ("ok", "1\n"), (".env", "K=1\n")]);
    env.write("../out/secret", "s\n");
    env.link("alias", "ok");
    let before = take_snapshot(&env.temp_directory.join("box"));
    let mut client = env.serve();
    let modify = |hunks: &str| format!("{HEADER}{hunks}");
    let create = |path: &str| format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+n\n");
    for (patch, expected) in [
        (modify("@@ -9 +9 @@\n-x\n+z\n"), "f: hunk 1 failed: its context matches more than once"),
        (modify("@@ -1 +1 @@\n-x\n+z\n@@ -3 +3 @@\n-y\n+z\n"), "f: hunk 2 failed"),
        (modify("@@\n-  y\n+a\n@@\n-  y\n+b\n"), "f: hunk 1 and hunk 2 both change line 3"),
        (modify("@@ -1 +1 @@\n-x\n+z\nx\n-  y\n"), "f: hunk 1 is invalid: line 11"),
        (modify("@@ -1,3 +1,4 @@\n+z\n"), "it has no context"),
        (modify("@@\n-  y\n\\ No newline at end of file\n"), "expects no newline"),
        (modify(""), "f: the patch has no hunk"),
        (
            "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n".into(),
            "f has lines that the patch does not",
        ),
        ("--- a/gone\n+++ b/gone\n@@\n-x\n".into(), "gone: no such file"),
        ("--- a/alias\n+++ b/alias\n@@\n+0\n 1\n".into(), "ok and alias are the same file"),
        (create("b/f"), "f already exists"),
        (create("b/f/g"), "its parent f is a file"),
        (create("b/../out/new"), "outside the root"),
        (create("/new"), "must be relative"),
        (create("b/.git/hooks/pre-commit"), "not permitted"),
        ("--- a/.env\n+++ b/.env\n@@\n-K=2\n".into(), "not permitted"),
        ("diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(), "binary patch"),
        ("diff --git a/l b/l\nnew file mode 120000\n".into(), "symlink"),
        ("diff --git a/alias b/alias\nindex 1..2 120000\n".into(), "symlink"),
    ] {
        let patch = format!("--- a/ok\n+++ b/ok\n@@ -1 +1 @@\n-1\n+2\n{patch}");
        let error = client.call_err("apply-patch", json!({ "patch": patch }));
        assert_contains!(error, expected);
        assert!(!error.contains("K=1"));
    }
    for (patch, expected) in [
        (wrap_begin_patch("*** Update File: f\n@@\n-x\n+z\n"), "matches more than once"),
        (wrap_begin_patch("*** Update File: f\n@@ none\n-  y\n"), "no line equals"),
        (wrap_begin_patch("*** Add File: n\n+a\nb\n"), "n: hunk 1 is invalid: line 4"),
        ("*** Begin Patch\n*** Add File: n\n+a\n".into(), "does not end with"),
        ("@@ -1 +1 @@\n-x\n".into(), "has no `--- a/PATH`"),
        (String::new(), "names no file"),
    ] {
        assert_contains!(client.call_err("apply-patch", json!({ "patch": patch })), expected);
    }
    assert_eq!(take_snapshot(&env.root), before);
    assert!(!env.exists("../out/new"));
}

/// A search for each hunk separately would exceed the call's time limit.
#[test]
fn many_misnumbered_hunks_apply_to_large_file() {
    const HUNK_COUNT: usize = 30_000;
    let build_text = |word: &str| -> String {
        (0..HUNK_COUNT).map(|index| format!("}}\n}}\n}}\n{word} {index}\n")).collect()
    };
    let hunks: String = (0..HUNK_COUNT)
        .map(|index| format!("@@ -1,2 +1,2 @@\n }}\n-old {index}\n+new {index}\n"))
        .collect();
    let env = TestEnv::new();
    let mut client = env.serve();
    for patch in
        [format!("{HEADER}{hunks}"), wrap_begin_patch(&format!("*** Update File: f\n{hunks}"))]
    {
        let actual = patch_file(&env, &mut client, build_text("old").as_bytes(), &patch);
        assert!(actual == build_text("new").as_bytes());
    }
}

#[cfg(unix)]
#[test]
fn executable_bit_follows_read_bits_and_is_undone() {
    let env = TestEnv::with_files([("binary", "\0"), ("empty", "")]);
    env.set_mode("binary", 0o640);
    env.set_mode("empty", 0o755);
    let mut client = env.serve();
    let patch = "diff --git a/binary b/binary\nold mode 100644\nnew mode 100755\n\
        diff --git a/empty b/empty\nold mode 100755\nnew mode 100644\n";
    client.call_ok("apply-patch", json!({ "patch": patch }));
    assert_eq!([env.get_mode("binary"), env.get_mode("empty")], [0o750, 0o644]);
    assert_eq!(env.read("binary"), "\0");
    client.call_ok("undo", json!({}));
    assert_eq!([env.get_mode("binary"), env.get_mode("empty")], [0o640, 0o755]);

    for (executable, expected) in [(Some(true), 0o700), (None, 0o700), (Some(false), 0o600)] {
        let arguments = json!({ "filename": "run", "content": "", "overwrite": true, "executable": executable });
        client.call_ok("create-file", arguments);
        assert_eq!(env.get_mode("run") & 0o700, expected);
    }
}
