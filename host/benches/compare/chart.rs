//! Draws the speedups over the faster peer as an SVG bar chart. Lengths are in pixels.

use crate::text::format_figure;

const HEADER_HEIGHT: usize = 52;
const ROW_HEIGHT: usize = 22;
const BOTTOM_MARGIN: usize = 12;
/// The x coordinate of a speedup of 1.
const ORIGIN_X: f64 = 430.0;
const DECADE_WIDTH: f64 = 130.0;
const GRID_SPEEDUPS: [f64; 4] = [1.0, 2.0, 10.0, 100.0];
const FASTER_COLOR: &str = "#1d4ed8";
const SLOWER_COLOR: &str = "#c2410c";

pub struct Bar {
    pub row_name: String,
    /// The faster peer's median ÷ our median.
    pub speedup: f64,
}

pub fn draw_chart(bars: &[Bar]) -> String {
    let height = HEADER_HEIGHT + ROW_HEIGHT * bars.len() + BOTTOM_MARGIN;
    let grid_lines = GRID_SPEEDUPS.map(|speedup| draw_grid_line(speedup, height)).concat();
    let bars: String = bars.iter().enumerate().map(|(index, bar)| draw_bar(index, bar)).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='20' font-weight='bold'>Speedup over the faster MCP peer (log scale)</text>\n\
         {grid_lines}{bars}</svg>\n"
    )
}

fn compute_x(speedup: f64) -> f64 {
    ORIGIN_X + DECADE_WIDTH * speedup.log10()
}

fn draw_grid_line(speedup: f64, height: usize) -> String {
    let x = compute_x(speedup);
    format!(
        "<path d='M{x:.0} 46V{height}' stroke='#bbb'/>\
         <text x='{x:.0}' y='42' text-anchor='middle'>{speedup}×</text>\n"
    )
}

fn draw_bar(index: usize, bar: &Bar) -> String {
    // The chart does not show baselines, so the label omits the part that names one.
    let label = bar.row_name.split(", against").next().unwrap();
    let figure = format_figure(bar.speedup);
    let color = if bar.speedup < 1.0 { SLOWER_COLOR } else { FASTER_COLOR };
    let left = compute_x(bar.speedup.min(1.0));
    let right = compute_x(bar.speedup.max(1.0));
    let width = right - left;
    let top = HEADER_HEIGHT + ROW_HEIGHT * index;
    let text_y = top + 12;
    let figure_x = right + 6.0;
    format!(
        "<text x='12' y='{text_y}'>{label}</text>\n\
         <rect x='{left:.0}' y='{top}' width='{width:.0}' height='14' fill='{color}'/>\n\
         <text x='{figure_x:.0}' y='{text_y}'>{figure}×</text>\n"
    )
}
