//! Which tools and agents follow which.

use console::style;
use serde_json::Value;

use super::words::{self, bad, faint};
use super::{Answer, Column, Page, Table, units};

pub fn page(page: &mut Page, map: &Value) {
    let (read, all) = (map.count("runs"), map.count("matching_runs"));
    let sample = match read < all {
        true => format!("the newest {} of {}", units::count(read), units::plural(all, "run")),
        false => units::plural(all, "run"),
    };
    page.hanging("", &format!("What follows what, in {sample}, since {}\n", units::time(&map.text("since"))));

    let mut table = Table::new([
        Column::text("AFTER", 0),
        Column::text("COMES", 0),
        Column::figure("SHARE", 0),
        Column::figure("TIMES", 3),
        Column::figure("RUNS", 1),
        Column::figure("OF THEM FAILED", 2),
        Column::text("NEWEST RUN", 4),
    ]);
    for node in map.items("nodes") {
        let leaving = map.items("edges").iter().filter(|edge| edge["from"] == node["id"]);
        for (at, edge) in leaving.enumerate() {
            let failed = edge.count("failed_runs");
            table.row([
                if at == 0 { style(name(&node.text("id"))).bold().to_string() } else { String::new() },
                format!("→ {}", name(&edge.text("to"))),
                units::percent(edge.count("count"), node.count("count")),
                units::count(edge.count("count")),
                units::count(edge.count("runs")),
                if failed > 0.0 { bad(units::count(failed)) } else { String::new() },
                edge["run_ids"][0].as_str().unwrap_or_default().into(),
            ]);
        }
    }
    table.write(page);
    if let Some(rest) = map.some("edges_left_out", "rarer steps are left out.") {
        page.line(faint(rest));
    }
}

fn name(id: &str) -> String {
    match id.split_once(':').unwrap_or(("", id)) {
        ("agent", name) => format!("agent {name}"),
        ("end", status) => format!("({})", words::status(status)),
        ("start", _) => "(start)".into(),
        (_, name) => name.into(),
    }
}
