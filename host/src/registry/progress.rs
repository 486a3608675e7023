//! Shows the progress of compiling, if stderr is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text;

const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// Shows the elapsed time until the result is dropped. The compiler reports no finer progress.
pub(super) fn show_compiling(name: &str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_message(text::escape_line(name).into_owned());
    start_drawing(bar, "{spinner} Compiling {msg} ({elapsed})")
}

/// Shows how many of `total_count` components are compiled, until the result is dropped.
pub(super) fn show_component_count(total_count: usize) -> ProgressBar {
    let template = "{bar:30} Compiled {pos} of {len} components ({elapsed})";
    start_drawing(ProgressBar::new(total_count as u64), template)
}

fn start_drawing(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.tick();
        bar.enable_steady_tick(TICK_INTERVAL);
    }
    bar
}
