//! Straight after each change by another process, a search gives the same result with the index as
//! without it.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use walkdir::WalkDir;

use crate::prelude::*;

const SEED_COUNT: u64 = 4;
const CHANGES_PER_SEED: usize = 2500;
/// Most directories are still cached after this many changes.
const CHANGES_PER_UPDATE: usize = 25;
const UPDATE_PAUSE: Duration = Duration::from_millis(130);
const MAX_FILE_COUNT: usize = 30;
const MAX_DIRECTORY_COUNT: usize = 16;

const SYLLABLES: [&str; 8] = ["kor", "Mel", "tu_", "vix", "ZAP", "qué", "ri9", "dow"];

struct Simulation {
    rng: Rng,
    env: TestEnv,
    /// Only its home is used, in which the index is off.
    reference_env: TestEnv,
    indexed: Client,
    unindexed: Client,
}

fn serve_reference(reference_env: &TestEnv, env: &TestEnv) -> Client {
    reference_env.install("probe");
    reference_env.serve_with([env.root.to_str().unwrap()])
}

impl Simulation {
    fn start(seed: u64) -> Self {
        let (env, reference_env) = (TestEnv::with_private_cache(), TestEnv::new());
        reference_env.configure("[index]\nenabled = false");
        env.write("stable/file", "unchanged");
        env.build_index(1);
        // The repository is outside, so that searches with `include_ignored` stay small.
        let git_directory = env.outside_directory.join("git");
        run_git(&env.root, &["init", "--separate-git-dir", git_directory.to_str().unwrap()]);
        run_git(&env.root, &["commit", "--allow-empty", "--message", "start"]);
        let (indexed, unindexed) = (env.serve_probe(), serve_reference(&reference_env, &env));
        Self { rng: Rng::with_seed(seed), env, reference_env, indexed, unindexed }
    }

    fn pick_word(&mut self) -> String {
        (0..2).map(|_| self.rng.choice(SYLLABLES).unwrap()).collect()
    }

    fn list_paths(&self, is_directory: bool) -> Vec<PathBuf> {
        let entries = WalkDir::new(&self.env.root).sort_by_file_name().into_iter();
        let entries = entries
            .filter_entry(|entry| entry.file_name() != "stable" && entry.file_name() != ".git");
        let entries = entries.flatten().filter(|entry| entry.file_type().is_dir() == is_directory);
        entries.map(walkdir::DirEntry::into_path).collect()
    }

    /// Makes one change, which may involve `word`. One that the OS refuses is as good as any other.
    fn apply_change(&mut self, word: &str) -> std::io::Result<()> {
        let (files, directories) = (self.list_paths(false), self.list_paths(true));
        let parent = self.rng.choice(&directories).unwrap().clone();
        let new_path = parent.join(self.pick_word());
        let subdirectory = self.rng.choice(&directories[1..]);
        let outside_path = self.env.outside_directory.join(format!("link{}", self.rng.u8(..3)));
        let Some(file) = self.rng.choice(&files) else { return fs::write(new_path, word) };
        match (self.rng.u16(..1000), subdirectory) {
            (0..200, _) if files.len() < MAX_FILE_COUNT => fs::write(new_path, word),
            (0..250, _) => fs::remove_file(file),
            (250..450, _) => {
                let (size, mtime) = (file.metadata()?.len(), file.metadata()?.modified()?);
                let mut handle = fs::File::options().write(true).open(file)?;
                handle.write_all(word.as_bytes())?;
                handle.set_len(size)?;
                handle.set_modified(mtime)
            }
            (450..520, _) => write!(fs::File::options().append(true).open(file)?, "\r\n{word} "),
            (520..570, _) => {
                fs::write(self.env.outside_directory.join("new"), word)?;
                fs::rename(self.env.outside_directory.join("new"), file)
            }
            (570..620, _) => fs::rename(file, new_path),
            (620..680, _) if directories.len() < MAX_DIRECTORY_COUNT => fs::create_dir(new_path),
            (680..750, Some(directory)) => fs::rename(directory, new_path),
            (750..755, Some(directory)) => fs::remove_dir_all(directory),
            (755..790, _) => {
                let name = self.rng.choice([".gitignore", ".ignore"]).unwrap();
                fs::write(parent.join(name), format!("{}*\n", self.rng.choice(SYLLABLES).unwrap()))
            }
            (790..820, _) => fs::hard_link(file, new_path),
            (820..860, _) => {
                _ = fs::remove_file(&outside_path);
                fs::hard_link(file, outside_path)
            }
            (860..930, _) => fs::write(outside_path, word),
            (930..950, _) => fs::write(file, [b"\0", word.as_bytes()].concat()),
            (950..980, _) => fs::write(file, [word.as_bytes(), b" caf\xe9"].concat()),
            (980..990, _) => {
                run_git(&self.env.root, &["add", "--all"]);
                run_git(&self.env.root, &["commit", "--allow-empty", "--message", word]);
                if self.rng.bool() {
                    run_git(&self.env.root, &["checkout", "--force", "HEAD~1"]);
                }
                self.env.write("stable/file", "unchanged");
                Ok(())
            }
            (990..995, _) => {
                self.change_deny_rule();
                Ok(())
            }
            (995.., _) => {
                self.indexed.server.kill()?;
                self.indexed.server.wait()?;
                let result = fs::write(file, word);
                self.indexed = self.env.serve();
                result
            }
            _ => fs::write(file, word),
        }
    }

