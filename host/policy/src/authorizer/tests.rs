use std::sync::LazyLock;

use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::FileKind::{Directory, File, Symlink};
use crate::Right::{Create, Delete, List, Modify, Move, Read, Undo};
use crate::{
    CustomRule, DenySettings, Descendant, GlobList, ListDescendants, RightSet, RootPolicy,
};

const NO_DESCENDANTS: ListDescendants = &|| Some(Vec::new());

fn parse_path(path: &str) -> RootPath {
    RootPath::root(0).join(path).unwrap()
}

fn parse_globs(patterns: &[&str]) -> GlobList {
    GlobList::new(patterns.iter().map(|&pattern| pattern.into()).collect()).unwrap()
}

fn build_rights(rights: &[Right], glob: &str) -> RightSet {
    RightSet::new(rights.iter().map(|&right| (right, vec![glob.into()]))).unwrap()
}

fn build_root(directory_name: &str) -> RootPolicy {
    let reserved_paths = vec!["apps/File-Manager".into()];
    RootPolicy { is_writable: true, directory_name: directory_name.into(), reserved_paths }
}

fn build_authorizer(rights: &RightSet, settings: &DenySettings, root: RootPolicy) -> Authorizer {
    Authorizer::new(rights.into(), Policy::new(settings, &[root]).unwrap().into())
}

fn with_rights(rights: &RightSet) -> Authorizer {
    build_authorizer(rights, &DenySettings::default(), build_root("box"))
}

fn with_settings(settings: &DenySettings) -> Authorizer {
    build_authorizer(&RightSet::all(), settings, build_root("box"))
}

fn with_custom_rule(rights: &[Right], glob: &str) -> Authorizer {
    let rule =
        CustomRule { name: "custom".into(), rights: rights.into(), paths: vec![glob.into()] };
    with_settings(&DenySettings { rules: vec![rule], ..DenySettings::default() })
}

fn describe_missing(path: &RootPath) -> Target<'_> {
    Target { kind: None, ..Target::existing(path, File) }
}

fn decide(
    authorizer: &Authorizer,
    operation: Operation,
    target: Target,
) -> Result<(), DenialReason> {
    authorizer.authorize(operation, target).map(drop).map_err(|denial| denial.reason)
}

fn decide_on_file(
    authorizer: &Authorizer,
    operation: Operation,
    path: &str,
) -> Result<(), DenialReason> {
    decide(authorizer, operation, Target::existing(&parse_path(path), File))
}

/// Renames `from`, which is a file or else a directory that holds `files`.
fn decide_rename(
    authorizer: &Authorizer,
    from: &str,
    to: &str,
    files: &[&str],
) -> Result<(), DenialReason> {
    let from = parse_path(from);
    let to = parse_path(to);
    let descendants = || Some(describe_files(&from, files));
    let operation =
        Operation::Rename { destination: describe_missing(&to), descendants: &descendants };
    decide(
        authorizer,
        operation,
        Target::existing(&from, if files.is_empty() { File } else { Directory }),
    )
}

fn decide_delete_tree(
    authorizer: &Authorizer,
    directory: &str,
    files: &[&str],
) -> Result<(), DenialReason> {
    let directory = parse_path(directory);
    let descendants = || Some(describe_files(&directory, files));
    let operation = Operation::DeleteTree { descendants: &descendants };
    decide(authorizer, operation, Target::existing(&directory, Directory))
}

fn describe_files(directory: &RootPath, files: &[&str]) -> Vec<Descendant> {
    files
        .iter()
        .map(|file| Descendant { path: directory.join(file).unwrap(), kind: File })
        .collect()
}

fn deny_by_rule(name: &str) -> Result<(), DenialReason> {
    Err(DenialReason::DenyRule(name.into()))
}

