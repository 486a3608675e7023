use crate::prelude::*;

#[test]
fn search_files_matches_substring_or_glob() {
    let env = TestEnv::with_files([("Notes.md", ""), ("d/note.txt", ""), ("d/e/b.MD", "")]);
    let mut client = env.serve();
    for (arguments, expected) in [
        (json!({ "query": "NOTE" }), "Found 2 file(s):\nNotes.md\nd/note.txt"),
        (json!({ "query": "*.md" }), "Found 2 file(s):\nNotes.md\nd/e/b.MD"),
        (json!({ "query": "d/*.???" }), "Found 1 file(s):\nd/note.txt"),
        (json!({ "query": "*.md", "directory": "d" }), "Found 1 file(s):\nd/e/b.MD"),
        (json!({ "query": "*.md", "exclude": ["e"] }), "Found 1 file(s):\nNotes.md"),
        (json!({ "query": "note", "limit": 1 }), "Found 1+ file(s):\nNotes.md"),
        (json!({ "query": "x.y" }), "No files matching \"x.y\" found."),
    ] {
        assert_eq!(client.call_ok("search-files", arguments), expected);
    }
}

#[test]
fn search_content_uses_grep_output_format() {
    let env =
        TestEnv::with_files([("a.rs", "1\n2 hit\n3\n4\n5 hit\n"), ("b.md", "hit"), ("c", "hit\0")]);
    let mut client = env.serve();
    for (mut arguments, expected) in [
        (json!({}), "a.rs:2:2 hit\na.rs:5:5 hit\nb.md:1:hit"),
        (json!({ "glob": "*.{md,txt}" }), "b.md:1:hit"),
        (json!({ "output": "count" }), "a.rs:2\nb.md:1"),
        (json!({ "output": "files" }), "a.rs\nb.md"),
        (
            json!({ "directory": "a.rs", "context": 1, "limit": 1 }),
            "a.rs-1-1\na.rs:2:2 hit\na.rs-3-3\na.rs-4-4",
        ),
    ] {
        arguments["query"] = "hit".into();
        assert_eq!(client.call_ok("search-content", arguments), expected);
    }
    let notices = client.call("search-content", json!({ "query": "hit" })).notices;
    assert_contains!(notices, "1 binary: c");
    let error = client.call_err("search-content", json!({ "query": "(", "regex": true }));
    assert_contains!(error, "regex");
    let output = client.call_ok("search-content", json!({ "query": "a|b" }));
    assert_contains!(output, "matched literally");
    let output = client.call_ok("search-content", json!({ "query": "hit", "glob": "*.rs,*.md" }));
    assert_contains!(output, "*.{c,h}");
}

#[test]
fn long_line_is_truncated_around_match() {
    let env = TestEnv::with_files([("a", format!("{0}needle{0}", "界".repeat(3_000_000)))]);
    let output = env.serve().call_ok("search-content", json!({ "query": "needle" }));
    assert!(output.len() < 500);
    assert_contains!(output, "a:1:…界", "界needle界", "界…");
}

/// Creates enough files to start workers, a few of which span several read blocks.
fn create_large_tree() -> TestEnv {
    const WORDS: [&str; 12] =
        ["alpha", "Beta", "BETA", "beta_max", "kiss", "Été", "été", "x42", "x7", "(a)", "\t", "\n"];
    let env = TestEnv::new();
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..3000 {
        let length = if index % 1000 == 0 { 200_000 } else { random.usize(..12) };
        let choose_word = |_| {
            let word = random.choice(WORDS).unwrap();
            let is_filler = length > 100 && word != "\n" && random.u8(..) > 0;
            if is_filler { "filler" } else { word }
        };
        let text = (0..length).map(choose_word).collect::<Vec<_>>().join(" ");
        env.write(&format!("d{}/E{}/file{index}.txt", index % 7, index % 31), text);
    }
    env
}

fn sort_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().filter(|line| *line != "--").collect();
    lines.sort_unstable();
    lines
}

#[test]
fn paginated_content_search_matches_ripgrep() {
    let env = create_large_tree();
    let mut client = env.serve();
    for (query, flags, mut arguments) in [
        ("(a)", "-F", json!({})),
        ("beta", "-Fi", json!({ "ignore_case": true })),
        ("ÉTÉ", "-Fi", json!({ "ignore_case": true })),
        ("KISS", "-Fi", json!({ "ignore_case": true })),
        ("beta", "-Fiw", json!({ "ignore_case": true, "whole_word": true })),
        (r"x\d\d|^alpha|Beta $", "-s", json!({ "regex": true })),
        ("x42", "-FC2", json!({ "context": 2 })),
    ] {
        let mut ripgrep = env.command_for("rg");
        ripgrep.current_dir(&env.root).args(["-uun", "--no-config", "--path-separator=/"]);
        let expected =
            run_command(ripgrep.args([flags, query, "."])).expect_success().replace("./d", "d");
        arguments["query"] = query.into();
        arguments["limit"] = 333.into();
        let output = client.collect_pages("search-content", arguments.clone()).join("\n");
        // Longer lines are truncated in the reply.
        let is_short = |line: &&str| line.len() < 380;
        let expected = sort_lines(&expected);
        let actual = sort_lines(&output);
        assert_eq!(actual.len(), expected.len(), "{query}");
        assert!(actual.into_iter().filter(is_short).eq(expected.into_iter().filter(is_short)));
        arguments["limit"] = 100_000.into();
        assert!(client.collect_pages("search-content", arguments).join("\n") == output, "{query}");
    }
}

#[cfg(unix)]
#[test]
fn paginated_name_search_matches_find() {
    let env = create_large_tree();
    let mut client = env.serve();
    for (query, pattern) in [("e1", "*e1*"), ("FILE?7*", "file?7*"), ("*", "*")] {
        let mut find = env.command_for("find");
        find.current_dir(&env.root).args([".", "-mindepth", "1", "-iname", pattern]);
        let expected = run_command(&mut find).expect_success().replace("./d", "d");
        let pages = client.collect_pages("search-files", json!({ "query": query }));
        let output: String =
            pages.iter().map(|page| format!("{}\n", page.split_once('\n').unwrap().1)).collect();
        assert_eq!(sort_lines(&output.replace("/\n", "\n")), sort_lines(&expected));
    }
}

#[test]
fn context_spanning_multiple_blocks_is_complete() {
    let build_line = |index| {
        format!("{}{}\n", if index % 220 == 110 { "foo" } else { "bar" }, "x".repeat(10_000))
    };
    let env = TestEnv::with_files([("a", (1..=500).map(build_line).collect::<String>())]);
    let pages = env
        .serve()
        .collect_pages("search-content", json!({ "query": "foo", "context": 100 }))
        .join("\n");
    let line_numbers =
        pages.lines().map(|row| row.split([':', '-']).nth(1).unwrap().parse::<u32>().unwrap());
    assert_eq!(Vec::from_iter(line_numbers), Vec::from_iter((10..=210).chain(230..=430)));
}
