//! The history on users' filesystems: mounts, a home elsewhere, power cuts and missing features.

use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::prelude::*;
use crate::support::mounts::Mount;
use crate::undo::overwrite_file;

fn build_tree_deletion(filename: &str) -> Value {
    json!({ "filename": filename, "recursive": true })
}

#[test]
fn directory_with_a_mount_point_is_not_deleted() {
    for is_split in [false, true] {
        let env = TestEnv::new();
        let _history = is_split.then(|| env.move_history_to_tmpfs());
        let Some(_mount) = Mount::new(&["-t", "tmpfs", "none"], &env.path("d/my volume")) else {
            return;
        };
        env.write("d/my volume/a", "text");
        let error = env.serve().call_err("delete-file", build_tree_deletion("d"));
        assert_contains!(error, "another filesystem is mounted at d/my volume");
        assert_eq!(env.read("d/my volume/a"), "text");
    }
}

#[test]
fn tree_returns_from_another_filesystem_as_it_was() {
    const SPARSE_BYTES: u64 = 5 << 30;
    let env = TestEnv::with_files([("tree/d/a", "linked")]);
    let history = env.move_history_to_tmpfs();
    fs::hard_link(env.path("tree/d/a"), env.path("tree/b")).unwrap();
    fs::File::create(env.path("tree/sparse")).unwrap().write_all_at(b"end", SPARSE_BYTES).unwrap();
    run_command(env.command_for("mkfifo").arg("box/tree/pipe")).expect_success();
    let has_attributes = [history.path(), &env.path("tree/d")]
        .iter()
        .all(|path| xattr::set(path, "user.tag", b"red").is_ok());
    env.set_mode("tree/d", 0o2750);
    let mtime = env.get_mtime("tree/d");

    let mut client = env.serve();
    client.call_ok("delete-file", build_tree_deletion("tree"));
    assert!(take_snapshot(&env.root).is_empty());
    client.call_ok("undo", json!({}));

    let get_metadata = |path| env.path(path).symlink_metadata().unwrap();
    assert_eq!(get_metadata("tree/d/a").ino(), get_metadata("tree/b").ino());
    assert_eq!(get_metadata("tree/sparse").len(), SPARSE_BYTES + 3);
    assert!(get_metadata("tree/sparse").blocks() < 1000);
    assert!(get_metadata("tree/pipe").file_type().is_fifo());
    assert_eq!((env.get_mode("tree/d"), env.get_mtime("tree/d")), (0o2750, mtime));
    if has_attributes {
        assert_eq!(xattr::get(env.path("tree/d"), "user.tag").unwrap().unwrap(), b"red");
    } else {
        report_skipped("tmpfs has no user attributes on this kernel");
    }
}

#[test]
fn kill_during_backup_copy_leaves_no_partial_file() {
    let content = "x".repeat(100 << 20);
    let env = TestEnv::with_files([("big", &content)]);
    let history = env.move_history_to_tmpfs();
    let mut client = env.serve();
    client.send_call("delete-file", json!({ "filename": "big" }));
    let has_backup_file = || {
        let mut files = walkdir::WalkDir::new(history.path()).min_depth(3).into_iter().flatten();
        files.any(|file| file.file_name() != "log.jsonl")
    };
    wait_until("the copy to begin", has_backup_file);
    drop(client);
    let mut client = env.serve();
    if !env.exists("big") {
        // The call had finished.
        client.call_ok("undo", json!({}));
    }
    fs::rename(env.path("big"), env.path("renamed")).unwrap();
    assert_eq!(env.serve().call_ok("list-files", json!({})), "renamed");
    assert!(env.read("renamed") == content);
}

#[test]
fn edit_keeps_any_number_of_extended_attributes() {
    // ext4 holds only one block of attributes.
    let root = tempfile::tempdir_in("/dev/shm").unwrap();
    let path = root.path().join("a");
    fs::write(&path, "old").unwrap();
    let names: Vec<_> = (0..20).map(|index| format!("user.{index:0200}")).collect();
    if names.iter().any(|name| xattr::set(&path, name, b"value").is_err()) {
        return report_skipped("tmpfs has no user attributes on this kernel");
    }
    let env = TestEnv::new();
    overwrite_file(&mut env.serve_with([root.path().to_str().unwrap()]), "a", "new");
    assert!(names.iter().all(|name| xattr::get(&path, name).unwrap().unwrap() == b"value"));
}

#[test]
fn time_limit_ends_a_copy_into_the_history() {
    let env = TestEnv::new();
    let _history = env.move_history_to_tmpfs();
    env.configure("[tools.probe.limits]\nseconds = 1");
    for index in 0..20_000 {
        env.write(&format!("d/{}/{index}", index % 100), "x");
    }
    // The deletion starts with a small part of the second left.
    let reply = env.serve_probe().call("probe", parse_steps("sleep 950; remove-tree d"));
    assert!(reply.is_error);
    assert_contains!(reply.full_text(), "time limit");
    wait_until("the rollback", || env.exists("d"));
    assert_eq!(take_snapshot(&env.root).len(), 20_101);
}

