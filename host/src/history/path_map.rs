//! A map from paths, with the operations that a rename or removal of a directory needs.

use std::collections::BTreeMap;

use file_manager_policy::RootPath;

pub type PathMap<V> = BTreeMap<RootPath, V>;

/// Yields the entries at or beneath `directory`.
pub fn iter_beneath<'a, V>(
    map: &'a PathMap<V>,
    directory: &'a RootPath,
) -> impl Iterator<Item = (&'a RootPath, &'a V)> {
    // `a-b` sorts between `a` and `a/b`, so the range is filtered as well.
    let has_prefix = |path: &RootPath| {
        path.root_index() == directory.root_index() && path.as_str().starts_with(directory.as_str())
    };
    let range = map.range(directory..).take_while(move |(path, _)| has_prefix(path));
    range.filter(|(path, _)| path.starts_with(directory))
}

/// Removes and returns the entries at or beneath `directory`.
pub fn remove_beneath<V>(map: &mut PathMap<V>, directory: &RootPath) -> Vec<(RootPath, V)> {
    let paths: Vec<_> = iter_beneath(map, directory).map(|(path, _)| path.clone()).collect();
    paths.iter().filter_map(|path| map.remove_entry(path)).collect()
}

/// Moves the entries at or beneath `from` to the same position under `to`.
pub fn rename_beneath<V>(map: &mut PathMap<V>, from: &RootPath, to: &RootPath) {
    for (path, value) in remove_beneath(map, from) {
        map.insert(path.rebase(from, to).expect("it is beneath `from`"), value);
    }
}
