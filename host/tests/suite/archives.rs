//! Listing, extracting and creating archives. Python's `tarfile` and `zipfile` are the reference.

use std::time::{Duration, UNIX_EPOCH};

use crate::prelude::*;

const MODIFIED_SECONDS: u64 = 1_600_000_000;

/// Takes a path, and a JSON list of `{name, content?, repeat?, mode?, symlink?, hard_link?}`.
const BUILD_SCRIPT: &str = r#"
import io, json, sys, tarfile, time, zipfile
path, entries, seconds = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
def get_content(entry):
    return entry.get("content", "").encode() * entry.get("repeat", 1)
if path.endswith(".zip"):
    with zipfile.ZipFile(path, "w") as archive:
        for entry in entries:
            info = zipfile.ZipInfo(entry["name"], time.gmtime(seconds)[:6])
            info.create_system = entry.get("system", 3)
            info.external_attr = (0o120777 if "symlink" in entry else entry.get("mode", 0o755)) << 16
            archive.writestr(info, entry.get("symlink") or get_content(entry), zipfile.ZIP_DEFLATED)
else:
    with tarfile.open(path, "w:" + path.partition(".tar")[2][1:]) as archive:
        for entry in entries:
            info = tarfile.TarInfo(entry["name"])
            info.mtime, info.mode = seconds, entry.get("mode", 0o755)
            info.size = len(get_content(entry))
            if entry["name"].endswith("/"):
                info.type = tarfile.DIRTYPE
            for key, kind in ("symlink", tarfile.SYMTYPE), ("hard_link", tarfile.LNKTYPE):
                if key in entry:
                    info.type, info.linkname = kind, entry[key]
            archive.addfile(info, io.BytesIO(get_content(entry)))
"#;

fn build_archive(env: &TestEnv, path: &str, entries: Value) {
    env.run_python(BUILD_SCRIPT, &[path, &entries.to_string(), &MODIFIED_SECONDS.to_string()]);
}

/// Asserts that extracting `path` into `out` fails and changes nothing. Returns the error.
#[track_caller]
fn expect_rejection(env: &TestEnv, client: &mut Client, path: &str) -> String {
    let before = [take_snapshot(&env.root), take_snapshot(&env.outside_directory)];
    let arguments = json!({ "filename": path, "destination": "out", "overwrite": true });
    let error = client.call_err("extract-archive", arguments);
    assert_eq!([take_snapshot(&env.root), take_snapshot(&env.outside_directory)], before);
    error
}

#[test]
fn every_format_is_listed_extracted_and_undone() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let long_name = format!("d/{}é", "n".repeat(150));
    for name in ["a.zip", "a.tar", "a.tar.gz", "a.tar.xz", "a.tar.bz2"] {
        let entries = json!([
            { "name": "d/", "mode": 0o750 },
            { "name": "d/private", "content": "text", "mode": 0o600 },
            { "name": "implied/run", "content": "#!/bin/sh", "mode": 0o4777 },
            { "name": long_name, "content": "long" },
        ]);
        build_archive(&env, name, entries);
        let reply = client.call("read-file", json!({ "filename": name }));
        assert_contains!(reply.text, "d/private\t4 bytes\t2020-09-13T12:26:40Z\n", long_name);
        assert_contains!(reply.notices, "extract-archive");

        let before = take_snapshot(&env.root);
        let text = client.call_ok("extract-archive", json!({ "filename": name }));
        assert_contains!(text, "Extracted 3 file(s), 17 byte(s), into a\n", "a/d/private");
        assert_eq!(
            [env.read("a/d/private"), env.read(&format!("a/{long_name}"))],
            ["text", "long"]
        );
        for path in ["a/d", "a/d/private"] {
            assert_eq!(env.get_mtime(path), UNIX_EPOCH + Duration::from_secs(MODIFIED_SECONDS));
        }
        #[cfg(unix)]
        assert_eq!(
            ["a/d", "a/d/private", "a/implied/run"].map(|path| env.get_mode(path)),
            [0o750, 0o600, 0o775]
        );
        client.call_ok("undo", json!({}));
        assert_eq!(take_snapshot(&env.root), before);
    }
}

#[test]
fn backslash_in_a_windows_zip_separates_directories() {
    let env = TestEnv::new();
    build_archive(&env, "a.zip", json!([{ "name": "d\\b", "content": "text", "system": 0 }]));
    env.serve().call_ok("extract-archive", json!({ "filename": "a.zip", "destination": "." }));
    assert_eq!(env.read("d/b"), "text");
}

