//! Draws what a terminal shows as an SVG picture.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

const CELL_WIDTH: usize = 8;
const CELL_HEIGHT: usize = 20;
const MARGIN: usize = 16;
const PALETTE: [&str; 8] = [
    "#8b949e", "#ff7b72", "#3fb950", "#d29922", "#58a6ff", "#bc8cff", "#39c5cf", "#e6edf3",
];

pub struct Picture(Screen);

impl Picture {
    /// The screen of a terminal that has been sent `output`.
    pub fn of(output: &str, rows: u16, columns: u16) -> Self {
        let mut terminal = vt100::Parser::new(rows, columns, 0);
        terminal.process(output.as_bytes());
        Self(terminal.screen().clone())
    }

    pub fn text(&self) -> String {
        self.0.contents()
    }

    pub fn svg(&self) -> String {
        let (rows, columns) = (self.0.cursor_position().0, self.0.size().1);
        let width = usize::from(columns) * CELL_WIDTH + 2 * MARGIN;
        let height = usize::from(rows) * CELL_HEIGHT + 2 * MARGIN;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             font-family=\"ui-monospace, Menlo, Consolas, monospace\" font-size=\"13.3\">\n\
             <rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#0d1117\"/>\n"
        );
        for row in 0..rows {
            let cells = (0..columns).filter_map(|column| self.0.cell(row, column));
            let y = MARGIN + usize::from(row) * CELL_HEIGHT + CELL_HEIGHT * 3 / 4;
            let mut x = MARGIN;
            // Each word has its own place, so that the columns line up in any font.
            for word in Vec::from_iter(cells).chunk_by(|one, other| style(one) == style(other)) {
                if let Some((colour, weight)) = style(word[0]) {
                    let text = String::from_iter(word.iter().map(|cell| cell.contents()));
                    let text = text.replace('&', "&amp;").replace('<', "&lt;");
                    let style = format!(r#"fill="{colour}" font-weight="{weight}""#);
                    writeln!(svg, r#"<text x="{x}" y="{y}" {style}>{text}</text>"#).unwrap();
                }
                x += word.len() * CELL_WIDTH;
            }
        }
        svg + "</svg>\n"
    }
}

/// The colour and the weight of a cell, unless it is blank.
fn style(cell: &Cell) -> Option<(&'static str, &'static str)> {
    let colour = match cell.fgcolor() {
        Color::Idx(index) => PALETTE[usize::from(index) % PALETTE.len()],
        _ if cell.dim() => PALETTE[0],
        _ => PALETTE[7],
    };
    let weight = if cell.bold() { "bold" } else { "normal" };
    (!cell.contents().trim().is_empty()).then_some((colour, weight))
}
