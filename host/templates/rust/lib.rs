use file_manager_sdk::prelude::*;

/// Count the words in a text file.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The file to count.
    filename: SandboxPath,
}

fn count_words(args: Args) -> Result<String> {
    let bytes = std::fs::read(&args.filename).with_context(|| args.filename.to_string())?;
    Ok(format!("{} words", String::from_utf8_lossy(&bytes).split_whitespace().count()))
}

tool!(count_words, needs: [Read]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_words_on_all_lines() -> Result<()> {
        let path = std::env::temp_dir().join(format!("my-tool-{}.txt", std::process::id()));
        std::fs::write(&path, "one two\nthree")?;
        let reply = count_words(serde_json::from_value(serde_json::json!({ "filename": path }))?);
        std::fs::remove_file(&path)?;
        assert_eq!(reply?, "3 words");
        Ok(())
    }
}
