//! The guard and its transaction in process, without a component.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use file_manager_policy::{Authorizer, DenialReason, DenySettings, Policy, RightSet, RootPolicy};

use super::*;
use crate::config::Limits;
use crate::history::{self, History, LeftoverReason, Retention, Transaction, TransactionOptions};
use crate::roots::{Root, Roots};

const READ: OpenOptions = OpenOptions {
    read: true,
    write: false,
    create: false,
    exclusive: false,
    truncate: false,
    directory: false,
};
const OVERWRITE: OpenOptions =
    OpenOptions { read: false, write: true, create: true, truncate: true, ..READ };

/// A root that holds `d/a`, `.env`, and the symlinks `link` to `d` and `secret-link` to `.env`.
struct Fixture {
    root: PathBuf,
    context: Arc<CallContext>,
    history: Arc<History>,
    _temp_directory: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let root = temp_directory.path().join("root");
        fs::create_dir_all(root.join("d")).unwrap();
        fs::write(root.join("d/a"), "old").unwrap();
        fs::write(root.join(".env"), "secret").unwrap();
        symlink("d", root.join("link")).unwrap();
        symlink(".env", root.join("secret-link")).unwrap();

        let roots =
            Arc::new(Roots::new(vec![Root::open(root.to_str().unwrap(), true).unwrap()]).unwrap());
        let root_policy = RootPolicy {
            is_writable: true,
            directory_name: "root".into(),
            reserved_paths: Vec::new(),
        };
        let policy = Policy::new(&DenySettings::default(), &[root_policy]).unwrap();
        let authorizer = Authorizer::new((&RightSet::all()).into(), policy.into());
        let retention = Retention { max_age: Duration::MAX, max_bytes: u64::MAX };
        Self {
            root,
            context: CallContext::new(roots.clone(), authorizer.into(), Limits::default()),
            history: History::new(temp_directory.path().join("history"), roots, retention),
            _temp_directory: temp_directory,
        }
    }

    async fn begin_call(&self) -> (Guard, Transaction) {
        let preopens = self.context.open_preopens(true).unwrap();
        let lock = self.history.acquire_write_lock().await.unwrap();
        let transaction = Transaction::new(
            lock,
            preopens.clone(),
            TransactionOptions { max_written_bytes: 100, ..Default::default() },
        );
        (Guard::new(self.context.clone(), preopens, transaction.lend()), transaction)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }
}

fn open_file(guard: &Guard, path: &str, options: OpenOptions) -> Result<Content> {
    let handle = guard.open(guard.resolve_sandbox_path(path, FollowSymlinks::Yes)?, options)?;
    Ok(handle.content.unwrap())
}

fn write_file(guard: &Guard, path: &str, text: &str) -> Result<()> {
    open_file(guard, path, OVERWRITE)?.write(Some(0), text.to_owned().into())
}

#[tokio::test]
async fn resolution_finds_the_real_path_and_authorizes_it() {
    let fixture = Fixture::new();
    let guard = Guard::open_read_only(fixture.context.clone()).unwrap();
    for path in ["d/a", "link/a", "./link/../d//a"] {
        let resolved = guard.resolve_sandbox_path(path, FollowSymlinks::Yes).unwrap();
        assert_eq!(resolved.real_path().as_str(), "d/a");
    }
    let Err(Error::Denied(denial)) = open_file(&guard, "secret-link", READ) else {
        panic!("not denied")
    };
    assert_eq!(denial.reason, DenialReason::DenyRule("secrets".into()));
    assert_eq!(denial.path.as_str(), "secret-link");
    let missing = open_file(&guard, "d/missing/a", READ);
    assert!(matches!(missing, Err(Error::NotFound { path }) if path.as_str() == "d/missing"));
}

#[tokio::test]
async fn replacement_is_invisible_until_commit_and_can_be_undone() {
    let fixture = Fixture::new();
    let (guard, transaction) = fixture.begin_call().await;
    write_file(&guard, "link/a", "new").unwrap();
    assert_eq!(fixture.read("d/a"), "old");
    assert_eq!(
        open_file(&guard, "d/a", READ).unwrap().read_at(0, 10).unwrap(),
        (b"new".into(), true)
    );
    let report = transaction.commit().ok().unwrap();
    assert_eq!(report.changes[0].path.as_str(), "d/a");
    assert_eq!(fixture.read("d/a"), "new");

    let (guard, transaction) = fixture.begin_call().await;
    guard
        .undo(
            &fixture.history,
            &fixture.history.select_calls(history::CallRange::Latest, None).unwrap(),
            &UndoOptions::default(),
        )
        .unwrap();
    assert!(transaction.commit().is_ok());
    assert_eq!(fixture.read("d/a"), "old");
}

#[tokio::test]
async fn ended_transaction_accepts_no_change() {
    let fixture = Fixture::new();
    let (guard, transaction) = fixture.begin_call().await;
    let file = open_file(&guard, "new", OVERWRITE).unwrap();
    drop(transaction);
    for result in [file.write(None, "x".into()), write_file(&guard, "other", "x")] {
        assert!(matches!(
            result,
            Err(Error::NotRecorded { cause: history::Error::NoTransaction, .. })
        ));
    }
    assert_eq!(fs::read_dir(&fixture.root).unwrap().count(), 4);
}

#[tokio::test]
async fn ignored_write_error_fails_the_commit() {
    let fixture = Fixture::new();
    let (guard, transaction) = fixture.begin_call().await;
    write_file(&guard, "new", "fits").unwrap();
    assert!(write_file(&guard, "d/a", &"x".repeat(100)).is_err());
    let error = transaction.commit().err().unwrap();
    assert_eq!(error.cause.to_string(), "cannot write d/a: a call may write at most 100 bytes");
    assert!(error.rollback.had_changes && error.rollback.leftovers.is_empty());
    assert!(!fixture.root.join("new").exists());
    assert_eq!(fixture.read("d/a"), "old");
}

#[tokio::test]
async fn rollback_reports_a_file_that_another_program_changed() {
    let fixture = Fixture::new();
    let (guard, transaction) = fixture.begin_call().await;
    write_file(&guard, "new", "ours").unwrap();
    fs::write(fixture.root.join("new"), "another program's").unwrap();
    let leftovers = transaction.roll_back().leftovers;
    assert!(matches!(&leftovers[..], [leftover]
        if leftover.path.as_str() == "new" && matches!(leftover.reason, LeftoverReason::Conflict)));
    assert_eq!(fixture.read("new"), "another program's");
}
