//! Compares `apply-patch` with git, on seeded random changes to random trees.

use fastrand::Rng;

use crate::prelude::*;

const ROUND_COUNT: u64 = 80;
const PATHS: [&str; 12] = [
    "a",
    "a/b",
    "a/b/c",
    "b",
    "b/a",
    "d/e/f.txt",
    "d/g.txt",
    "with space/x b/y",
    "界.txt",
    "quote\"d",
    "tab\there",
    "z",
];
const LINES: [&str; 12] = [
    "",
    "x",
    "x",
    " y",
    "-- a/z",
    "++ b/z",
    "- ",
    "@@ -1 +1 @@",
    "```",
    "é界",
    "\\ z",
    "*** Begin Patch",
];
const DIFF_OPTIONS: [&[&str]; 6] = [
    &["--no-renames"],
    &["--find-renames"],
    &["--find-copies-harder"],
    &["--no-prefix"],
    &["--unified=1"],
    &["--unified=8"],
];

fn generate_line(rng: &mut Rng, crlf_probability: f32) -> String {
    let ending = if rng.f32() < crlf_probability { "\r\n" } else { "\n" };
    if rng.bool() {
        return format!("line {}{ending}", rng.u32(..1000));
    }
    format!("{}{ending}", rng.choice(LINES).unwrap())
}

fn mutate_text(rng: &mut Rng, text: &str) -> String {
    let crlf_probability = rng.choice([0.0, 0.0, 0.5, 1.0]).unwrap();
    let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    for _ in 0..rng.usize(..4) {
        let start = rng.usize(..=lines.len());
        let end = lines.len().min(start + rng.usize(..3));
        let max_line_count = if lines.is_empty() { 40 } else { 4 };
        let line_count = rng.usize(..max_line_count);
        lines.splice(start..end, (0..line_count).map(|_| generate_line(rng, crlf_probability)));
    }
    let text = lines.concat();
    match rng.u8(..12) {
        0 | 1 => text.trim_suffix("\n").into(),
        2 => format!("\u{feff}{}", text.replace('\u{feff}', "")),
        3 => text.replace('\u{feff}', ""),
        4 => text.replace("\r\n", "\n"),
        5 => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        _ => text,
    }
}

/// Removes `path`, the files beneath it, and any file that is its ancestor.
fn clear_path(source: &TestEnv, path: &str) {
    _ = fs::remove_dir_all(source.path(path));
    for ancestor in std::path::Path::new(path).ancestors() {
        _ = fs::remove_file(source.root.join(ancestor));
    }
}

fn mutate_tree(rng: &mut Rng, source: &TestEnv) {
    for _ in 0..rng.usize(1..8) {
        let path = rng.choice(PATHS).unwrap();
        let text = fs::read_to_string(source.path(path)).unwrap_or_default();
        let destination = if rng.u8(..3) == 0 { rng.choice(PATHS).unwrap() } else { path };
        if rng.bool() {
            clear_path(source, path);
        }
        if rng.u8(..6) > 0 {
            clear_path(source, destination);
            source.write(destination, mutate_text(rng, &text));
            source.set_mode(destination, if rng.u8(..4) == 0 { 0o755 } else { 0o644 });
        }
    }
}

#[test]
fn git_diff_of_random_trees_gives_same_tree() {
    let source = TestEnv::without_cache();
    let git_directory = format!("--git-dir={}", source.outside_directory.display());
    let run_source_git = |arguments: &[&str]| {
        run_git(&source.root, &[&[&*git_directory, "--work-tree=."], arguments].concat())
    };
    run_source_git(&["init", "--quiet"]);
    let env = TestEnv::new();
    let mut client = env.serve();
    for seed in 0..ROUND_COUNT {
        let mut rng = Rng::with_seed(seed);
        mutate_tree(&mut rng, &source);
        run_source_git(&["add", "--all"]);
        run_source_git(&["clean", "-dfq"]);
        run_source_git(&["commit", "--allow-empty", "--message=Change\n\n- one\n+ two"]);
        let command: &[&str] =
            if rng.bool() { &["show", "--format="] } else { &["format-patch", "-1", "--stdout"] };
        let patch = run_source_git(&[command, rng.choice(DIFF_OPTIONS).unwrap()].concat());
        if !patch.contains("diff --git") {
            continue;
        }
        let before = take_snapshot(&env.root);
        for dry_run in [true, false] {
            assert_eq!(take_snapshot(&env.root), before);
            let reply = client.call("apply-patch", json!({ "patch": patch, "dry_run": dry_run }));
            assert!(!reply.is_error, "seed {seed}: {}\n{patch}", reply.full_text());
        }
        assert_eq!(describe_tree(&env), describe_tree(&source), "seed {seed}:\n{patch}");
    }
}

/// Lists each entry with its content and its owner's permissions, which no usual umask affects.
fn describe_tree(env: &TestEnv) -> Vec<String> {
    let describe_entry = |path: std::path::PathBuf| {
        let content = fs::read_to_string(env.root.join(&path)).ok();
        format!("{path:?} {:o} {content:?}", env.get_mode(path.to_str().unwrap()) & 0o700)
    };
    take_snapshot(&env.root).into_keys().map(describe_entry).collect()
}
