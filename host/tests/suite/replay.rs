//! Replays this project's own git history through `apply-patch`.

use std::collections::{BTreeMap, BTreeSet};

use crate::prelude::*;

const DENY_RULES_OFF: &str = "[deny]\nsecrets = false\nruns_code = false\n";

/// Maps each path to its git mode and blob id.
type Tree = BTreeMap<String, String>;

/// The first-parent history of the repository.
struct History {
    /// The empty tree, and then each commit from the oldest.
    revisions: Vec<String>,
    /// The paths that are binary in any commit.
    binary_paths: BTreeSet<String>,
}

fn query_repository(arguments: &[&str]) -> String {
    run_git(get_repository_path(), arguments)
}

impl History {
    /// Returns `None` for a source archive or a shallow clone.
    fn load() -> Option<Self> {
        if !get_repository_path().join(".git").exists()
            || query_repository(&["rev-parse", "--is-shallow-repository"]).trim() == "true"
        {
            return None;
        }
        let empty_tree = query_repository(&["hash-object", "-t", "tree", "/dev/null"]);
        let commits = query_repository(&["rev-list", "--first-parent", "--reverse", "HEAD"]);
        let revisions = empty_tree.lines().chain(commits.lines()).map(String::from).collect();
        let statistics = query_repository(&[
            "log",
            "--first-parent",
            "--numstat",
            "--no-renames",
            "--format=",
            "-z",
        ]);
        let binary_paths = statistics.split('\0').filter_map(|line| line.strip_prefix("-\t-\t"));
        Some(Self { revisions, binary_paths: binary_paths.map(String::from).collect() })
    }

    fn read_patch(&self, old_revision: &str, new_revision: &str) -> String {
        let exclusions: Vec<_> =
            self.binary_paths.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        let mut arguments = vec!["diff", "--find-copies", old_revision, new_revision, "--"];
        arguments.extend(exclusions.iter().map(String::as_str));
        query_repository(&arguments)
    }

    fn read_tree(&self, revision: &str) -> Tree {
        let mut tree = Tree::new();
        for entry in query_repository(&["ls-tree", "-rz", revision]).split_terminator('\0') {
            let (description, path) = entry.split_once('\t').unwrap();
            if !self.binary_paths.contains(path) {
                tree.insert(path.into(), description.into());
            }
        }
        tree
    }

    /// Applies each commit in one call, and compares the root with that commit's tree.
    fn replay(&self, env: &TestEnv, client: &mut Client) {
        for [old_revision, new_revision] in self.revisions.array_windows() {
            let patch = self.read_patch(old_revision, new_revision);
            if !patch.is_empty() {
                client.call_ok("apply-patch", json!({ "patch": patch }));
            }
            assert_eq!(hash_root(env), self.read_tree(new_revision), "after {new_revision}");
        }
    }
}

/// Describes the root as `git ls-tree` would. Panics on an empty directory, which git never leaves.
fn hash_root(env: &TestEnv) -> Tree {
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(&env.root).min_depth(1) {
        let path = entry.unwrap().into_path();
        if path.is_dir() {
            assert!(path.read_dir().unwrap().next().is_some(), "{path:?} is empty");
        } else {
            paths.push(path.to_str().unwrap().to_owned());
        }
    }
    let mut arguments = vec!["hash-object", "--no-filters", "--"];
    arguments.extend(paths.iter().map(String::as_str));
    let root_prefix = format!("{}/", env.root.display());
    let mut tree = Tree::new();
    for (path, blob_id) in paths.iter().zip(query_repository(&arguments).lines()) {
        let path = path.strip_prefix(&root_prefix).unwrap();
        let mode = if env.get_mode(path) & 0o100 == 0 { "100644" } else { "100755" };
        tree.insert(path.into(), format!("{mode} blob {blob_id}"));
    }
    tree
}

#[test]
fn replayed_project_history_equals_git_trees_and_reverts() {
    let Some(history) = History::load() else {
        return report_skipped("the checkout has no git history");
    };
    let env = TestEnv::new();
    env.configure(DENY_RULES_OFF);
    let mut client = env.serve();
    history.replay(&env, &mut client);

    let patch = client.collect_pages("show-changes", json!({})).concat();
    assert_eq!(take_snapshot(reverse_patch_in_copy(&env.root, &patch).path()), BTreeMap::new());
    client.call_ok("undo", json!({ "since": "start" }));
    assert_eq!(take_snapshot(&env.root), BTreeMap::new());
}
