//! The names that editors, file managers and people give to a copy of a file.

const BACKUP_EXTENSIONS: &[&str] = &[
    "bak", "bk", "bkp", "backup", "old", "orig", "original", "prev", "save", "saved", "copy",
    "tmp", "temp", "new", "disabled", "swp", "swo", "rpmsave",
];
const SEPARATORS: [char; 4] = ['.', '-', '_', ' '];

/// Returns the paths of which the folded `path` may be a backup: `.ssh/id_rsa` for
/// `.ssh.old/id_rsa~`. The list is empty if no component is named like a backup.
pub(crate) fn list_original_paths(path: &str) -> Vec<String> {
    if path.split('/').all(|name| strip_backup_affix(name).is_none()) {
        return Vec::new();
    }
    let mut names: Vec<_> = path.split('/').map(strip_backup_affixes).collect();
    let mut originals = vec![names.join("/")];
    // Vim names the swap file of `id_rsa` `.id_rsa.swp`.
    if (path.ends_with(".swp") || path.ends_with(".swo"))
        && let Some(file_name) = names.last_mut()
    {
        *file_name = file_name.trim_prefix('.');
        originals.push(names.join("/"));
    }
    originals
}

fn strip_backup_affixes(mut name: &str) -> &str {
    while let Some(original) = strip_backup_affix(name) {
        name = original;
    }
    name
}

/// Removes one affix, as in `#a#`, `a~`, `a.bak`, `a_old2`, `a.20270108`, `a - copy` or `a (1)`.
pub(crate) fn strip_backup_affix(name: &str) -> Option<&str> {
    if let Some(original) = name.strip_suffix(['~', '#']) {
        return Some(original.trim_prefix('#'));
    }
    let (original, suffix) = name.rsplit_once(SEPARATORS)?;
    let word = suffix.trim_matches(|c: char| c.is_ascii_digit() || "()~".contains(c));
    let is_backup = word.is_empty() || BACKUP_EXTENSIONS.contains(&word);
    (is_backup && !original.is_empty()).then_some(original)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backup_spellings_map_to_the_original() {
        let backups = "id_rsa~|#id_rsa#|id_rsa.bak|id_rsa_old2|id_rsa.bak.2027-01-08|id_rsa (1)|\
                       id_rsa - copy|id_rsa.~1~|.id_rsa.swp";
        for backup in backups.split('|') {
            assert!(list_original_paths(backup).contains(&"id_rsa".into()), "{backup}");
        }
        assert_eq!(list_original_paths(".kube.old/config"), [".kube/config"]);
        for path in ["id_rsa.pub", "id_ed25519", "a.p12", "src/main.rs", ".bak"] {
            assert!(list_original_paths(path).is_empty(), "{path}");
        }
    }
}
