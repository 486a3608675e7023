//! Extracted text is reused only for the same version of a file that the tool may read.

use std::path::PathBuf;

use crate::prelude::*;

fn serve_with_file(command: &str) -> (TestEnv, Client) {
    let env = TestEnv::with_private_cache();
    env.write("a.probe", command);
    let client = env.serve_probe_extractor();
    (env, client)
}

/// Returns the result for `name` once it repeats. A file that was just written is not cached.
fn wait_until_cached(client: &mut Client, name: &str) -> String {
    let mut previous = String::new();
    wait_until("a cache hit", || {
        let current = client.probe(&format!("extract text {name}"));
        std::mem::replace(&mut previous, current) == previous
    });
    previous
}

fn list_entries(env: &TestEnv) -> Vec<PathBuf> {
    let entries = fs::read_dir(env.home.join("cache/documents")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn cache_hit_in_new_process_loads_no_extractor() {
    for command in ["stamp text", "fail"] {
        let (env, mut client) = serve_with_file(command);
        let expected = wait_until_cached(&mut client, "a.probe");
        fs::remove_file(env.find_machine_code("probe-extractor").unwrap()).unwrap();
        assert_eq!(env.serve().probe("extract text a.probe"), expected);
        assert_eq!(env.find_machine_code("probe-extractor"), None);
    }
}

#[test]
fn changed_file_with_same_size_and_mtime_is_extracted_again() {
    let (env, mut client) = serve_with_file("stamp 000");
    let mtime = env.get_mtime("a.probe");
    wait_until_cached(&mut client, "a.probe");
    for version in 100..150 {
        env.write("a.probe", format!("stamp {version}"));
        env.set_mtime("a.probe", mtime);
        assert_contains!(client.probe("extract text a.probe"), format!("ok {version} "));
    }
    assert_contains!(wait_until_cached(&mut client, "a.probe"), "ok 149 ");
    assert_eq!(list_entries(&env).len(), 1);
}

#[test]
fn cached_text_of_denied_file_is_not_served() {
    let (env, mut client) = serve_with_file("stamp text");
    wait_until_cached(&mut client, "a.probe");
    for (config, expected_reason) in [
        ("[[deny.rules]]\nname = 'private'\npaths = ['a.probe']", "private"),
        ("[tools.probe.rights]\nread = ['docs/**']", "`read` right covers only"),
        ("[tools.probe.rights]\nlist = ['**']", "no `read` right"),
    ] {
        env.configure(config);
        let reply = client.call("probe", parse_steps("extract text a.probe"));
        assert_eq!(reply.text, "err access to it is denied");
        assert_contains!(reply.notices, expected_reason);
    }
}

#[test]
fn path_outside_root_is_not_extracted() {
    let (env, mut client) = serve_with_file("");
    env.write("../out/b.probe", "echo text");
    env.link("link.probe", "../out/b.probe");
    let reply = client.probe("extract text link.probe; extract text ../out/b.probe");
    assert_eq!(reply, "err access to it is denied\nerr access to it is denied");
}

#[test]
fn cache_hit_is_audited_as_read() {
    let (env, mut client) = serve_with_file("stamp text");
    wait_until_cached(&mut client, "a.probe");
    client.finish();
    let log = fs::read_to_string(env.home.join("audit/audit.jsonl")).unwrap();
    assert_contains!(log.lines().last().unwrap(), "a.probe");
}

#[test]
fn corrupt_entry_is_a_miss() {
    let (env, mut client) = serve_with_file("stamp text");
    wait_until_cached(&mut client, "a.probe");
    let entry = list_entries(&env).remove(0);
    let mut bytes = fs::read(&entry).unwrap();
    bytes[0] ^= 1;
    fs::write(&entry, bytes).unwrap();
    assert_contains!(client.probe("extract text a.probe"), "ok text ");
}

#[test]
#[cfg(unix)]
fn entries_are_private() {
    use std::os::unix::fs::MetadataExt;

    let (env, mut client) = serve_with_file("stamp text");
    wait_until_cached(&mut client, "a.probe");
    let entry = list_entries(&env).remove(0);
    for path in [&entry, entry.parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn history_purge_removes_cached_text() {
    let (env, mut client) = serve_with_file("stamp text");
    let cached = wait_until_cached(&mut client, "a.probe");
    env.run(["history", "--purge"]).expect_success();
    assert!(list_entries(&env).is_empty());
    assert_ne!(client.probe("extract text a.probe"), cached);
}

#[test]
fn cache_stays_within_its_size() {
    let (env, mut client) = serve_with_file("");
    env.configure("[documents]\ncache_mib = 1");
    for index in 0..30 {
        env.write(&format!("{index}.probe"), "count 10000");
    }
    env.write("a.probe", "stamp text");
    wait_until_cached(&mut client, "a.probe");
    for index in 0..30 {
        assert_eq!(client.probe(&format!("extract size {index}.probe")), "ok Some(100000)");
        let sizes = list_entries(&env).into_iter().map(|path| path.metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 1 << 20);
    }
    assert!(list_entries(&env).len() >= 7);
}