/// Calls `check` with each operation that needs a right, its target, and the rights that it needs.
fn for_each_operation(check: impl Fn(&str, Operation, Target, &[Right])) {
    let path = parse_path("d/a");
    let other_path = parse_path("d/b");
    let file = Target::existing(&path, File);
    let directory = Target::existing(&path, Directory);
    let missing = describe_missing(&path);
    let own_file = Target { provenance: Provenance::CreatedByCall, ..file };
    let own_directory = Target { provenance: Provenance::CreatedByCall, ..directory };
    let descendants = NO_DESCENDANTS;
    let destination = describe_missing(&other_path);
    let rename = Operation::Rename { destination, descendants };
    let replace =
        Operation::Rename { destination: Target::existing(&other_path, File), descendants };
    let copy_symlink = Operation::CopySymlink { source: Target::existing(&other_path, Symlink) };
    let set_times = Operation::SetTimes { accessed: None, modified: None };

    check("list an entry", Operation::ListEntry, file, &[List]);
    check("read", Operation::Read, file, &[Read]);
    check("create a file", Operation::Write, missing, &[Create]);
    check("overwrite", Operation::Write, file, &[Modify]);
    check("create a directory", Operation::CreateDirectory, missing, &[Create]);
    check("copy a symlink", copy_symlink, missing, &[Read, Create]);
    check("copy a symlink over a file", copy_symlink, file, &[Read, Modify]);
    check("set times", set_times, file, &[Modify]);
    check("delete a file", Operation::Delete, file, &[Delete]);
    check("delete a directory", Operation::Delete, directory, &[Delete]);
    check("delete a tree", Operation::DeleteTree { descendants }, directory, &[Delete]);
    check("rename", rename, file, &[Move]);
    check("rename over a file", replace, file, &[Move, Modify]);
    check("undo", Operation::Undo { right: Modify }, file, &[Undo]);
    check("see a change", Operation::SeeChange, file, &[Undo]);
    check("undo a rename", Operation::UndoRename { destination, descendants }, directory, &[Undo]);
    check("undo a tree", Operation::UndoCreateTree { descendants }, directory, &[Undo]);
    for operation in [Operation::Read, Operation::Write, Operation::Delete, set_times, rename] {
        check("use an own file", operation, own_file, &[Create]);
    }
    check("delete an own directory", Operation::Delete, own_directory, &[Create]);
    check("rename an own directory", rename, own_directory, &[Move]);
    check("delete an own tree", Operation::DeleteTree { descendants }, own_directory, &[Delete]);
}

#[test]
fn each_operation_needs_exactly_its_rights() {
    for subset in 0..1_u8 << Right::ALL.len() {
        let mut rights = Right::ALL.to_vec();
        rights.retain(|&right| subset & (1 << right as u8) != 0);
        let authorizer = with_rights(&build_rights(&rights, "**"));
        for_each_operation(|name, operation, target, required| {
            let missing = required.iter().find(|right| !rights.contains(right));
            let expected = missing.map_or(Ok(()), |&right| Err(DenialReason::MissingRight(right)));
            assert_eq!(decide(&authorizer, operation, target), expected, "{name} with {rights:?}");
        });

        let path = parse_path("d");
        let directory = Target::existing(&path, Directory);
        assert_eq!(decide(&authorizer, Operation::List, directory).is_ok(), rights.contains(&List));
        assert_eq!(decide_on_file(&authorizer, Operation::Stat, "a").is_ok(), !rights.is_empty());
        let link = decide_on_file(&authorizer, Operation::CreateLink, "a");
        assert_eq!(link, Err(DenialReason::LinkCreation));
    }
}

#[test]
fn each_operation_is_bound_by_globs_deny_rules_and_read_only_roots() {
    let narrowed = with_rights(&build_rights(&Right::ALL, "other/**"));
    let denied = with_custom_rule(&Right::ALL, "d");
    let read_only_root = RootPolicy { is_writable: false, ..build_root("box") };
    let read_only = build_authorizer(&RightSet::all(), &DenySettings::default(), read_only_root);
    for_each_operation(|name, operation, target, required| {
        let outside = DenialReason::OutsideScope { right: required[0], scope: "other/**".into() };
        assert_eq!(decide(&narrowed, operation, target), Err(outside), "{name}");
        assert_eq!(decide(&denied, operation, target), deny_by_rule("custom"), "{name}");
        let is_write = required.iter().any(|right| right.is_write());
        let expected = if is_write { Err(DenialReason::ReadOnlyRoot) } else { Ok(()) };
        assert_eq!(decide(&read_only, operation, target), expected, "{name}");
    });
}