    fn change_deny_rule(&mut self) {
        let prefix = self.rng.choice(SYLLABLES).unwrap();
        let rights = self.rng.choice(["['read']", "['read', 'list']"]).unwrap();
        let rule =
            format!("[[deny.rules]]\nname = 'test'\npaths = ['**/{prefix}*']\nrights = {rights}");
        self.env.configure(&rule);
        self.reference_env.configure(&format!("[index]\nenabled = false\n{rule}"));
        // The call of a plugin applies the config without waiting for the watcher.
        for client in [&mut self.indexed, &mut self.unindexed] {
            client.probe("echo reloaded");
        }
    }

    fn build_request(&mut self, word: &str) -> (&'static str, Value) {
        let mut arguments = json!({ "query": word, "include_ignored": self.rng.u8(..4) == 0 });
        match self.rng.u8(..10) {
            0 | 1 => return ("search-files", arguments),
            2 => arguments["whole_word"] = json!(true),
            3 => {
                arguments["query"] = json!(word.to_uppercase());
                arguments["ignore_case"] = json!(true);
            }
            4 => {
                arguments["query"] = json!(format!(r"^{word}\b|{}\s*$", self.pick_word()));
                arguments["regex"] = json!(true);
            }
            5 => {
                arguments["replacement"] = json!("new");
                arguments["dry_run"] = json!(true);
                return ("replace-text", arguments);
            }
            _ => {}
        }
        ("search-content", arguments)
    }
}

/// An ignored entry that the index rules out is not reported, since it has no match to hide.
fn describe_reply(reply: Reply) -> Vec<String> {
    let text = reply.full_text();
    let parts = text.lines().flat_map(|line| line.trim_prefix("Skipped ").split("; "));
    let is_compared = |part: &&str| !part.is_empty() && !part.contains(" ignored (see");
    parts.filter(is_compared).map(String::from).collect()
}

fn run_simulation(seed: u64) {
    let mut simulation = Simulation::start(seed);
    let mut narrowed_count = 0;
    for change_index in 0..CHANGES_PER_SEED {
        if change_index.is_multiple_of(CHANGES_PER_UPDATE) {
            simulation.indexed.call_ok("search-content", json!({ "query": "absent" }));
            std::thread::sleep(UPDATE_PAUSE);
            narrowed_count +=
                usize::from(simulation.indexed.probe("candidates absent stable").is_empty());
        }
        let word = simulation.pick_word();
        _ = simulation.apply_change(&word);
        let (tool, arguments) = simulation.build_request(&word);
        let actual = describe_reply(simulation.indexed.call(tool, arguments.clone()));
        let expected = describe_reply(simulation.unindexed.call(tool, arguments.clone()));
        assert_eq!(actual, expected, "seed {seed}, change {change_index}: {tool} {arguments}");
    }
    assert!(narrowed_count > 0, "seed {seed} never used the index");
}

#[test]
fn indexed_search_equals_unindexed_search_after_each_change() {
    std::thread::scope(|scope| {
        for seed in 0..SEED_COUNT {
            scope.spawn(move || run_simulation(seed));
        }
    });
}
