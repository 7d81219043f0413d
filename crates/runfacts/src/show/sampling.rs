//! What sampling kept and thinned, and why.

use runfacts_wording::health::{sampling, signs_of_sampling};
use serde_json::Value;

use super::health::service_name;
use super::words::warning;
use super::{Answer, Column, Page, Table, listed, units};

pub fn page(page: &mut Page, coverage: &Value) {
    page.hanging("", &sampling(coverage));
    groups(page, coverage.items("groups"));

    let upstream = coverage.items("upstream");
    if !upstream.is_empty() {
        page.heading("Sampled before sending");
        page.hanging("  ", &warning("Totals lack the runs that these services left out."));
    }
    for service in upstream {
        page.hanging(&format!("  {}  ", service_name(service)), &signs_of_sampling(service));
    }
}

fn groups(page: &mut Page, groups: &[Value]) {
    if groups.is_empty() {
        return;
    }
    let columns = [
        Column::text("TASK TYPE", 0),
        Column::text("TIER", 0),
        Column::figure("RUNS", 0),
        Column::figure("WHOLE", 0),
        Column::figure("THINNED", 1),
        Column::figure("UNDECIDED", 2),
        Column::figure("HELD", 2),
        Column::figure("EXPIRED", 3),
    ];
    let mut table = Table::new(columns).with_notes("KEPT FOR");
    for group in groups {
        let kept = &group["kept"];
        let mut reasons: Vec<&String> = kept.as_object().into_iter().flat_map(|kept| kept.keys()).collect();
        reasons.sort_by(|a, b| kept.count(b).total_cmp(&kept.count(a)));
        table.row([
            group.get_text("task_type").unwrap_or_else(|| "(none)".into()),
            group.text("account_tier"),
            units::count(group.count("runs")),
            units::percent(group.count("whole"), group.count("runs")),
            units::count(group.count("thinned")),
            units::count(group.count("undecided")),
            group.some("held", "").unwrap_or_default().trim().into(),
            group.some("expired", "").unwrap_or_default().trim().into(),
            listed(reasons.into_iter().map(|reason| kept.some(reason, reason))),
        ]);
    }
    page.line("");
    table.write(page);
}