#[test]
fn entry_outside_the_destination_or_under_a_deny_rule_fails_the_call() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let absolute_path = env.outside_directory.join("x");
    for name in ["a.zip", "a.tar.gz"] {
        for (entry_name, cause) in [
            ("../x", "outside the destination"),
            ("d/../../../out/x", "outside the destination"),
            ("..\\x", "outside the destination"),
            (absolute_path.to_str().unwrap(), "outside the destination"),
            (".git/hooks/pre-commit", "exclude it"),
            ("d/.env", "deny rule"),
        ] {
            build_archive(&env, name, json!([{ "name": "d/fine" }, { "name": entry_name }]));
            assert_contains!(expect_rejection(&env, &mut client, name), cause);
        }
    }
    let arguments = json!({ "filename": "a.zip", "exclude": [".env"] });
    assert_contains!(client.call("extract-archive", arguments).notices, "left out 1");
    assert!(env.exists("a/d/fine") && !env.exists("a/d/.env"));
}

#[test]
fn links_are_reported_and_never_followed() {
    let env = TestEnv::with_files([("elsewhere/kept", "old")]);
    let mut client = env.serve();
    let symlink = json!({ "name": "link", "symlink": "../elsewhere" });
    for name in ["a.zip", "a.tar"] {
        build_archive(&env, name, json!([symlink, { "name": "link/kept" }]));
        assert_contains!(expect_rejection(&env, &mut client, name), "the archive's symlink");
        build_archive(&env, name, json!([symlink]));
        let reply = client.call("extract-archive", json!({ "filename": name }));
        assert_contains!(reply.notices, "a/link: a symlink to ../elsewhere, skipped");
        assert!(!env.exists("a/link"));
    }

    let file = json!({ "name": "file", "content": "text" });
    build_archive(&env, "b.tar", json!([file, { "name": "copy", "hard_link": "file" }]));
    let reply = client.call("extract-archive", json!({ "filename": "b.tar" }));
    assert_contains!(reply.notices, "b/copy: a hard link");
    assert_eq!(env.read("b/copy"), "text");
    env.write("out/existing", "");
    for target in ["../elsewhere/kept", "existing"] {
        build_archive(&env, "b.tar", json!([{ "name": "copy", "hard_link": target }]));
        assert_contains!(expect_rejection(&env, &mut client, "b.tar"), "hard link");
    }

    env.link("out/directory", "../elsewhere");
    env.link("out/file", "../elsewhere/kept");
    for entry_name in ["directory/kept", "file"] {
        build_archive(&env, "c.zip", json!([{ "name": entry_name }]));
        assert_contains!(expect_rejection(&env, &mut client, "c.zip"), "is a symlink");
    }
}

#[test]
fn existing_file_is_replaced_only_with_overwrite() {
    let env = TestEnv::with_files([("a/file", "old")]);
    let entries =
        json!([{ "name": "file", "content": "first" }, { "name": "./file", "content": "new" }]);
    build_archive(&env, "a.tar", entries);
    let mut client = env.serve();
    assert_contains!(
        client.call_err("extract-archive", json!({ "filename": "a.tar" })),
        "overwrite"
    );
    let reply = client.call("extract-archive", json!({ "filename": "a.tar", "overwrite": true }));
    assert_contains!(reply.notices, "Replaced 1 existing", "more than once");
    assert_eq!(env.read("a/file"), "new");
    client.call_ok("undo", json!({}));
    assert_eq!(env.read("a/file"), "old");
}

#[test]
fn decompression_bomb_is_refused() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let entries = json!([{ "name": "zeros", "content": "0", "repeat": 130 << 20 }]);
    // A zip archive states its total, so it is refused before any entry.
    for (name, prefix) in [("a.zip", "The archive has"), ("a.tar.gz", "The entry zeros")] {
        build_archive(&env, name, entries.clone());
        let error = expect_rejection(&env, &mut client, name);
        assert!(error.starts_with(prefix), "{error}");
        assert_contains!(error, "decompression bomb");
    }
}

