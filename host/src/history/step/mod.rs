//! What a step means: its inverse, its precondition and its effect.

mod apply;
mod change;
mod describe;
mod precondition;

pub use self::apply::{StepExecutor, is_case_only_rename};
pub use self::change::{Change, ChangeKind};
pub use self::precondition::{
    AppendMatch, NoOpReason, Precondition, check_precondition, contains_range,
};