#[test]
fn each_operation_checks_the_aliases_of_its_target() {
    let authorizer = with_custom_rule(&Right::ALL, "link");
    let aliases = [parse_path("link/a")];
    for_each_operation(|name, operation, target, _| {
        assert_eq!(decide(&authorizer, operation, target), Ok(()), "{name}");
        let aliased = Target { aliases: &aliases, ..target };
        assert_eq!(decide(&authorizer, operation, aliased), deny_by_rule("custom"), "{name}");
    });
}

#[test]
fn deny_rules_bind_the_undo_of_a_tool_and_not_of_the_user() {
    let tool = with_rights(&RightSet::all());
    let user = Authorizer::for_user(tool.policy().clone());
    let rewrite = Operation::Undo { right: Modify };
    assert_eq!(decide_on_file(&tool, rewrite, ".vscode/tasks.json"), deny_by_rule("runs-code"));
    assert_eq!(decide_on_file(&user, rewrite, ".vscode/tasks.json"), Ok(()));

    let path = parse_path(".env");
    let restored = Target::existing(&path, File);
    let created = Target { provenance: Provenance::CreatedByCall, ..restored };
    assert_eq!(decide(&tool, Operation::Undo { right: Delete }, restored), deny_by_rule("secrets"));
    assert_eq!(decide(&tool, Operation::Undo { right: Delete }, created), Ok(()));
}

#[test]
fn set_mode_needs_an_entry_that_the_call_writes() {
    let authorizer = with_rights(&RightSet::all());
    let path = parse_path("a");
    for (provenance, expected) in [
        (Provenance::Preexisting, Err(DenialReason::NotWrittenByCall)),
        (Provenance::BeingRewritten, Ok(())),
        (Provenance::CreatedByCall, Ok(())),
    ] {
        let target = Target { provenance, ..Target::existing(&path, File) };
        assert_eq!(decide(&authorizer, Operation::SetMode { mode: 0o755 }, target), expected);
    }
}

#[test]
fn secrets_are_unreadable_under_every_alias() {
    let authorizer = with_rights(&RightSet::all());
    let secrets = ".env|a/.ENV.local|.env.|.env ::$DATA|ENV~1|x:y.pem|.\u{17f}sh/config|a.\u{212a}ey|\
                   .e\u{200c}nv|ID_ED2~1|GIT~1/config|.codex/AUTH~1.JSO|.git/modules/m/config|.ssh/.env.example";
    for path in secrets.split('|') {
        assert_eq!(
            decide_on_file(&authorizer, Operation::Read, path),
            deny_by_rule("secrets"),
            "{path}"
        );
    }
    for path in [
        ".env.example",
        "id_rsa.pub",
        "environment",
        "notes~1.txt",
        "hosts~1.txt",
        ".git/HEAD",
        "key",
    ] {
        assert_eq!(decide_on_file(&authorizer, Operation::Read, path), Ok(()), "{path}");
    }
}

#[test]
fn reserved_paths_cannot_be_allowed() {
    let allow = parse_globs(&["**"]);
    let settings = DenySettings { secrets: false, runs_code: false, allow, rules: Vec::new() };
    let authorizer = with_settings(&settings);
    assert_eq!(decide_on_file(&authorizer, Operation::Write, ".env"), Ok(()));
    assert_eq!(decide_on_file(&authorizer, Operation::Write, ".git/x"), Ok(()));
    let reserved =
        "apps/file-manager|APPS/file-manager./config.toml|apps/FILE-M~1/x|.file-manager-staged-0";
    for path in reserved.split('|') {
        assert_eq!(
            decide_on_file(&authorizer, Operation::Read, path),
            Err(DenialReason::ReservedPath)
        );
    }
    assert_eq!(decide_on_file(&authorizer, Operation::Read, "apps/file-manager-notes"), Ok(()));
    assert_eq!(decide_delete_tree(&authorizer, "Apps", &[]), Err(DenialReason::ReservedPath));
    assert_eq!(decide_delete_tree(&authorizer, "", &[]), Err(DenialReason::RootDirectory));
}

