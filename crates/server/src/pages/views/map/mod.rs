//! The map of which tools and agents follow which.

mod layers;

use std::fmt::Write;

use maud::{Markup, html};
use runfacts_model::limits::PAGE;
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::codes::status_tone;
use runfacts_wording::{Answer, Tone, listed, units};
use serde_json::Value;

use self::layers::{Edge, Layout};
use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::parts::range::{self, Range};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

/// The commonest edges are drawn. The table has the rest.
const EDGES_DRAWN: usize = 40;

/// The ids that fit an address.
const RUNS_LISTED: usize = 50;

const WIDTH: f64 = 138.0;
const HEIGHT: f64 = 44.0;
const COLUMN: f64 = 190.0;
const ROW: f64 = 72.0;
const MARGIN: f64 = 16.0;
const LONGEST_NAME: usize = 15;

/// From this share of failed runs, an edge is marked, unless it leads to an end, which says so itself.
const OFTEN_FAILS: f64 = 0.25;

pub fn show(visit: &Visit) -> Result<Page> {
    let range = Range::of(visit)?;
    let asked = range.asking(&[]);
    let map =
        filters::or_mistake(visit.ask(Service::map, asked.params()).map(|map| cards(&map, &asked, &visit.address)))?;
    let page = Page::new("Map", html! { (filters::bar(visit, Items::RUNS, &["limit"], &[])) (map) });
    Ok(page.lead(html! { "Which tools and agents follow which." }).tools(range.picker(visit)))
}

fn name(id: &str) -> String {
    match id.split_once(':') {
        Some(("start" | "end", word)) => ui::title(word),
        other => other.map_or(id, |(_, name)| name).into(),
    }
}

fn cards(map: &Value, asked: &Address, here: &Address) -> Markup {
    let edges = map.items("edges");
    if edges.is_empty() {
        return html! {
            .card { (ui::empty(Icon::Map, "No run matches", "Remove a filter, or choose a longer range.")) }
        };
    }
    let rows = html! {
        @for edge in edges {
            tr {
                td.nowrap {
                    a.primary href=(range::listing(&edge.text("list"))) {
                        (name(&edge.text("from"))) " → " (name(&edge.text("to")))
                    }
                }
                td.figure.wordy {
                    .gauge {
                        (ui::meter(edge.count("runs") / map.count("runs"), Tone::Plain))
                        (units::count(edge.count("runs")))
                    }
                }
                td.figure { (units::count(edge.count("count"))) }
                td.figure { (units::percent(edge.count("failed_runs"), edge.count("runs"))) }
            }
        }
    };
    let source = format!(
        "From the newest {} of {}",
        units::count(map.count("runs")),
        units::plural(map.count("matching_runs"), "run")
    );
    let can_read_more = map.count("runs") < map.count("matching_runs").min(PAGE as f64);
    let source = html! {
        (source)
        @if can_read_more { a href=(here.with("limit", PAGE.to_string())) { "Read more of them" } }
    };
    let legend = html! {
        footer {
            "A wider line was taken by more runs. On a dashed red one, a quarter or more of them went wrong. "
            @if edges.len() > EDGES_DRAWN {
                "The " (EDGES_DRAWN) " commonest are drawn: filter by agent to see the others."
            }
        }
    };
    html! {
        (ui::card(
            "Paths",
            source,
            html! { .scroll tabindex="0" role="group" aria-label="The map" { (drawing(map, asked)) } (legend) },
        ))
        (ui::card(
            "Steps",
            "Each leads to its newest runs",
            ui::table("Steps", &["From and to", "#Runs", "#Times", "#Went wrong"], rows),
        ))
    }
}

fn drawing(map: &Value, asked: &Address) -> Markup {
    let drawn = &map.items("edges")[..map.items("edges").len().min(EDGES_DRAWN)];
    let is_drawn = |node: &&Value| drawn.iter().any(|edge| edge["from"] == node["id"] || edge["to"] == node["id"]);
    let nodes: Vec<&Value> = map.items("nodes").iter().filter(is_drawn).collect();
    let at = |id: &Value| nodes.iter().position(|node| node["id"] == *id).unwrap_or_default();
    let edges = Vec::from_iter(drawn.iter().map(|edge| Edge {
        from: at(&edge["from"]),
        to: at(&edge["to"]),
        weight: edge.count("runs").sqrt(),
    }));
    let first_end = nodes.iter().position(|node| node["kind"] == "end").unwrap_or(nodes.len());
    let layout = layers::lay_out(nodes.len(), first_end, &edges, ROW);
    let (width, height) = ((layout.columns - 1) as f64 * COLUMN + WIDTH + 2.0 * MARGIN, layout.height + 4.0 * MARGIN);
    html! {
        svg.map width=(width) viewBox={ (-MARGIN) " " (-2.0 * MARGIN) " " (width) " " (height.round()) }
            aria-label="Paths" role="group" {
            @for (index, edge) in drawn.iter().enumerate().rev() {
                @let failed = edge.count("failed_runs") / edge.count("runs");
                @let tip =
                    format!("{} → {}\nRuns\t{}\nWent wrong\t{}", name(&edge.text("from")), name(&edge.text("to")),
                    units::count(edge.count("runs")), units::percent(failed, 1.0));
                a href=(range::listing(&edge.text("list"))) tabindex="-1" aria-hidden="true" data-tip=(tip) {
                    @let path = path(&layout, &edges[index], layout.passes[index].as_deref());
                    path.edge.bad[failed >= OFTEN_FAILS && edges[index].to < first_end] d=(path)
                        stroke-width=(format!("{:.1}", 1.0 + 11.0 * edge.count("runs") / map.count("runs"))) {}
                    path.reach d=(path) {}
                }
            }
            @for (one, (column, y)) in nodes.iter().zip(&layout.nodes) {
                (node(one, *column as f64 * COLUMN, y - HEIGHT / 2.0, &runs_through(map, one, asked)))
            }
        }
    }
}

