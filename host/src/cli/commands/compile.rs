//! `compile`: fills the cache with the machine code of the built-in components.

use std::{io, process, thread};

use anyhow::Result;

use crate::cli::output::print_line;
use crate::config::Directories;
use crate::registry::{compile_built_ins, compile_built_ins_in_turn};

/// A server passes one of these to its child process.
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, hide = true)]
    background: bool,
    #[arg(long, hide = true)]
    digest: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let directories = Directories::from_environment()?;
    if args.background || args.digest.is_some() {
        thread::spawn(exit_when_stdin_closes);
    }
    if args.background {
        return compile_built_ins_in_turn(&directories);
    }
    let count = compile_built_ins(&directories, args.digest.as_deref())?;
    print_line(format!("{count} built-in components are compiled."))?;
    Ok(())
}

fn exit_when_stdin_closes() {
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    process::exit(0);
}
