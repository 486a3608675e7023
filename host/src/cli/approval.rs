//! What `grant` and `install` share: shows a component to the user, and stores their decision.

use std::fs::File;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use file_manager_policy::{Authorizer, EffectiveRights, Grant, Grants, Right, RightSet};
use serde_json::Value;

use crate::audit::{AuditEntry, EventKind};
use crate::cli::extractor_summary::{format_extractor_identity, list_overlaps};
use crate::cli::output::{print_lines, prompt_for_confirmation};
use crate::cli::tool_summary::{append_section, format_identity, format_rights};
use crate::config::{Directories, Sha256Digest, load_grants};
use crate::fs::platform::create_private_directory;
use crate::fs::write_atomically;
use crate::registry::{Catalog, Registry, Tool, ToolOrExtractor, ToolStatus, list_combinations};
use crate::text::{escape_for_review, list_json_differences};

const ALL_PATHS: &str = "**";

#[derive(clap::Args)]
pub struct ApprovalArgs {
    /// Fail unless the file has this SHA-256
    #[arg(long, value_name = "HEX")]
    sha256: Option<Sha256Digest>,
    /// Grant only these rights, as in --rights list,read [default: as in the previous grant]
    #[arg(long, value_delimiter = ',', value_name = "RIGHTS", value_parser = build_right_parser())]
    rights: Vec<Right>,
    /// Grant them only on paths that match, as in --path 'docs/**'; repeatable [default: as in the previous grant]
    #[arg(long = "path", value_name = "GLOB")]
    paths: Vec<String>,
    /// Discard the --rights and --path of the previous grant
    #[arg(long)]
    reset: bool,
    /// Do not prompt for confirmation
    #[arg(long, short)]
    yes: bool,
}

fn build_right_parser() -> impl TypedValueParser<Value = Right> {
    PossibleValuesParser::new(Right::ALL.map(Right::as_str)).map(|name| {
        Right::ALL.into_iter().find(|right| right.as_str() == name).expect("a possible value")
    })
}

impl ApprovalArgs {
    pub fn check_digest(&self, digest: &str) -> Result<()> {
        let expected = self.sha256.as_ref().map_or(digest, Sha256Digest::as_str);
        ensure!(digest == expected, "the file's SHA-256 is {digest}; expected {expected}");
        Ok(())
    }
}

/// A grant that the user has confirmed, and that is yet to be stored.
pub struct Approval {
    name: String,
    digest: String,
    rights: RightSet,
    manifest: String,
}

impl Approval {
    pub fn to_audit_entry(&self, kind: EventKind) -> AuditEntry {
        let detail = format!("granted {}", format_rights(&(&self.rights).into()));
        AuditEntry {
            digest: self.digest.clone(),
            ..AuditEntry::for_event(kind, &self.name, &detail)
        }
    }

    pub fn save(self, directories: &Directories) -> Result<()> {
        let Self { name, digest, rights, manifest } = self;
        let grant = Grant::Granted { sha256: digest, rights, manifest: Some(manifest) };
        update_grants(directories, |grants| _ = grants.tools.insert(name, grant))
    }
}

struct PreviousGrant {
    digest: String,
    rights: RightSet,
    /// `None` for a grant that pins only the digest.
    manifest: Option<Value>,
}

impl PreviousGrant {
    fn load(directories: &Directories, name: &str) -> Result<Option<Self>> {
        let Some(Grant::Granted { sha256, rights, manifest }) =
            load_grants(directories)?.tools.remove(name)
        else {
            return Ok(None);
        };
        let manifest = manifest.and_then(|json| serde_json::from_str(&json).ok());
        Ok(Some(Self { digest: sha256, rights, manifest }))
    }

    fn get_paths(&self, right: Right) -> Option<Vec<String>> {
        let (_, globs) = self.rights.iter().find(|&(granted, _)| granted == right)?;
        Some(globs.patterns().into())
    }

    /// Returns false if a requested right was left out, or if the request is not known.
    fn has_all_requested_rights(&self) -> bool {
        let requested = self.manifest.as_ref().map(|manifest| manifest["asked"].clone());
        let requested = requested.and_then(|json| serde_json::from_value::<RightSet>(json).ok());
        requested
            .is_some_and(|rights| rights.iter().all(|(right, _)| self.get_paths(right).is_some()))
    }

    /// Returns the globs for `right`. A right that was not granted gets those of all the others.
    fn select_paths(&self, right: Right) -> Option<Vec<String>> {
        let mut all_paths =
            Vec::from_iter(self.rights.iter().flat_map(|(_, globs)| globs.patterns().to_vec()));
        all_paths.sort();
        all_paths.dedup();
        self.get_paths(right).or(Some(all_paths).filter(|paths| !paths.is_empty()))
    }

    fn list_changes(&self, component: &ToolOrExtractor) -> Vec<String> {
        let (_, digest) = component.get_origin_and_digest();
        let is_replaced = self.digest != digest;
        let mut rows =
            Vec::from_iter(is_replaced.then(|| format!("sha256: {} -> {digest}", self.digest)));
        match &self.manifest {
            Some(manifest) => {
                rows.extend(list_json_differences(manifest, &component.to_pinned_json()))
            }
            None => rows
                .push("unknown for the descriptions, which the previous grant did not pin".into()),
        }
        if rows.is_empty() {
            rows.push("nothing since the previous grant".into());
        }
        rows.iter().map(|row| escape_for_review(row)).collect()
    }
}

