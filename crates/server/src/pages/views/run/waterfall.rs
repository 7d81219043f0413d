//! A run's spans on a line of time, beneath its states. Repeats are folded, and a long tree comes a page at a time.

use maud::{Markup, html};
use runfacts_model::Nanos;
use runfacts_model::time::MILLISECOND;
use runfacts_wording::spans::{self, Line, Requests};
use runfacts_wording::{Answer, listed, units};
use serde_json::Value;

use crate::pages::address::Address;
use crate::pages::parts::{interval, nanos};
use crate::pages::ui::{self, Icon, percent};
use crate::pages::visit::Visit;

const LINES: usize = 200;

/// Deeper spans are indented no further. The stylesheet has a class for each depth.
const DEEPEST: usize = 8;

/// The least share of the width that can be seen. Bars that would touch at that width are drawn as one.
const THINNEST: f64 = 0.003;

/// The times at the two ends of the axis.
#[derive(Clone, Copy)]
struct Scale(Nanos, Nanos);

impl Scale {
    fn share(self, time: Nanos) -> f64 {
        ((time as f64 - self.0 as f64) / (self.1 as f64 - self.0 as f64).max(1.0)).clamp(0.0, 1.0)
    }

    fn bars(self, intervals: impl Iterator<Item = (Nanos, Nanos)>) -> Markup {
        let mut intervals: Vec<_> = intervals.collect();
        intervals.sort_unstable();
        let mut bars: Vec<(f64, f64)> = Vec::new();
        for (start, end) in intervals {
            let left = self.share(start).min(1.0 - THINNEST);
            let right = self.share(end).max(left + THINNEST);
            match bars.last_mut() {
                Some((before, reach)) if left <= *reach && right - left < 2.0 * THINNEST && *before <= left => {
                    *reach = reach.max(right);
                }
                Some((_, reach)) if right <= *reach => {}
                _ => bars.push((left, right)),
            }
        }
        html! {
            @for (left, right) in bars { rect x=(percent(left)) width=(percent(right - left)) height="100%" rx="2" {} }
        }
    }
}

pub fn icon(kind: &str) -> Icon {
    match kind {
        "agent" | "workflow" | "plan" | "handoff" => Icon::Agent,
        "model" | "embedding" => Icon::Model,
        "tool" => Icon::Tool,
        "retrieval" | "rerank" | "memory" => Icon::Search,
        "guardrail" | "evaluator" => Icon::Shield,
        _ => Icon::Circle,
    }
}