#[test]
fn damaged_truncated_or_encrypted_archive_error_names_the_cause() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let entries = json!([{ "name": "a", "content": "text", "repeat": 300 }, { "name": "b" }]);
    let mut check = |name: &str, damage: &dyn Fn(&mut Vec<u8>), cause: &str| {
        build_archive(&env, name, entries.clone());
        let mut bytes = fs::read(env.path(name)).unwrap();
        damage(&mut bytes);
        env.write(name, bytes);
        assert_contains!(expect_rejection(&env, &mut client, name), cause);
    };
    for name in ["a.zip", "a.tar.gz", "a.tar.xz", "a.tar.bz2"] {
        check(name, &|bytes| bytes.truncate(bytes.len() - 6), "truncated");
    }
    // Inside the first entry, and exactly after it.
    for length in [1000, 2048] {
        check("a.tar", &|bytes| bytes.truncate(length), "truncated");
    }
    check("a.tar", &|bytes| bytes[2048] ^= 1, "damaged");
    // The CRC-32 in the gzip trailer.
    check("a.tar.gz", &|bytes| *bytes.iter_mut().nth_back(5).unwrap() ^= 1, "damaged");
    let flip_central_bit = |field_offset: usize| {
        move |bytes: &mut Vec<u8>| {
            let header_offset = memchr::memmem::find(bytes, b"PK\x01\x02").unwrap();
            bytes[header_offset + field_offset] ^= 1;
        }
    };
    let [flags_offset, crc_offset, size_offset] = [8, 16, 25];
    check("a.zip", &flip_central_bit(crc_offset), "damaged");
    check("a.zip", &flip_central_bit(size_offset), "damaged");
    check("a.zip", &flip_central_bit(flags_offset), "password");
    let reply = client.call("read-file", json!({ "filename": "a.zip" }));
    assert_contains!(reply.full_text(), "a\t1200 bytes, encrypted", "password");

    env.write("a.txt", "text");
    assert_contains!(expect_rejection(&env, &mut client, "a.txt"), "not a zip or tar archive");
}

#[test]
fn search_of_a_named_archive_covers_only_its_entry_names() {
    let env = TestEnv::new();
    build_archive(&env, "a.zip", json!([{ "name": "invoice.txt" }]));
    let mut client = env.serve();
    let reply = client.call("search-content", json!({ "query": "invoice" }));
    assert_contains!(reply.notices, "1 compressed or archived: a.zip");
    let reply = client.call("search-content", json!({ "query": "invoice", "glob": "*.zip" }));
    assert_contains!(reply.full_text(), "a.zip:1:invoice.txt", "Only the list of its entries");
}

#[test]
fn created_archive_round_trips_in_every_format() {
    let long_path = format!("p/d/é/{}", "n".repeat(150));
    let env = TestEnv::with_files([("p/d/a", "text ".repeat(99_999))]);
    env.write(&long_path, "");
    fs::create_dir(env.path("p/d/empty")).unwrap();
    let modified = UNIX_EPOCH + Duration::from_secs(MODIFIED_SECONDS + 1);
    env.set_mtime("p/d/a", modified);
    #[cfg(unix)]
    env.set_mode("p/d/a", 0o700);
    let mut client = env.serve();
    for extension in ["zip", "tar", "tgz", "tar.gz", "tar.xz", "tar.bz2", "tar.zst"] {
        let name = format!("new/d.{extension}");
        let arguments = json!({ "filenames": ["p/d", "p/d/a"], "destination": name });
        assert_contains!(client.call_ok("create-archive", arguments), "Packed 2 file(s)");
        assert!(extension == "tar" || env.path(&name).metadata().unwrap().len() < 9999);
        client.call_ok("extract-archive", json!({ "filename": name, "destination": extension }));
        assert_eq!(take_snapshot(&env.path(extension)), take_snapshot(&env.path("p")));
        assert_eq!(env.get_mtime(&format!("{extension}/d/a")), modified);
        // Python 3.10 has no Zstandard.
        if extension != "tar.zst" {
            let directory = format!("python-{extension}");
            let script = "import shutil, sys; shutil.unpack_archive(*sys.argv[1:])";
            env.run_python(script, &[&name, &directory]);
            assert!(env.read(&format!("{directory}/d/a")) == env.read("p/d/a"));
            assert!(env.exists(&long_path.replacen('p', &directory, 1)));
        }
    }
}

#[test]
fn created_archive_names_protected_files_and_symlinks() {
    let env =
        TestEnv::with_files([("d/a", ""), ("d/.env", "secret"), ("d/.vscode/tasks.json", "")]);
    env.link("d/link", ".env");
    let mut client = env.serve();
    for name in ["d/d.zip", "d.tar"] {
        let mut arguments = json!({ "filenames": ["d"], "destination": name });
        assert_contains!(
            client.call_err("create-archive", arguments.clone()),
            "exclude them:\nd/.env"
        );
        assert!(!env.exists(name));
        arguments["exclude"] = json!([".env"]);
        let reply = client.call("create-archive", arguments.clone());
        assert_contains!(reply.notices, "d/.vscode/tasks.json: protected", "d/link: a symlink");
        let listing = client.call_ok("read-file", json!({ "filename": name }));
        assert_contains!(listing, "d/a\t0 bytes", "d/link\tsymlink to .env");
        assert!(!listing.contains("d/.env") && !listing.contains(name), "{listing}");
        assert_contains!(client.call_err("create-archive", arguments), "already exists");
    }
    let arguments = json!({ "filenames": ["d/a"], "destination": "d.rar" });
    assert_contains!(client.call_err("create-archive", arguments), "must end in one of .zip");
}
