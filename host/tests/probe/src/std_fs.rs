//! Steps that use `std::fs`. The suite also compiles this file natively, as a reference.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// Runs `step` on paths relative to `base`. Returns `None` if it is not a step of this module.
pub fn run_step(
    base: &Path,
    step: &[&str],
    open_files: &mut Vec<File>,
) -> Option<io::Result<String>> {
    let [operation, path, operands @ ..] = step else { return None };
    let path = base.join(path);
    let open_for_write = || File::options().write(true).open(&path);
    let parse_number = |text: &str| text.parse::<u64>().unwrap();
    let result = match (*operation, operands) {
        ("read", []) => return Some(fs::read_to_string(&path)),
        ("stat", []) => return Some(fs::metadata(&path).map(format_metadata)),
        ("lstat", []) => return Some(fs::symlink_metadata(&path).map(format_metadata)),
        ("readlink", []) => {
            return Some(fs::read_link(&path).map(|target| target.display().to_string()));
        }
        ("list", []) => return Some(list_names(&path)),
        ("write", [text]) => fs::write(&path, text),
        ("write-repeated", [text, count]) => {
            fs::write(&path, text.repeat(parse_number(count) as usize))
        }
        ("create", [text]) => {
            File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()))
        }
        ("append", [text]) => File::options()
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(text.as_bytes())),
        ("write-at", [offset, text]) => open_for_write().and_then(|mut file| {
            file.seek(SeekFrom::Start(parse_number(offset)))?;
            file.write_all(text.as_bytes())
        }),
        ("write-unclosed", [text]) => File::create(&path).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            open_files.push(file);
            Ok(())
        }),
        ("resize", [size]) => open_for_write().and_then(|file| file.set_len(parse_number(size))),
        ("touch", [seconds]) => {
            let mtime = UNIX_EPOCH + Duration::from_secs(parse_number(seconds));
            open_for_write().and_then(|file| file.set_modified(mtime))
        }
        ("mkdir", []) => fs::create_dir(&path),
        ("rmdir", []) => fs::remove_dir(&path),
        ("unlink", []) => fs::remove_file(&path),
        ("rename", [destination]) => fs::rename(&path, base.join(destination)),
        ("link", [destination]) => fs::hard_link(&path, base.join(destination)),
        _ => return None,
    };
    Some(result.map(|()| String::new()))
}

fn format_metadata(metadata: fs::Metadata) -> String {
    if metadata.is_file() {
        format!("file of {}", metadata.len())
    } else if metadata.is_dir() {
        "directory".into()
    } else {
        "other".into()
    }
}

fn list_names(directory: &Path) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        names.push(entry?.file_name().display().to_string());
    }
    names.sort();
    Ok(names.join(" "))
}

/// Formats a step's result as `ok OUTPUT` or `err KIND`.
pub fn format_result(result: io::Result<String>) -> String {
    match result {
        Ok(text) => format!("ok {text}").trim_end().into(),
        Err(error) => format!("err {:?}", error.kind()),
    }
}
