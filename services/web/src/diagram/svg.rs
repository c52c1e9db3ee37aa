//! Draws a storyboard: a lane for each service, and a row for each step.

use contracts::ServiceName;
use maud::{Markup, PreEscaped, html};

use super::{Frame, Storyboard};

const GUTTER: usize = 52;
const LANE: usize = 118;
const HEAD: usize = 48;
const ROW: usize = 34;
/// Near enough the mean width of a letter, to fit a box around a label.
const LETTER: usize = 7;

/// For a page, whose style sheets colour it.
pub fn inline(board: &Storyboard) -> Markup {
    draw(board, html! {})
}

/// A picture that stands alone.
pub fn file(board: &Storyboard) -> String {
    let sheets = [include_str!("../../assets/theme.css"), include_str!("../../assets/diagram.css")];
    draw(board, html! { style { (PreEscaped(sheets.concat())) } }).into_string()
}

fn draw(board: &Storyboard, style: Markup) -> Markup {
    let width = GUTTER + LANE * board.lanes.len();
    let height = HEAD + ROW * board.frames.len() + 12;
    html! {
        svg.diagram xmlns="http://www.w3.org/2000/svg" viewBox={"0 0 " (width) " " (height)}
            width=(width * 4 / 3) height=(height * 4 / 3) role="group" aria-label="Sequence diagram" {
            (style)
            @for &service in &board.lanes {
                @let x = centre(board, service);
                g.lane {
                    line x1=(x) x2=(x) y1="36" y2=(height) {}
                    rect x=(x - 52) y="6" width="104" height="30" rx="8" {}
                    text x=(x) y="26" { (service) }
                }
            }
            @for (index, frame) in board.frames.iter().enumerate() {
                g.step.(frame.kind) data-step=(index) transform={"translate(0 " (HEAD + ROW * index) ")"} {
                    title { (frame.route()) ": " (frame.caption) }
                    rect.row width=(width) height=(ROW) rx="6" {}
                    text.time x=(GUTTER - 6) y="26" { (duration(frame.milliseconds)) }
                    @let from = centre(board, frame.from);
                    @match frame.to {
                        Some(to) => (arrow(frame, from, centre(board, to))),
                        None => (note(frame, from)),
                    }
                }
            }
        }
    }
}

fn arrow(frame: &Frame, from: usize, to: usize) -> Markup {
    let back = if to > from { -9 } else { 9 };
    html! {
        line x1=(from) x2=(to.saturating_add_signed(back)) y1="25" y2="25" {}
        circle cx=(from) cy="25" r="3" {}
        path d={"M" (to) " 25 l" (back) " -4.5 v9 z"} {}
        text.label x=((from + to) / 2) y="17" { (frame.label) }
    }
}

fn note(frame: &Frame, x: usize) -> Markup {
    let width = frame.label.chars().count() * LETTER + 12;
    // Clear of the times on the left.
    let x = x.max(GUTTER + width / 2);
    html! {
        rect.note x=(x - width / 2) y="7" width=(width) height="22" rx="11" {}
        text.label x=(x) y="22" { (frame.label) }
    }
}

fn centre(board: &Storyboard, service: ServiceName) -> usize {
    let lane = board.lanes.iter().position(|lane| *lane == service).unwrap_or_default();
    GUTTER + LANE * lane + LANE / 2
}

pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..999.5 => format!("{milliseconds:.0} ms"),
        ..100_000. => format!("{:.2} s", milliseconds / 1000.),
        _ => format!("{:.0} min", milliseconds / 60_000.),
    }
}
