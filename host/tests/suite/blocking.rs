//! Calls that block in the kernel, or on the write lock of a stopped process.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::prelude::*;

/// A FUSE mount whose daemon never answers, so that every access to it blocks.
struct StalledMount {
    path: PathBuf,
    /// Closing this fails the blocked accesses, which lets their threads resume.
    _device: fs::File,
}

impl StalledMount {
    /// Reports the test as skipped and returns `None` if mounting is not permitted.
    fn create(path: &Path) -> Option<Self> {
        let mount = Self::try_create(path);
        if mount.is_none() {
            report_skipped("mounting a FUSE filesystem requires root and /dev/fuse");
        }
        mount
    }

    fn try_create(path: &Path) -> Option<Self> {
        fs::create_dir_all(path).unwrap();
        let device = fs::File::options().read(true).write(true).open("/dev/fuse").ok()?;
        let mut command = Command::new("mount");
        command.args(["-icn", "-t", "fuse", "-o", "fd=0,rootmode=40000,user_id=0,group_id=0"]);
        let output = command.arg("stalled").arg(path).stdin(device.try_clone().unwrap()).output();
        output.ok()?.status.success().then(|| Self { path: path.into(), _device: device })
    }
}

impl Drop for StalledMount {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("-icnl").arg(&self.path).status();
    }
}

fn read_file(client: &mut Client, path: &str) -> String {
    client.call_ok("read-file", json!({ "filename": path }))
}

#[test]
fn blocked_calls_delay_no_other_request_and_no_exit() {
    let env = TestEnv::with_files([("a", "text")]);
    env.configure("[limits]\nseconds = 600");
    let mut client = env.serve();
    client.call_ok("search-content", json!({ "query": "text" }));
    let Some(_mount) = StalledMount::create(&env.path("mount")) else { return };
    client.send_call("create-file", json!({ "filename": "mount/new", "content": "" }));
    client.send_call("list-files", json!({ "directory": "mount" }));
    client.send_call("read-file", json!({ "filename": "mount/path with spaces" }));
    // More than the number of calls that can run at once.
    for _ in 0..35 {
        client.send_call("read-file", json!({ "filename": "mount/a" }));
    }
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    let reply = client.call("read-file", json!({ "filename": "a" }));
    assert_eq!(reply.text, "text");
    assert_contains!(reply.notices, "may not include its changes");
    // The search for a suggestion enters the mount.
    assert_contains!(client.call_err("read-file", json!({ "filename": "b" })), "no such file");
    assert!(client.pending_messages.is_empty(), "{:?}", client.pending_messages);
    assert!(client.finish().success());
}

#[test]
fn blocked_write_times_out_and_rolls_back_when_it_resumes() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nlimits.seconds = 1");
    let mut client = env.serve_probe();
    let Some(mount) = StalledMount::create(&env.path("mount")) else { return };
    let error = client.call_err("probe", parse_steps("write new x; read mount/a"));
    assert_contains!(error, "time limit of 1 s", "has not returned");
    assert!(env.exists("new"));
    drop(mount);
    client.call_ok("create-file", json!({ "filename": "next", "content": "" }));
    assert!(!env.exists("new"));
    assert_eq!(env.list_audited_calls().iter().filter(|call| call["tool"] == "probe").count(), 1);
}

#[test]
fn write_to_stalled_path_keeps_no_lock_after_its_timeout() {
    let env = TestEnv::new();
    env.configure("[tools.create-file]\nlimits.seconds = 1");
    let mut client = env.serve();
    let Some(_mount) = StalledMount::create(&env.path("mount")) else { return };
    let error = client.call_err("create-file", json!({ "filename": "mount/a", "content": "" }));
    assert_contains!(error, "time limit of 1 s", "has not returned");
    client.call_ok("create-directory", json!({ "directory": "new" }));
}

#[test]
fn commit_that_outlasts_its_timeout_reply_is_reverted() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nlimits.seconds = 2");
    let mut client = env.serve_probe();
    let Some(mount) = StalledMount::create(&env.home.join("audit")) else { return };
    assert_contains!(client.call_err("probe", parse_steps("write new x")), "time limit of 2 s");
    assert!(env.exists("new"));
    drop(mount);
    wait_until("the commit to be reverted", || !env.exists("new"));
}

#[test]
fn stalled_root_blocks_only_the_first_call_that_opens_it() {
    let env = TestEnv::with_files([("a", "text")]);
    env.configure("[tools.list-files]\nlimits.seconds = 1");
    fs::create_dir(env.outside_directory.join("docs")).unwrap();
    let mut client = env.serve_with(["--root", "box", "--root", "out/docs"]);
    let Some(_mount) = StalledMount::create(&env.outside_directory) else { return };
    assert_contains!(client.call_err("list-files", json!({})), "time limit of 1 s");
    assert_eq!(read_file(&mut client, "box/a"), "text");
    let error = client.call_err("read-file", json!({ "filename": "docs/a" }));
    assert_contains!(error, "The root docs is unavailable", "not responding");
}

#[test]
fn write_lock_of_stopped_server_times_out_writes_and_delays_no_read() {
    let env = TestEnv::with_files([("a", "text")]);
    env.configure(
        "[limits]\nseconds = 1\n[tools.probe]\nlimits.seconds = 600\n\
         [tools.append-file]\nlimits.seconds = 600\n[tools.read-file]\nlimits.seconds = 600",
    );
    let mut holder = env.serve_probe();
    let holder_id = holder.send_call("probe", parse_steps("write new x; wait-for go"));
    wait_until("the call to create `new`", || env.exists("new"));
    let pid = holder.server.id().to_string();
    let send_signal = |signal: &str| run_command(Command::new("kill").args([signal, &pid]));
    send_signal("-STOP").expect_success();

    for arguments in [&["undo"][..], &["history", "--purge"]] {
        let error = run_command(env.command().args(arguments)).expect_failure();
        assert_contains!(error, "time limit of 1 s", "write lock");
    }
    let mut client = env.serve();
    let create = json!({ "filename": "b", "content": "" });
    assert_contains!(client.call_err("create-file", create.clone()), "1 s", "write lock");
    let append_id = client.send_call("append-file", json!({ "filename": "a", "content": "!" }));
    assert_contains!(client.call_err("create-file", create), "1 s", "write lock");
    assert_eq!(read_file(&mut client, "a"), "text");

    env.write("go", "");
    send_signal("-CONT").expect_success();
    assert!(!holder.wait_for_reply(holder_id).is_error);
    assert!(!client.wait_for_reply(append_id).is_error);
    assert_contains!(env.read("a"), "!");
    assert!(!env.exists("b"));
}