pub fn card(visit: &Visit, run: &Value) -> Markup {
    let (spans, here) = (run.items("spans"), &visit.address);
    let intervals: Vec<_> = spans.iter().map(interval).collect();
    let (start, end) = intervals.iter().fold(interval(run), |(start, end), span| (start.min(span.0), end.max(span.1)));
    let scale = Scale(start, end);

    let view = here.get("spans").unwrap_or("folded");
    let mut lines = spans::lines(spans, view == "folded");
    lines.retain(|line| view != "errors" || spans[line.spans[0]].is("error"));
    let is_selected = |line: &Line| line.spans.iter().any(|at| spans[*at]["span_id"].as_str() == here.get("span"));
    let asked = here.get("line").and_then(|line| line.parse::<usize>().ok()).map(|line| line.saturating_sub(1));
    let first = asked.or(lines.iter().position(is_selected)).unwrap_or(0).min(lines.len().saturating_sub(1));
    let first = first / LINES * LINES;
    let shown = &lines[first..lines.len().min(first + LINES)];

    let requests = Requests::of(spans);
    let row = |line: &Line| {
        let span = &spans[line.spans[0]];
        let tip = format!("{}\nStart\t{}", span.text("name"), units::offset(&run.text("start"), &span.text("start")));
        let tokens = line.usage(spans, "input_tokens").zip(line.usage(spans, "output_tokens"));
        html! {
            tr.{ "kind-" (span.text("kind")) }.bad[span.is("error")] {
                td.span-name.{ "depth-" (line.depth.min(DEEPEST)) } {
                    (icon(&span.text("kind")))
                    a.primary id={ "span-" (span.text("span_id")) } data-select="details"
                        href=(here.with("span", span.text("span_id")))
                            aria-current=[is_selected(line).then_some("true")] {
                        (span.text("name"))
                    }
                    @if line.spans.len() > 1 { " " span.count { "× " (units::count(line.spans.len() as f64)) } }
                    @if line.nested > 1 { " " span.count { "nested " (units::count(line.nested as f64)) " deep" } }
                    @for note in line.notes(spans, &requests) { " " small.nowrap { (ui::phrase(&note)) } }
                }
                td.figure.muted.spare {
                    @if let Some((read, written)) = tokens { (units::count(read)) " → " (units::count(written)) }
                }
                td.figure { (units::duration(line.sum(spans, "duration_ms").unwrap_or_default())) }
                td.lane {
                    svg aria-hidden="true" data-tip=(tip) { (scale.bars(line.spans.iter().map(|at| intervals[*at]))) }
                }
            }
        }
    };

    let views = [("Folded", "folded"), ("All", "all"), ("Errors", "errors")];
    let base = here.without(&["line", "span"]);
    let views = views.map(|(name, word)| (name, format!("{}#spans", base.with("spans", word)), view == word));
    let gone = listed([run.some("thinned_spans", "thinned"), run.some("expired_spans", "past their retention")]);
    let body = html! {
        .scroll.waterfall role="group" aria-label="Spans" tabindex="0" {
            table {
                thead {
                    tr { th { "Span" } th.figure.spare { "Tokens" } th.figure { "Took" } th.lane { (axis(scale)) } }
                }
                tbody { (states(run, scale)) @for line in shown { (row(line)) } }
            }
        }
        @if spans.is_empty() { (ui::empty(Icon::Runs, "No spans", "This run is known by its events and its totals.")) }
        @if !gone.is_empty() { footer { "Spans that are no longer kept, and still count in the totals: " (gone) "." } }
        @if lines.len() > LINES { (pager(&base, first, lines.len())) }
    };
    let title = format!("Waterfall of {}", units::plural(spans.len() as f64, "span"));
    html! { #spans { (ui::card(&title, ui::switch("Spans to show", views), body)) } }
}

fn axis(scale: Scale) -> Markup {
    let length = (scale.1 as f64 - scale.0 as f64) / MILLISECOND as f64;
    html! { .axis { @for share in [0.0, 0.5, 1.0] { span { (units::duration(share * length)) } } } }
}

/// One line for each state that the run spent a visible time in, so that waits stand out.
fn states(run: &Value, scale: Scale) -> Markup {
    let transitions = run.items("transitions");
    let stays_in = |state: &Value| {
        let ends = transitions.iter().skip(1).map(|next| nanos(&next["time"])).chain([scale.1]);
        let stays = transitions.iter().zip(ends).filter(|(transition, _)| transition["to"] == *state);
        scale.bars(stays.map(|(transition, end)| (nanos(&transition["time"]), end)))
    };
    let is_visible = |stay: &&Value| stay.count("duration_ms") > THINNEST * run.count("duration_ms");
    html! {
        @for stay in run.items("states").iter().filter(is_visible) {
            tr.state {
                td.span-name { (Icon::Clock) (ui::title(&stay.text("state").to_lowercase())) }
                td.spare {}
                td.figure { (units::duration(stay.count("duration_ms"))) }
                td.lane { svg aria-hidden="true" { (stays_in(&stay["state"])) } }
            }
        }
    }
}

fn pager(base: &Address, first: usize, lines: usize) -> Markup {
    let to = |line: usize| format!("{}#spans", base.with("line", (line + 1).to_string()));
    let [from, until, of] = [first + 1, lines.min(first + LINES), lines].map(|number| units::count(number as f64));
    html! {
        footer.row {
            "Lines " (from) " to " (until) " of " (of)
            @if first > 0 { a.button href=(to(first - LINES)) { "Earlier" } }
            @if first + LINES < lines {
                a.button href=(to(first + LINES)) { "Later" } a.button href=(to(lines - 1)) { "Last" }
            }
        }
    }
}
