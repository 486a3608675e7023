//! What the audit log records of a call, and the filters of `audit`.

use crate::prelude::*;

#[test]
fn record_names_the_client_and_its_connection() {
    let env = TestEnv::new();
    let mut clients = [(); 2].map(|()| env.serve());
    for index in [0, 1, 0] {
        clients[index].call_ok("list-files", json!({}));
    }
    clients[0].request("tools/call", json!({ "name": "missing" }));
    env.run(["call", "list-files"]).expect_success();

    let calls = env.list_audited_calls();
    let [first, second, third, rejected, command] =
        [0, 1, 2, 3, 4].map(|index| &calls[index]["client"]);
    assert_eq!([&first["name"], &first["transport"]], ["test", "stdio"]);
    assert!(first == third && first == rejected && first != second && command.is_null());
    let connection = second["connection"].as_str().unwrap();
    assert_eq!(env.query_audit_log(&["--client", connection]).len(), 1);
    let heading = format!("by \"test\" over stdio, connection {connection}:");
    assert_contains!(env.run(["audit"]).expect_success(), heading, "from the command line:");
}

#[test]
fn record_has_the_operation_for_each_path() {
    let env = TestEnv::with_files(["a", "b", "c", "d"].map(|name| (name, "text")));
    let mut client = env.serve_probe();
    client.probe("rename a moved; unlink b; write new x; write c x");
    client.call_ok("append-file", json!({ "filename": "d", "content": "x" }));
    env.run(["undo"]).expect_success();

    let calls = env.list_audited_calls();
    let expected = json!([
        { "action": "move", "path": "a", "to": "moved" },
        { "action": "delete", "path": "b" },
        { "action": "create", "path": "new" },
        { "action": "modify", "path": "c" },
    ]);
    assert_eq!(calls[0]["operations"], expected);
    assert_eq!(calls[0]["changed"], json!(["a", "moved", "b", "new", "c"]));
    assert_eq!(calls.len(), 3);
    let output = env.run(["audit", "--since", "yesterday"]).expect_success();
    assert_contains!(
        output,
        "moved a to moved",
        "deleted b",
        "created new",
        "appended to d",
        "truncated d"
    );
}

#[test]
fn every_file_read_by_name_is_named_and_a_walk_is_counted() {
    let env = TestEnv::new();
    let paths: Vec<_> = (0..300).map(|index| format!("src/{}/{index:03}", index % 3)).collect();
    for path in &paths {
        env.write(path, "text");
    }
    env.write("other/a", "text");
    let mut client = env.serve_probe();
    client.probe(&Vec::from_iter(paths.iter().map(|path| format!("read {path}"))).join(";"));
    client.call_ok("read-multiple-files", json!({ "filenames": paths[..20] }));
    client.call_ok("search-content", json!({ "query": "absent", "directory": "src" }));

    let calls = env.list_audited_calls();
    assert_eq!(calls[0]["read"].as_array().unwrap().len(), 300);
    assert_eq!(calls[1]["read"].as_array().unwrap().len(), 20);
    let [walk] = &calls[2]["walks"].as_array().unwrap()[..] else { panic!("{}", calls[2]) };
    assert_eq!(
        [&walk["path"], &walk["directory_count"], &walk["read_count"]],
        [&json!("src"), &json!(4), &json!(300)]
    );
    let output = env.run(["audit"]).expect_success();
    assert_contains!(output, "src/2/299", "walked src: 4 listing(s), 300 file(s) read");

    let find_tools = |path| {
        Vec::from_iter(
            env.query_audit_log(&["--path", path]).iter().map(|call| call["tool"].clone()),
        )
    };
    assert_eq!(find_tools("src/2/299"), ["probe", "search-content"]);
    assert!(find_tools("other/a").is_empty());
}

#[test]
fn filters_select_records() {
    let env =
        TestEnv::with_files([("docs/a", ""), ("docs-2/a", ""), (".env", ""), ("../out/b", "")]);
    let mut client = env.serve();
    client.call_ok("read-file", json!({ "filename": "docs/a" }));
    client.call_ok("read-file", json!({ "filename": "docs-2/a" }));
    client.call_err("read-file", json!({ "filename": ".env" }));
    let time = jiff::Timestamp::now().to_string();
    client.call_ok("move-file", json!({ "source": "docs", "destination": "moved" }));
    let mut client = env.serve_with(["--root", "box", "--root", "extra=out"]);
    client.call_ok("read-file", json!({ "filename": "extra/b" }));

    let calls = env.query_audit_log(&[]);
    let host_path = env.outside_directory.join("b");
    for (filters, expected) in [
        (&["--since", "1h"][..], &[0, 1, 2, 3, 4][..]),
        (&["--since", &time], &[3, 4]),
        (&["--since", "2000-01-01", "--until", &time], &[0, 1, 2]),
        (&["--until", "yesterday"], &[]),
        (&["--tool", "move-file"], &[3]),
        (&["--denied"], &[2]),
        (&["--path", "./docs/"], &[0, 3]),
        (&["--path", "docs/a"], &[0, 3]),
        (&["--path", "docs", "--tool", "read-file"], &[0]),
        (&["--path", "extra/b"], &[4]),
        (&["--path", host_path.to_str().unwrap()], &[4]),
        (&["--root", "out"], &[4]),
        (&["--root", "missing"], &[]),
    ] {
        let expected = Vec::from_iter(expected.iter().map(|&index: &usize| calls[index].clone()));
        assert_eq!(env.query_audit_log(filters), expected, "{filters:?}");
    }
    assert_contains!(
        env.run(["audit", "--since", "soon"]).expect_failure(),
        "expected today, yesterday"
    );
}