#[test]
fn root_that_is_a_protected_directory_stays_protected() {
    let authorizer =
        build_authorizer(&RightSet::all(), &DenySettings::default(), build_root(".cursor"));
    let create = |path| decide(&authorizer, Operation::Write, describe_missing(&parse_path(path)));
    assert_eq!(create("mcp.json"), deny_by_rule("runs-code"));
    assert_eq!(create("rules.md"), Ok(()));
}

#[test]
fn config_adds_exceptions_and_rules() {
    let allow = parse_globs(&["fixtures/*.pem"]);
    let authorizer = with_settings(&DenySettings { allow, ..DenySettings::default() });
    assert_eq!(decide_on_file(&authorizer, Operation::Read, "fixtures/test.pem"), Ok(()));

    let authorizer = with_custom_rule(&[List, Read, Delete], "Docs/Tax");
    let read = decide_on_file(&authorizer, Operation::Read, "docs/tax/2025/return.pdf");
    assert_eq!(read, deny_by_rule("custom"));
    let directory = parse_path("Docs/Tax");
    let entry = decide(&authorizer, Operation::ListEntry, Target::existing(&directory, Directory));
    assert_eq!(entry, deny_by_rule("custom"));
    assert_eq!(decide_delete_tree(&authorizer, "Docs", &["Tax"]), deny_by_rule("custom"));
}

#[test]
fn rename_neither_grants_a_right_nor_changes_a_rule() {
    let rights = RightSet::new([(Read, vec!["**/*.csv".into()]), (Move, vec!["**".into()])]);
    let authorizer = with_rights(&rights.unwrap());
    let rename = |from, to, files| decide_rename(&authorizer, from, to, files);
    assert_eq!(rename("diary.txt", "diary.csv", &[]), Err(DenialReason::WouldGrantRight(Read)));
    assert_eq!(rename("a.csv", "old/a.csv", &[]), Ok(()));
    let changes_rule = Err(DenialReason::WouldChangeRule("secrets".into()));
    assert_eq!(rename(".env", "plain", &[]), changes_rule);
    assert_eq!(rename("x", ".cursor", &["mcp.json"]), changes_rule);
    assert_eq!(rename("clone", "moved", &[".env", ".git/config"]), Ok(()));
}

#[test]
fn symlink_cannot_take_the_name_of_a_protected_directory() {
    let source = parse_path("link");
    let operation = Operation::CopySymlink { source: Target::existing(&source, Symlink) };
    let copy = parse_path(".cursor");
    let result = decide(&with_rights(&RightSet::all()), operation, describe_missing(&copy));
    assert_eq!(result, Err(DenialReason::SymlinkShadowsProtectedDirectory("secrets".into())));
}

#[test]
fn tree_that_cannot_be_listed_is_denied() {
    let directory = parse_path(".cursor");
    let operation = Operation::DeleteTree { descendants: &|| None };
    let result =
        decide(&with_rights(&RightSet::all()), operation, Target::existing(&directory, Directory));
    assert_eq!(result, Err(DenialReason::UnreadableDescendants));
}

proptest::proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn skipping_the_recursive_check_never_changes_the_decision(
        names in proptest::collection::vec(
            r"x|y|z|\.GIT\.?|config|\.cursor|mcp\.json|\.claude|hooks|\.gnupg|\.env(\.a)?|env~1|a\.pem|fish|conf\.d|\.config|git|\.kube\.bak|\.ssh~|mcp~1\.jso", 7
        ),
        depth in 1..=3_usize,
    ) {
        static AUTHORIZER: LazyLock<Authorizer> = LazyLock::new(|| with_rights(&RightSet::all()));
        let from = parse_path(&names[..2].join("/"));
        let to = parse_path(&names[2..4].join("/"));
        if !AUTHORIZER.requires_recursive_check(&from) && !AUTHORIZER.requires_recursive_check(&to) {
            let path = from.join(&names[4..4 + depth].join("/")).unwrap();
            let new_path = path.rebase(&from, &to).unwrap();
            assert_eq!(AUTHORIZER.check_entry_move(Move, Target::existing(&path, File), &new_path), Ok(()));
            let descendant = Descendant { path, kind: File };
            assert_eq!(AUTHORIZER.check_descendant_removal(Delete, &from, &descendant), Ok(()));
        }
    }
}
