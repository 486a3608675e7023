use std::{fs, io};

use bytes::Bytes;

use super::*;

/// Returns a directory that holds `outside`, `root/d/a` and `root/d/empty/`.
fn create_fixture_tree() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("root/d/empty")).unwrap();
    fs::write(directory.path().join("root/d/a"), "text").unwrap();
    fs::write(directory.path().join("outside"), "secret").unwrap();
    directory
}

#[track_caller]
fn assert_not_permitted<T>(result: io::Result<T>) {
    let error = result.err().expect("the operation succeeded");
    assert!(WasiError::is_not_permitted(&error), "{error:?}");
}

#[test]
fn handle_beneath_a_read_only_preopen_allows_no_change() {
    let tree = create_fixture_tree();
    let cache = DirectoryCache::new(Directory::preopen(&tree.path().join("root"), false).unwrap());
    let entry = cache.get_entry("d/a").unwrap();
    let new_entry = entry.with_name("new");
    assert_not_permitted(entry.open_file(OpenMode::Write));
    assert_not_permitted(new_entry.open_file(OpenMode::CreateNew));
    assert_not_permitted(new_entry.create_private_file());
    assert_not_permitted(new_entry.create_directory());
    assert_not_permitted(entry.with_name("empty").remove_directory());
    assert_not_permitted(entry.remove_file());
    assert_not_permitted(entry.remove_tree());
    assert_not_permitted(entry.rename(&new_entry));
    assert_not_permitted(entry.rename_replacing(&new_entry));
    assert_not_permitted(entry.hard_link(&new_entry));
    assert_not_permitted(entry.copy_tree(&new_entry, &Interrupt::default(), OpenWriters::Ignore));
    assert_not_permitted(entry.set_mode(0o600));
    assert_not_permitted(entry.set_times(None, Some(std::time::UNIX_EPOCH)));
    assert_not_permitted(entry.restore_mtime(UnixNanoseconds::default()));

    let file = entry.open_file(OpenMode::Read).unwrap();
    assert_not_permitted(file.write_at(0, Bytes::from("x")));
    assert_not_permitted(file.append(Bytes::from("x")));
    assert_not_permitted(file.set_size(0));
    assert_not_permitted(file.set_mode(0o600));
    assert_eq!(file.read_at(0, 100).unwrap(), b"text");
}

#[test]
fn name_that_leaves_the_preopen_is_refused() {
    let tree = create_fixture_tree();
    let root = Directory::preopen(&tree.path().join("root"), true).unwrap();
    let inside = Entry::new(&root, "d/a");
    for name in ["../outside".into(), tree.path().join("outside")] {
        let outside = Entry::new(&root, name);
        assert_not_permitted(outside.stat());
        assert_not_permitted(outside.open_file(OpenMode::Read));
        assert_not_permitted(outside.remove_file());
        assert_not_permitted(inside.rename_replacing(&outside));
        assert_eq!(inside.rename(&outside).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    }
    assert_eq!(fs::read_to_string(tree.path().join("outside")).unwrap(), "secret");
}

#[test]
fn file_from_before_1970_has_metadata() {
    let tree = create_fixture_tree();
    let root = Directory::preopen(tree.path(), true).unwrap();
    let entry = Entry::new(&root, "outside");
    let time = std::time::UNIX_EPOCH - std::time::Duration::from_hours(24);
    entry.restore_mtime(time.into()).unwrap();
    assert_eq!(entry.stat().unwrap().unwrap().size, 6);
}

#[cfg(target_os = "linux")]
#[test]
fn tree_with_names_that_are_not_utf8_is_copied_and_removed() {
    use std::os::unix::ffi::OsStrExt;

    let tree = create_fixture_tree();
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9");
    fs::create_dir(tree.path().join("root").join(name)).unwrap();
    fs::write(tree.path().join("root").join(name).join(name), "text").unwrap();
    let source = Entry::new(&Directory::preopen(tree.path(), true).unwrap(), "root");
    source
        .copy_tree(&source.with_name("copy"), &Interrupt::default(), OpenWriters::Ignore)
        .unwrap();
    source.drain_into(&source.with_name("copy")).unwrap();
    assert_eq!(fs::read(tree.path().join("copy").join(name).join(name)).unwrap(), b"text");
    assert!(!tree.path().join("root").exists());
}

#[test]
fn drain_copies_what_changed_after_the_copy() {
    let tree = create_fixture_tree();
    let source = Entry::new(&Directory::preopen(tree.path(), true).unwrap(), "root");
    let copy = source.with_name("copy");
    source.copy_tree(&copy, &Interrupt::default(), OpenWriters::Refuse).unwrap();
    fs::write(tree.path().join("root/d/a"), "longer text").unwrap();
    fs::write(tree.path().join("root/d/empty/new"), "new").unwrap();
    source.drain_into(&copy).unwrap();
    let read = |path| fs::read_to_string(tree.path().join(path)).unwrap();
    assert_eq!([read("copy/d/a"), read("copy/d/empty/new")], ["longer text", "new"]);
    assert!(!tree.path().join("root").exists());
}
