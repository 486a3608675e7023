//! Compares the files that a search selects with those of ripgrep, on random trees and rules.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::git_ignore::{isolate_git_config, serve_isolated};
use crate::prelude::*;

const TREE_COUNT: u64 = 40;
const QUERIES_PER_TREE: usize = 4;
const DIRECTORY_NAMES: [&str; 4] = ["a", "b", "dist", ".cache"];
const FILE_NAMES: [&str; 6] = ["x.js", "y.js", "x.log", "z.md", ".hidden", "build"];
const NAME_GLOBS: [&str; 12] = [
    "a", "b/", "dist", "dist/", "build/", "*.js", "*.log", "x.*", "[xz].*", "?.md", ".c*", "build",
];
const PATH_GLOBS: [&str; 9] =
    ["/a", "/x.js", "a/b", "a/*.js", "dist/**", "**/b/*.log", "a/**/x.*", "*/dist/", "/b/*"];
/// Each is a glob of files, since ripgrep does not select the contents of a directory.
const INCLUDE_GLOBS: [&str; 7] = ["*.js", "*.{md,log}", "x.*", "a/*.js", "a/**", "**/b/*", "build"];

fn choose_glob(random: &mut Rng) -> &'static str {
    if random.bool() { random.choice(NAME_GLOBS) } else { random.choice(PATH_GLOBS) }.unwrap()
}

fn generate_rules(random: &mut Rng, choose: impl Fn(&mut Rng) -> String) -> String {
    let mut rules = String::new();
    for _ in 0..random.usize(..4) {
        let negation = if random.u8(..3) == 0 { "!" } else { "" };
        rules += &format!("{negation}{}\n", choose(random));
    }
    rules
}

fn create_random_tree(env: &TestEnv, random: &mut Rng) {
    let choose_any = |random: &mut Rng| choose_glob(random).to_owned();
    let choose_name = |random: &mut Rng| random.choice(NAME_GLOBS).unwrap().to_owned();
    for _ in 0..40 {
        let mut directory = String::new();
        for _ in 0..random.usize(..4) {
            directory.extend([random.choice(DIRECTORY_NAMES).unwrap(), "/"]);
        }
        env.write(&format!("{directory}{}", random.choice(FILE_NAMES).unwrap()), "needle");
        let rules_name = match random.u8(..30) {
            0..5 => ".gitignore",
            5 => ".ignore",
            6 if !directory.is_empty() => ".git/info/exclude",
            _ => continue,
        };
        env.write(&format!("{directory}{rules_name}"), generate_rules(random, choose_any));
    }
    // ripgrep anchors the global excludes at its working directory, and git at the repository.
    env.write("../out/.config/git/ignore", generate_rules(random, choose_name));
    match random.u8(..5) {
        0 => {}
        1 | 2 => env.write(".git/info/exclude", generate_rules(random, choose_any)),
        _ => {
            let choose_from_parent = |random: &mut Rng| match choose_glob(random) {
                glob if PATH_GLOBS.contains(&glob) => format!("box/{}", glob.trim_prefix("/")),
                glob => glob.into(),
            };
            env.write("../.git/info/exclude", generate_rules(random, choose_from_parent));
            env.write("../.gitignore", generate_rules(random, choose_from_parent));
        }
    }
}

fn run_ripgrep(env: &TestEnv, arguments: &[String]) -> BTreeSet<String> {
    let mut ripgrep = env.command_for("rg");
    isolate_git_config(env, &mut ripgrep);
    ripgrep.current_dir(&env.root).args([
        "--no-config",
        "--files",
        "--hidden",
        "--path-separator=/",
    ]);
    let output = ripgrep.args(arguments).output().unwrap();
    // Exit code 1 means that there are no files.
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let has_needle = |path: &&str| FILE_NAMES.contains(&path.rsplit('/').next().unwrap());
    text.lines().filter(has_needle).map(Into::into).collect()
}

#[test]
fn selected_files_equal_those_of_ripgrep() {
    for seed in 0..TREE_COUNT {
        let mut random = Rng::with_seed(seed);
        let env = TestEnv::new();
        create_random_tree(&env, &mut random);
        let unignored_files = run_ripgrep(&env, &[]);
        let mut client = serve_isolated(&env);
        for _ in 0..QUERIES_PER_TREE {
            let glob = match random.u8(..3) {
                0 => None,
                1 => random.choice(INCLUDE_GLOBS).map(String::from),
                _ => Some(format!("!{}", choose_glob(&mut random))),
            };
            let exclude = Vec::from_iter((0..random.usize(..3)).map(|_| choose_glob(&mut random)));

            // A glob of ripgrep overrides ignore rules, so the two are applied separately.
            let mut flags = vec!["--no-ignore".to_owned()];
            flags.extend(glob.iter().map(|glob| format!("--glob={glob}")));
            flags.extend(exclude.iter().map(|glob| format!("--glob=!{glob}")));
            let expected = &run_ripgrep(&env, &flags) & &unignored_files;

            let arguments =
                json!({ "query": "needle", "output": "files", "glob": glob, "exclude": exclude });
            let output = client.call_ok("search-content", arguments.clone());
            let paths = output.lines().filter(|line| !line.starts_with("No matches"));
            let actual: BTreeSet<_> = paths.map(String::from).collect();
            assert_eq!(actual, expected, "seed {seed}: {arguments}");
        }
    }
}
