//! What `runfacts privacy test` and `scan` found.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Answer, Column, Page, Table, listed, units, words};

pub fn test(page: &mut Page, report: &Value) {
    let mut routes =
        Table::new([Column::text("ROUTE", 0), Column::figure("CANARIES", 0), Column::figure("RECORDS", 1)]);
    for route in report.items("routes") {
        routes.row([route.text("route"), units::count(route.count("canaries")), units::count(route.count("records"))]);
    }
    routes.write(page);

    page.heading("Kept by design");
    let places = report.items("kept_by_design").iter().flat_map(|kept| kept.items("kept_in")).filter_map(Value::as_str);
    let fields = BTreeSet::from_iter(places.filter_map(|place| place.strip_prefix("records.")));
    let caution = "These fields keep one short word as it is, since it looks like a name or an id. So would a person's name, if one were sent there. --json lists the keys that lead to each.";
    page.hanging("", caution);
    page.hanging("  ", &listed(fields.into_iter().map(String::from)));
    if let Some(grants) = report.get_text("live_grants") {
        let live = format!("Content is being captured, which this test does not cover. The live grants: {grants}.");
        page.hanging("", &words::warning(live));
    }

    if !report.items("leaks").is_empty() {
        page.heading("Leaks");
        let mut leaks = Table::new([Column::text("SENT IN", 0), Column::text("AS", 0)]).with_notes("KEPT IN");
        for leak in report.items("leaks") {
            leaks.row(["sent_in", "shape", "kept_in"].map(|field| leak.text(field)));
        }
        leaks.write(page);
    }
    matches(page, "Left in the tenant's own store", report.items("left_behind"));
    page.line("");
    page.hanging("", &match report.is("passed") {
        true => words::good("Passed: no sentence, JSON, e-mail address or secret was kept anywhere, and no word in a field for content or people."),
        false => words::bad("Failed: a canary was kept where it must not be."),
    });
}

pub fn scan(page: &mut Page, scan: &Value) {
    page.line(match scan.items("found").is_empty() {
        true => words::good("The text is not stored."),
        false => words::bad("The text is stored."),
    });
    page.fact("Searched", scan.get_text("searched"));
    if scan.is("content_skipped") {
        page.fact("Skipped", words::warning("captured content, which needs the permission to read it"));
    }
    matches(page, "Found", scan.items("found"));
    matches(page, "Its pseudonym or keyed digest stands in for it", scan.items("stand_ins"));
}

fn matches(page: &mut Page, heading: &str, matches: &[Value]) {
    if matches.is_empty() {
        return;
    }
    page.heading(heading);
    let mut table = Table::new([Column::text("STORE", 0), Column::text("FIELD", 0), Column::figure("TIMES", 0)])
        .with_notes("IN RUNS SUCH AS");
    matches.iter().for_each(|found| table.row(["store", "field", "count", "runs"].map(|field| found.text(field))));
    table.write(page);
}
