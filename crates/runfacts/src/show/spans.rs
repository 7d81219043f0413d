//! The span tree, with durations, tokens and errors.

use runfacts_wording::spans::{self as folding, Line, Requests};
use serde_json::Value;

use super::words::{bad, faint, paint};
use super::{Answer, Column, Page, Table, listed, units};

/// Of a longer tree, this many lines are shown from its start, from its end, and of the errors between them.
const KEPT_LINES: usize = 50;

/// Deeper spans are indented no further, and give their depth as a number.
const DEEPEST_INDENT: usize = 10;

/// For the duration, the gaps between columns and the mark of a folded line.
const ROOM_BESIDE_NAMES: usize = 20;

pub fn section(page: &mut Page, spans: &[Value], everything: bool) {
    if spans.is_empty() {
        return;
    }
    let lines = folding::lines(spans, !everything);
    let folded = if lines.len() < spans.len() {
        faint("  repeats are folded and summed; --all unfolds them")
    } else {
        String::new()
    };
    page.line("");
    page.hanging(
        "",
        &format!("{}{folded}", console::style(format!("Spans ({})", units::count(spans.len() as f64))).bold()),
    );

    let columns =
        [Column::text("", 0), Column::figure("TOOK", 0), Column::figure("TOKENS IN", 1), Column::figure("OUT", 1)];
    let mut table = Table::new(columns).indented().with_notes("");
    let (requests, deepest) = (Requests::of(spans), DEEPEST_INDENT.min(page.width / 10));
    let (mut goes_on, mut errors, mut skipped) = (Vec::new(), 0, 0);
    for (at, line) in lines.iter().enumerate() {
        goes_on.truncate(line.depth);
        goes_on.push(!line.is_last_child);
        let span = &spans[line.spans[0]];
        if !everything && (KEPT_LINES..lines.len().saturating_sub(KEPT_LINES)).contains(&at) {
            errors += usize::from(span.is("error"));
            if !span.is("error") || errors > KEPT_LINES {
                skipped += line.spans.len() * line.nested;
                continue;
            }
        }
        if skipped > 0 {
            let gap = faint(format!("… {}; --all shows them", units::plural(skipped as f64, "span")));
            table.row([gap, String::new(), String::new(), String::new()]);
            skipped = 0;
        }
        let tokens = |field| line.usage(spans, field).map(units::count).unwrap_or_default();
        table.row([
            name(span, line, &branches(&goes_on, deepest), page.width - ROOM_BESIDE_NAMES),
            units::duration(line.sum(spans, "duration_ms").unwrap_or_default()),
            tokens("input_tokens"),
            tokens("output_tokens"),
            listed(line.notes(spans, &requests).map(paint)),
        ]);
    }
    table.write(page);
}

/// `goes_on` says, for the span and each of its ancestors, whether a sibling follows.
fn branches(goes_on: &[bool], deepest: usize) -> String {
    let [_, between @ .., own] = goes_on else { return String::new() };
    let lines: String = between.iter().take(deepest - 1).map(|more| if *more { "│ " } else { "  " }).collect();
    let depth = if between.len() >= deepest { format!("[{}] ", between.len() + 1) } else { String::new() };
    faint(format!("{lines}{} {depth}", if *own { '├' } else { '└' }))
}

fn name(span: &Value, line: &Line, branches: &str, width: usize) -> String {
    let name = match span.text("name") {
        name if span.is("error") => bad(name),
        name if span["counted"] == false => faint(name),
        name => name,
    };
    let times = (line.spans.len() > 1).then(|| format!(" ×{}", units::count(line.spans.len() as f64)));
    let nested = (line.nested > 1).then(|| format!(" (nested {} deep)", units::count(line.nested as f64)));
    let marks = times.unwrap_or_default() + &nested.unwrap_or_default();
    let room = width.saturating_sub(marks.len().saturating_sub(5)).max(ROOM_BESIDE_NAMES);
    console::truncate_str(&format!("{branches}{name}"), room, "…").into_owned() + &marks
}
