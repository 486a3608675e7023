//! One module per command. Each has its clap `Args` and a `run` function.

pub mod audit;
pub mod call;
pub mod compile;
pub mod diff;
pub mod grant;
pub mod helper;
pub mod history;
pub mod index;
pub mod inspect;
pub mod install;
pub mod new;
pub mod serve;
pub mod setup;
pub mod successor;
