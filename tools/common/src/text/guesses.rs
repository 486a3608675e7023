//! Collects the encodings that were guessed for many files, so that one remark can name them.

use file_manager_sdk::prelude::*;

use super::{Encoding, FileEncoding};
use crate::format::{escape_path, truncate};

/// Further encodings are named without a path.
const MAX_EXAMPLE_COUNT: usize = 3;
const MAX_EXAMPLE_BYTES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
struct Guess {
    encoding: Encoding,
    first_path: String,
    has_other_paths: bool,
}

/// One entry for each encoding other than UTF-8, in the order of first occurrence.
#[derive(Default, Serialize, Deserialize)]
pub struct EncodingGuesses(Vec<Guess>);

impl EncodingGuesses {
    /// Records the encoding of the file at `path`, if it is a guess other than UTF-8.
    pub fn record_file(&mut self, path: &str, file_encoding: Option<FileEncoding>) {
        if let Some(file_encoding) = file_encoding
            && file_encoding.is_legacy_guess()
        {
            let encoding = file_encoding.encoding;
            self.add_guess(&Guess { encoding, first_path: path.into(), has_other_paths: false });
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for guess in &other.0 {
            self.add_guess(guess);
        }
    }

    fn add_guess(&mut self, guess: &Guess) {
        let Some(known) = self.0.iter_mut().find(|known| known.encoding == guess.encoding) else {
            self.0.push(guess.clone());
            return;
        };
        known.has_other_paths |= guess.has_other_paths || guess.first_path != known.first_path;
    }

    /// `remedy` completes the sentence "If a guess is wrong, …".
    pub fn format_remark(&self, remedy: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let mut items = Vec::new();
        for (index, guess) in self.0.iter().enumerate() {
            let mut item = String::from(guess.encoding.name());
            if index < MAX_EXAMPLE_COUNT {
                let path = escape_path(&guess.first_path);
                let suffix = if guess.has_other_paths { " and others" } else { "" };
                item += &format!(" for {}{suffix}", truncate(&path, MAX_EXAMPLE_BYTES));
            }
            items.push(item);
        }
        Some(format!("Guessed the encoding {}. If a guess is wrong, {remedy}.", items.join(", ")))
    }
}