/// Prints what `component` is and would get, and asks the user to confirm that.
pub fn request_approval(
    component: &ToolOrExtractor,
    registry: &Registry,
    catalog: &Catalog,
    args: &ApprovalArgs,
) -> Result<Approval> {
    let name = component.name();
    let (_, digest) = component.get_origin_and_digest();
    args.check_digest(digest)?;
    let status = component.get_status();
    ensure!(status != ToolStatus::DigestNotAllowed, "{name} {status}, which is {digest}");

    let previous = PreviousGrant::load(registry.directories(), name)?;
    let (mut lines, rights, question) = match component {
        ToolOrExtractor::Tool(tool) => {
            let rights = select_rights(tool, args, previous.as_ref().filter(|_| !args.reset))?;
            let lines = present_tool(tool, &rights, catalog, args)?;
            (lines, rights, "Grant these rights? (--rights and --path restrict them.)")
        }
        ToolOrExtractor::Extractor(extractor) => {
            ensure!(
                args.rights.is_empty() && args.paths.is_empty(),
                "{name} is an extractor, which has no rights for --rights or --path to restrict"
            );
            let lines =
                [format_extractor_identity(extractor), list_overlaps(extractor, catalog)].concat();
            let question = "Let it decide what the model reads from every file in these formats?";
            (lines, RightSet::default(), question)
        }
    };
    if let Some(previous) = &previous {
        append_section(&mut lines, "changed", previous.list_changes(component));
        if previous.rights != rights {
            append_section(&mut lines, "had", [format_rights(&(&previous.rights).into())]);
        }
    }
    print_lines(lines)?;
    ensure!(args.yes || prompt_for_confirmation(question)?, "nothing was granted");
    let manifest = component.to_pinned_json().to_string();
    Ok(Approval { name: name.into(), digest: digest.into(), rights, manifest })
}

fn present_tool(
    tool: &Tool,
    rights: &RightSet,
    catalog: &Catalog,
    args: &ApprovalArgs,
) -> Result<Vec<String>> {
    let manifest = &tool.component.manifest;
    let bounds = catalog.config.list_right_bounds(tool.name());
    let effective_rights =
        EffectiveRights::intersect(&manifest.requested_rights, [rights].into_iter().chain(bounds));
    let mut lines = format_identity(tool);
    let imports = manifest.imports.iter().filter(|import| !import.interface.starts_with("wasi:"));
    append_section(&mut lines, "imports", imports.map(|import| import.interface.clone()));
    append_section(&mut lines, "would get", [format_rights(&effective_rights)]);
    if *rights != select_rights(tool, args, None)? {
        let note = "the narrowing of the previous grant; --reset discards it";
        append_section(&mut lines, "keeps", [note.into()]);
    }

    let mut tools: Vec<_> = catalog.tools.iter().map(|other| Tool::clone(other)).collect();
    tools.retain(|other| other.name() != tool.name());
    let authorizer = Authorizer::new(effective_rights, catalog.policy.clone()).into();
    tools.push(Tool { status: ToolStatus::Enabled, authorizer, ..tool.clone() });
    let combinations = list_combinations(&tools).into_iter();
    let related =
        combinations.filter_map(|combination| combination.select_routes_through(tool.name()));
    append_section(&mut lines, "widens", related.map(|combination| combination.to_string()));
    Ok(lines)
}

/// Returns the requested rights, restricted by `--rights` and `--path`. Where either is absent, the
/// `previous` grant takes its role.
fn select_rights(
    tool: &Tool,
    args: &ApprovalArgs,
    previous: Option<&PreviousGrant>,
) -> Result<RightSet> {
    let requested_rights = tool.get_requested_rights();
    for &right in &args.rights {
        ensure!(
            requested_rights.contains(right),
            "{} does not request `{right}`; it requests {}",
            tool.name(),
            format_rights(&requested_rights)
        );
    }
    let is_selected = |&right: &Right| {
        if !args.rights.is_empty() {
            return args.rights.contains(&right);
        }
        previous.is_none_or(|grant| {
            grant.get_paths(right).is_some() || grant.has_all_requested_rights()
        })
    };
    let select_paths = |right| {
        if !args.paths.is_empty() {
            return args.paths.clone();
        }
        previous
            .and_then(|grant| grant.select_paths(right))
            .unwrap_or_else(|| vec![ALL_PATHS.into()])
    };
    let selected = requested_rights.iter().filter(is_selected);
    Ok(RightSet::new(selected.map(|right| (right, select_paths(right))))?)
}

/// Holds a lock file across the read and the write, so that no concurrent update is lost.
pub fn update_grants(directories: &Directories, update: impl FnOnce(&mut Grants)) -> Result<()> {
    create_private_directory(directories.config_directory())?;
    let lock = File::create(directories.grants_file().with_extension("lock"))?;
    lock.lock()?;
    let mut grants = load_grants(directories)?;
    update(&mut grants);
    write_atomically(&directories.grants_file(), &[toml::to_string(&grants)?.as_bytes()])?;
    Ok(())
}