/// An edge that leads back arcs over its nodes, and ends in an arrow's head.
fn path(layout: &Layout, edge: &Edge, passes: Option<&[f64]>) -> String {
    let [(from, y), (to, end)] = [edge.from, edge.to].map(|node| layout.nodes[node]);
    let [left, right] = [from, to].map(|column| column as f64 * COLUMN);
    let Some(passes) = passes else {
        let (x, top, target, end) =
            (left + WIDTH / 2.0 + 14.0, y - HEIGHT / 2.0, right + WIDTH / 2.0 - 14.0, end - HEIGHT / 2.0);
        let crest = top.min(end) - if from == to { 22.0 } else { 40.0 };
        return format!(
            "M{x:.0} {top:.0}C{x:.0} {crest:.0} {target:.0} {crest:.0} {target:.0} {end:.0}m-3 -6l3 6l4 -5"
        );
    };
    let (mut path, mut before) = (format!("M{:.0} {y:.0}", left + WIDTH), y);
    for (step, y) in passes.iter().chain([&end]).enumerate() {
        let x = left + (step + 1) as f64 * COLUMN;
        let bend = x - (COLUMN - WIDTH) / 2.0;
        _ = write!(path, "C{bend:.0} {before:.0} {bend:.0} {y:.0} {x:.0} {y:.0}");
        path.extend((step < passes.len()).then(|| format!("h{WIDTH}")));
        before = *y;
    }
    path
}

/// The filter `agent` finds only the runs that an agent began. One that took over is found by the steps to it.
fn runs_through(map: &Value, node: &Value, asked: &Address) -> Address {
    let runs = asked.without(&["limit"]).moved("/runs");
    let steps = || map.items("edges").iter().filter(|edge| edge["to"] == node["id"]);
    let filter = match node.text("kind").as_str() {
        "start" => return runs,
        "end" => "status",
        "agent" if steps().any(|edge| !edge.text("from").starts_with("start:")) => {
            let ids = Vec::from_iter(steps().flat_map(|edge| edge.texts("run_ids")).take(RUNS_LISTED));
            return address::at("/runs").with("run_id", ids.join(","));
        }
        "agent" => "agent",
        _ => "tool",
    };
    let filter = if runs.get(filter).is_some() { format!("also.{filter}") } else { filter.into() };
    runs.and([(filter, node.text("name"))])
}

fn node(node: &Value, x: f64, y: f64, list: &Address) -> Markup {
    let (kind, full, tone) = (node.text("kind"), name(&node.text("id")), status_tone(&node.text("name")));
    let icon = match kind.as_str() {
        "start" => Icon::Play,
        "end" => Icon::of(tone),
        "agent" => Icon::Agent,
        _ => Icon::Tool,
    };
    let mut short: String = full.chars().take(LONGEST_NAME).collect();
    short.extend((short != full).then_some('…'));
    let figures = listed([
        Some(units::plural(node.count("runs"), "run")),
        (node.count("errors") > 0.0).then(|| units::plural(node.count("errors"), "error")),
    ]);
    html! {
        a.map-node.(if kind == "end" { ui::class(tone).into() } else { format!("kind-{kind}") })
            href=(range::listing(&list.to_string()))
            data-tip={ (full) "\nRuns\t" (units::count(node.count("runs")))
                "\nTimes\t" (units::count(node.count("count"))) } {
            g transform=(format!("translate({x:.0} {y:.0})")) {
                rect width=(WIDTH) height=(HEIGHT) rx="7" {}
                svg x="8" y="8" width="13" height="13" { (icon) }
                text x="26" y="19" { (short) }
                text.note x="9" y="35" { (figures) }
            }
        }
    }
}
