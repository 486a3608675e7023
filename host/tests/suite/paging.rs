//! Continuing a listing or a search after the files have changed, and the cost of doing so.

use crate::prelude::*;

/// More than two parts of a cached listing.
const LARGE_ENTRY_COUNT: usize = 9000;

fn create_large_directory(env: &TestEnv) -> Vec<String> {
    let names = Vec::from_iter((0..LARGE_ENTRY_COUNT).map(|index| format!("{index:05}")));
    fs::create_dir(env.path("d")).unwrap();
    for name in &names {
        fs::write(env.path("d").join(name), "").unwrap();
    }
    // A listing is cached only once the directory's ctime is older than a clock tick.
    std::thread::sleep(std::time::Duration::from_millis(100));
    names
}

#[cfg(target_os = "linux")]
#[test]
fn only_first_page_reads_large_directory() {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let env = TestEnv::new();
    create_large_directory(&env);
    let mut client = env.serve();
    let watcher = inotify::init(CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&watcher, env.path("d"), WatchFlags::ACCESS).unwrap();
    let mut events = fs::File::from(watcher);
    for (tool, mut arguments) in [
        ("list-files", json!({ "directory": "d" })),
        ("list-files", json!({ "depth": 2 })),
        ("list-files", json!({ "directory": "d", "sort": "size" })),
        ("list-files", json!({ "directory": "d", "sort": "modified" })),
        ("search-files", json!({ "query": "0", "limit": 500 })),
    ] {
        let mut page_count = 0;
        let mut reading_page_count = 0;
        loop {
            let cursor = client.call(tool, arguments.clone()).cursor();
            page_count += 1;
            if std::io::Read::read(&mut events, &mut [0; 4096]).is_ok() {
                reading_page_count += 1;
            }
            let Some(cursor) = cursor else { break };
            arguments["cursor"] = cursor;
        }
        assert!(page_count >= LARGE_ENTRY_COUNT / 500, "{arguments}");
        assert_eq!(reading_page_count, 1, "{arguments}");
    }
}

#[test]
fn later_pages_show_created_and_deleted_entries() {
    let env = TestEnv::new();
    let mut names = create_large_directory(&env);
    let mut client = env.serve();
    for sort in ["name", "size"] {
        let mut arguments = json!({ "directory": "d", "sort": sort, "limit": 1000 });
        let first_page = client.call("list-files", arguments.clone());
        fs::remove_file(env.path("d").join(names.remove(5000))).unwrap();
        env.write(&format!("d/{sort}"), "");
        names.push(sort.into());
        arguments["cursor"] = first_page.cursor().unwrap();
        let later_pages = client.collect_pages("list-files", arguments).join("\n");
        assert!(format!("{}\n{later_pages}", first_page.text) == names.join("\n"), "{sort}");
    }
}

#[test]
fn search_covers_all_parts_of_large_directory() {
    let env = TestEnv::with_files([("../.git/info/exclude", "08000")]);
    create_large_directory(&env);
    for name in ["00000", "04096", "07000", "08000", "08999"] {
        env.write(&format!("d/{name}"), "hit");
    }
    env.write("d/.ignore", "07000");
    let mut client = env.serve();
    for limit in [1, 100] {
        let arguments = json!({ "query": "hit", "output": "files", "limit": limit });
        let pages = client.collect_pages("search-content", arguments);
        assert_eq!(pages.join("\n"), "d/00000\nd/04096\nd/08999");
    }
}

#[test]
fn sorted_listing_keeps_its_order_and_survives_restart() {
    let env = TestEnv::with_files([("a", "333"), ("b", "22"), ("c", "1")]);
    let mut client = env.serve();
    let mut arguments = json!({ "sort": "size", "limit": 1 });
    arguments["cursor"] = client.call("list-files", arguments.clone()).cursor().unwrap();
    assert_eq!(env.serve().collect_pages("list-files", arguments.clone()), ["b", "c"]);
    env.write("c", "55555");
    assert_eq!(client.collect_pages("list-files", arguments), ["b", "c"]);
}

#[test]
fn sorted_listing_applies_deny_rule_added_between_pages() {
    let env = TestEnv::with_files([("a", "333"), ("hidden", "22"), ("c", "1")]);
    let mut client = env.serve();
    let mut arguments = json!({ "sort": "size", "limit": 1 });
    arguments["cursor"] = client.call("list-files", arguments.clone()).cursor().unwrap();
    env.configure("[[deny.rules]]\nname = 'private'\npaths = ['hidden']");
    wait_until("the rule to apply", || !client.call_ok("list-files", json!({})).contains("hidden"));
    assert_eq!(client.call("list-files", arguments).full_text(), "c\n");
}

#[test]
fn search_cursor_is_refused_after_lines_shift() {
    let format_lines = |range: std::ops::Range<u32>| -> String {
        range.map(|index| format!("hit {index:03}\n")).collect()
    };
    let env = TestEnv::new();
    let mut client = env.serve();
    let mut continue_after_change = |content: String| {
        env.write("a", format_lines(100..300));
        let cursor = client.call("search-content", json!({ "query": "hit" })).cursor();
        env.write("a", content);
        client.call("search-content", json!({ "query": "hit", "cursor": cursor }))
    };
    for shifted_range in [150..300, 50..300, 150..350] {
        let reply = continue_after_change(format_lines(shifted_range));
        assert!(reply.is_error && reply.text.contains("start again"), "{}", reply.text);
    }
    let reply_after_append = continue_after_change(format_lines(100..310));
    assert!(reply_after_append.text.starts_with("a:101:hit 200\n"));
}
