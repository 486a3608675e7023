//! A search gives the right answer whatever has happened to the index or to its watches.

use std::path::Path;

use crate::index::{create_large_tree, search_files};
use crate::prelude::*;

#[track_caller]
fn assert_current(env: &TestEnv, client: &mut Client, word: &str) {
    assert_eq!(search_files(client, "needle"), "3/target.txt");
    env.write("7/7.txt", word);
    assert_eq!(search_files(client, word), "7/7.txt");
}

/// Waits until whole directories are ruled out, which takes watches.
#[cfg(target_os = "linux")]
fn wait_until_watched(client: &mut Client) {
    wait_until("the directories to be watched", || {
        search_files(client, "needle");
        client.probe("candidates needle .") == "d3/"
    });
}

#[test]
fn damaged_index_gives_right_answers_and_is_rebuilt() {
    let damages: [fn(&Path); 5] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, &fs::read(path).unwrap()[..20]).unwrap(),
        |path| fs::write(path, vec![0; fs::read(path).unwrap().len()]).unwrap(),
        // Leaves the table intact, so only a query notices.
        |path| fs::write(path, [&[0; 16], &fs::read(path).unwrap()[16..]].concat()).unwrap(),
    ];
    for damage in damages {
        let env = create_large_tree(20);
        env.build_index(21);
        let mut running = env.serve_probe();
        assert_eq!(running.probe("candidates needle 3"), "ftarget.txt/");
        env.list_segments().iter().for_each(|path| damage(path));
        assert_current(&env, &mut env.serve(), "first");
        assert_current(&env, &mut running, "second");
        env.write("3/3.txt", "changed");
        wait_until("a new index", || {
            env.run(["index", "--build"]).expect_success();
            env.serve().probe("candidates needle 3") == "ftarget.txt/"
        });
    }
}

#[test]
fn two_servers_build_one_index() {
    let env = create_large_tree(1500);
    let mut clients = [env.serve_probe(), env.serve()];
    let requests = clients
        .each_mut()
        .map(|client| client.send_call("search-content", json!({ "query": "needle" })));
    for (client, id) in clients.iter_mut().zip(requests) {
        assert_eq!(client.wait_for_reply(id).text, "3/target.txt:1:a needle");
    }
    for (client, word) in clients.iter_mut().zip(["first", "second"]) {
        client.wait_for_candidates("needle", "3", "ftarget.txt/");
        assert_current(&env, client, word);
    }
    let count_copies =
        |path| memchr::memmem::find_iter(&fs::read(path).unwrap(), "3/1003.txt").count();
    assert_eq!(env.list_segments().into_iter().map(count_copies).sum::<usize>(), 1);
}

#[test]
fn build_that_is_killed_leaves_usable_index() {
    let env = create_large_tree(1500);
    for attempt in 0..5 {
        env.run(["index", "--clear"]).expect_success();
        let mut build = env
            .command()
            .args(["index", "--build"])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the build to take its lock", || {
            let stores = fs::read_dir(env.home.join("cache/index")).into_iter().flatten().flatten();
            stores.into_iter().any(|store| store.path().join("lock").exists())
        });
        std::thread::sleep(std::time::Duration::from_millis(10 * attempt));
        build.kill().unwrap();
        build.wait().unwrap();
        assert_current(&env, &mut env.serve(), &format!("attempt{attempt}"));
    }
    env.run(["index", "--build"]).expect_success();
    assert_eq!(env.serve_probe().probe("candidates needle 3"), "ftarget.txt/");
}

/// Runs `script` as root of new namespaces, and then the server.
#[cfg(target_os = "linux")]
fn serve_in_namespace(env: &TestEnv, script: &str) -> Option<Client> {
    let build_command = |last_command| {
        let mut command = env.command_for("unshare");
        command.args(["-rm", "sh", "-c", &format!("{script} && {last_command}")]);
        command
    };
    if run_command(&mut build_command("true")).code != Some(0) {
        report_skipped("this requires user namespaces");
        return None;
    }
    Some(Client::start(build_command(r#"exec "$SERVER" 2>> log"#)))
}

#[cfg(target_os = "linux")]
#[test]
fn full_cache_disk_is_reported_once() {
    let env = create_large_tree(1000);
    let script = "mkdir -p home/cache/index && mount -t tmpfs -o size=4k none home/cache/index";
    let Some(mut client) = serve_in_namespace(&env, script) else { return };
    assert_current(&env, &mut client, "first");
    wait_until("the warning", || env.read_log().contains("cannot write the search index"));
    assert_current(&env, &mut client, "second");
    assert_eq!(env.read_log().matches("No space left on device").count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn exhausted_watch_limit_falls_back_to_metadata() {
    let env = create_large_tree(1000);
    env.install("probe");
    let script = "echo 250 > /proc/sys/user/max_inotify_watches";
    let Some(mut client) = serve_in_namespace(&env, script) else { return };
    search_files(&mut client, "needle");
    client.wait_for_candidates("needle", "9", "");
    for index in (0..1000).step_by(37) {
        let path = format!("{}/{index}.txt", index % 10);
        env.write(&path, format!("unique{index}x"));
        assert_eq!(search_files(&mut client, &format!("unique{index}x")), path);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn change_after_queue_overflow_is_found() {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    // Each watch ends with two events.
    let file_count = limit.trim().parse::<usize>().unwrap() / 2 + 2000;
    if file_count > 20_000 {
        return report_skipped("the event queue is too long to overflow");
    }
    let env = create_large_tree(file_count);
    let mut client = env.serve_probe();
    wait_until_watched(&mut client);
    // The directory `7` has no event before the queue is full.
    for index in (0..file_count).filter(|index| index % 10 != 7) {
        env.set_mode(&format!("{}/{index}.txt", index % 10), 0o600);
    }
    env.write("7/7.txt", "overflow");
    assert_eq!(search_files(&mut client, "overflow"), "7/7.txt");
}

#[cfg(target_os = "linux")]
#[test]
fn changes_that_directory_watch_misses_are_found() {
    let env = create_large_tree(1000);
    let mut client = env.serve_probe();
    wait_until_watched(&mut client);

    let link = env.outside_directory.join("link");
    fs::hard_link(env.path("1/1.txt"), &link).unwrap();
    fs::write(&link, "through the link").unwrap();
    fs::remove_file(link).unwrap();
    assert_eq!(search_files(&mut client, "through"), "1/1.txt");

    env.run_python(
        "import mmap\nf = open('2/2.txt', 'r+b')\nmmap.mmap(f.fileno(), 0)[:6] = b'mapped'",
        &[],
    );
    assert_eq!(search_files(&mut client, "mapped"), "2/2.txt");

    let Some(_mount) = mounts::Mount::new(&["-t", "tmpfs", "none"], &env.path("4")) else { return };
    env.write("4/new.txt", "mounted");
    assert_eq!(search_files(&mut client, "mounted"), "4/new.txt");
}

#[cfg(target_os = "linux")]
#[test]
fn replaced_root_is_searched() {
    let env = create_large_tree(1000);
    let mut client = env.serve_probe();
    wait_until_watched(&mut client);
    fs::rename(&env.root, env.outside_directory.join("old")).unwrap();
    env.write("5/new.txt", "needle");
    assert_eq!(search_files(&mut client, "needle"), "5/new.txt");
}
