mod format;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ErrorKind, File};
use file_manager_common::text::Encoding;
use file_manager_sdk::prelude::*;

use crate::format::{EncodedContent, ExistingFile, encode_content};

/// Create a file and any missing parents. To change part of a file use edit-file; for several files,
/// apply-patch.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The file's path.
    filename: SandboxPath,
    /// Its whole content.
    content: String,
    /// Replace the file if it exists.
    #[serde(default)]
    overwrite: bool,
    /// The content is base64.
    #[serde(default)]
    base64: bool,
    /// Default: that of the replaced file, or utf-8.
    encoding: Option<String>,
    /// Set or clear the executable bit.
    executable: Option<bool>,
}

fn create_file(args: Args) -> Result<Reply> {
    let path = &*args.filename;
    let display_path = escape_path(path);
    ensure!(
        !args.filename.has_trailing_slash(),
        "{display_path}/ names a directory. Add a file name, or use create-directory."
    );
    let encoding = Encoding::from_argument(args.encoding.as_deref())?;
    let replaces_file = args.overwrite && fs::stat(path).is_ok();
    let content = if args.base64 {
        ensure!(encoding.is_none(), "base64 gives the exact bytes, so omit encoding.");
        EncodedContent { bytes: decode_base64(args.content)?, remarks: Vec::new() }
    } else {
        let existing = if replaces_file { ExistingFile::open(path) } else { ExistingFile::Missing };
        encode_content(args.content, encoding, &existing)
            .with_context(|| display_path.to_string())?
    };
    let file = match fs::create_with_parents(path, || File::create(path, args.overwrite)) {
        Ok(file) => file,
        Err(error) if error.kind == ErrorKind::AlreadyExists && !args.overwrite => {
            bail!("{error} Set overwrite to replace it, or use edit-file.")
        }
        Err(error) => bail!(error),
    };
    file.write_at(0, &content.bytes)?;
    if let Some(is_executable) = args.executable {
        file.set_executable(is_executable)?;
    }
    let verb = if replaces_file { "Replaced" } else { "Created" };
    Ok(Reply::text(format!("{verb} file: {display_path}")).remarks(content.remarks))
}

/// Ignores whitespace, and accepts any amount of padding.
fn decode_base64(content: String) -> Result<Vec<u8>> {
    let mut encoded = content.into_bytes();
    encoded.retain(|byte| !byte.is_ascii_whitespace());
    while encoded.ends_with(b"=") {
        encoded.pop();
    }
    BASE64_STANDARD_NO_PAD.decode(encoded).context("content is not valid base64")
}

// `Read` is used only to keep the encoding of a replaced file, and may be denied.
tool!(create_file, needs: [Read, Create, Modify]);