#[test]
fn write_limit_covers_a_backup_from_a_bind_mount() {
    let env = TestEnv::with_files([("../out/big", "x".repeat(11 << 20))]);
    env.configure("[limits]\nwritten_mib = 10");
    let source = env.outside_directory.to_str().unwrap();
    let Some(_mount) = Mount::new(&["--bind", source], &env.path("bound")) else { return };
    let error = env.serve().call_err("delete-file", json!({ "filename": "bound/big" }));
    assert_contains!(error, "copied to another filesystem", "at most 10 MiB");
    assert_eq!(env.read("bound/big").len(), 11 << 20);
}

#[test]
fn move_between_filesystems_is_one_undoable_call() {
    let env = TestEnv::with_files([("a", "text"), ("d/b", "more")]);
    env.link("d/link", "b");
    let far = tempfile::tempdir_in("/dev/shm").unwrap();
    fs::write(far.path().join("taken"), "replaced").unwrap();
    let before = [take_snapshot(&env.root), take_snapshot(far.path())];
    let mut client =
        env.serve_with(["--root", "box", "--root", &format!("far={}", far.path().display())]);
    client.call_ok(
        "move-file",
        json!({ "filename": "box/a", "destination": "far/taken", "overwrite": true }),
    );
    client.call_ok("move-file", json!({ "filename": "box/d", "destination": "far/new/" }));
    assert!(take_snapshot(&env.root).is_empty());
    let read_far = |path| fs::read_to_string(far.path().join(path)).unwrap();
    assert_eq!([read_far("taken"), read_far("new/d/link")], ["text", "more"]);

    assert_contains!(client.call_ok("undo", json!({})), "moved box/d to far/new/d");
    client.call_ok("undo", json!({}));
    assert_eq!([take_snapshot(&env.root), take_snapshot(far.path())], before);
}

#[test]
fn edits_work_where_fsync_is_unsupported() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let env = TestEnv::with_files([("a", "old")]);
    let rules =
        [libc::SYS_fsync, libc::SYS_fdatasync, libc::SYS_syncfs].map(|number| (number, Vec::new()));
    let unsupported = SeccompAction::Errno(libc::EOPNOTSUPP as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, unsupported, architecture);
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // The filter applies to this thread and the processes that it starts.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&program).unwrap();
            assert!(fs::File::open(env.path("a")).unwrap().sync_all().is_err());
            overwrite_file(&mut env.serve(), "a", "new");
        });
    });
    assert_eq!(env.read("a"), "new");
}

#[test]
fn committed_calls_reach_the_disk_without_a_later_call() {
    /// Well before the kernel's own writeback, which starts after 30 s.
    const TIMEOUT: Duration = Duration::from_secs(20);
    let env = TestEnv::new();
    let [image, copy, disk, recovered] =
        ["image", "copy", "disk", "recovered"].map(|name| env.temp_directory.join(name));
    fs::File::create(&image).unwrap().set_len(16 << 20).unwrap();
    if !Command::new("mkfs.ext4")
        .arg("-q")
        .arg(&image)
        .status()
        .is_ok_and(|status| status.success())
    {
        return report_skipped("mkfs.ext4 is not installed");
    }
    let mount_image = |image: &Path, mount_point| {
        Mount::new(&["-o", "loop,commit=600", image.to_str().unwrap()], mount_point)
    };
    let Some(_disk) = mount_image(&image, &disk) else { return };
    env.write("../disk/root/deleted", "old");
    fs::create_dir(disk.join("history")).unwrap();
    create_symlink(disk.join("history"), env.home.join("history"));
    run_command(Command::new("sync").arg("--file-system").arg(&disk)).expect_success();

    let mut client = env.serve_with(["disk/root"]);
    client.call_ok("delete-file", json!({ "filename": "deleted" }));
    overwrite_file(&mut client, "created", "new");
    let start = Instant::now();
    loop {
        // A copy of the image is what a power cut would leave.
        fs::copy(&image, &copy).unwrap();
        let recovered_mount = mount_image(&copy, &recovered).unwrap();
        let files = walkdir::WalkDir::new(&recovered).into_iter().flatten();
        let contents: Vec<_> =
            files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
        let has_both_calls = contents.iter().any(|log| log.matches(r#"{"end""#).count() == 2);
        if has_both_calls
            && ["old", "new"].iter().all(|text| contents.iter().any(|content| content == text))
        {
            return;
        }
        assert!(start.elapsed() < TIMEOUT, "the disk holds only {contents:?}");
        std::thread::sleep(Duration::from_millis(200));
        drop(recovered_mount);
        fs::remove_file(&copy).unwrap();
    }
}

#[test]
fn first_write_in_a_container_layer_keeps_its_history() {
    let env = TestEnv::with_files([("../out/lower/project/a", "old")]);
    let layers = ["lower", "upper", "work"].map(|name| {
        let path = env.outside_directory.join(name);
        fs::create_dir_all(&path).unwrap();
        format!("{name}dir={}", path.display())
    });
    let Some(_mount) = Mount::new(&["-t", "overlay", "none", "-o", &layers.join(",")], &env.root)
    else {
        return;
    };
    let mut client = env.serve_with(["box/project"]);
    overwrite_file(&mut client, "a", "new");
    client.call_ok("undo", json!({}));
    assert_eq!(env.read("project/a"), "old");
}
