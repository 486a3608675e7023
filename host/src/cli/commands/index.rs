//! `index`: shows, builds or clears the search index of each root.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use file_manager_policy::Authorizer;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use crate::cli::args::{DefaultRoot, RootArgs};
use crate::cli::output::print_line;
use crate::guard::{CallContext, Guard};
use crate::index::RootIndex;
use crate::runtime::CachedConversions;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    roots: RootArgs,
    /// Index the files now; a server does so after its first search of a large tree
    #[arg(long, conflicts_with = "clear")]
    build: bool,
    /// Also index gitignored directories and node_modules
    #[arg(long, requires = "build")]
    include_ignored: bool,
    /// Delete the index
    #[arg(long)]
    clear: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let server = args.roots.create_server(DefaultRoot::MustExist)?;
    let is_enabled = server.registry().catalog().config.index.enabled;
    if args.build {
        ensure!(
            is_enabled,
            "the index is off; remove `enabled = false` from [index] in config.toml"
        );
        server.registry().start_loading();
        server.registry().wait_for_extractors().await;
    }
    for (root, index) in server.roots().iter().zip(server.indexes().iter()) {
        let directory = index.directory().display();
        if args.clear {
            index.clear().with_context(|| format!("cannot delete {directory}"))?;
        }
        if args.build {
            build_index(&server, index, args.include_ignored)
                .with_context(|| format!("cannot build the index in {directory}"))?;
        }
        print_line(format!("{}: {}", root.path.display(), describe_index(index, is_enabled)))?;
    }
    Ok(())
}

fn build_index(server: &Server, index: &RootIndex, includes_ignored: bool) -> Result<()> {
    let catalog = server.registry().catalog();
    let limits = catalog.config.get_global_limits();
    let authorizer = Authorizer::for_user(catalog.policy.clone()).into();
    let guard =
        Guard::open_read_only(CallContext::new(server.roots().clone(), authorizer, limits))?;
    let conversions = Arc::new(CachedConversions::new(catalog.extractor_set.clone(), limits));
    let inputs = guard.build_index_inputs(conversions)?;

    let style = ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} files indexed")?;
    let progress_bar = ProgressBar::no_length().with_style(style);
    let result = index.build(inputs, includes_ignored, &|read_count, total_count| {
        progress_bar.set_length(total_count as u64);
        progress_bar.set_position(read_count as u64);
    });
    progress_bar.finish_and_clear();
    Ok(result?)
}

fn describe_index(index: &RootIndex, is_enabled: bool) -> String {
    let snapshot = index.load_snapshot();
    let state = if !is_enabled {
        "the index is off in config.toml, so searches read every file"
    } else if !index.is_supported() {
        "this filesystem cannot be indexed, so searches read every file"
    } else if snapshot.get_document_count() == 0 {
        "no index yet; a server builds one after its first search of a large tree"
    } else {
        "indexed"
    };
    if snapshot.get_document_count() == 0 {
        return state.into();
    }
    format!(
        "{state}; {} file versions, {} in {}",
        snapshot.get_document_count(),
        DecimalBytes(snapshot.get_size()),
        index.directory().display()
    )
}
