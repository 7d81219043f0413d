//! Retention, holds, erasures and backups.

pub use runfacts_wording::lifecycle::counts;
use serde_json::Value;

use super::lists::List;
use super::{Answer, Column, Page, Table, listed, units};

fn or_nothing(of: &Value) -> String {
    counts(of).unwrap_or("nothing".into())
}

fn time(answer: &Value, field: &str) -> Option<String> {
    answer.get_text(field).map(|time| units::time(&time))
}

fn held(answer: &Value) -> Option<String> {
    counts(&answer["held"]).map(|held| format!("{held}, by hold {}", answer.text("holds")))
}

pub fn retention(page: &mut Page, answer: &Value) {
    let mut table = Table::new([Column::text("DATA", 0), Column::text("KEPT", 0), Column::text("SET BY", 1)]);
    for (purpose, kept) in answer.members("periods") {
        let data = if purpose == "runs" { "runs, events and totals" } else { purpose };
        table.row([data.into(), kept.text("period"), kept.text("set_by")]);
    }
    table.write(page);
    page.line("");
    match answer.is("dry_run") {
        true => page.fact("Would remove", or_nothing(&answer["expired"])),
        false => page.fact("To remove", or_nothing(&answer["expired"])),
    }
    page.fact("Held", held(answer));
    let last = &answer["last_applied"];
    page.fact("Last removed", time(last, "time").map(|time| format!("{}, at {time}", or_nothing(&last["removed"]))));
}

fn covers(hold: &Value) -> String {
    let (covers, period) = (&hold["covers"], &hold["covers"]["period"]);
    let ends = ["from", "to"].map(|end| time(period, end).map(|time| format!("{end} {time}")));
    listed([covers.named("task", "task"), covers.named("person", "person")].into_iter().chain(ends))
}

pub fn holds(page: &mut Page, answer: &Value) {
    let titles = [("HOLD", 0), ("COVERS", 0), ("REFERENCE", 1), ("PLACED", 2), ("RELEASED", 0)];
    let mut table = Table::new(titles.map(|(title, rank)| Column::text(title, rank))).with_notes("HOLDING");
    for hold in answer.items("holds") {
        let [placed, released] = ["placed", "released"].map(|field| time(hold, field).unwrap_or_default());
        let holding = counts(&hold["holding"]).unwrap_or_default();
        table.row([hold.text("id"), covers(hold), hold.text("reference"), placed, released, holding]);
    }
    match table.is_empty() {
        true => page.line("There are no holds. Place one with --task, --person, or --from and --to."),
        false => table.write(page),
    }
}

pub fn hold(page: &mut Page, hold: &Value) {
    let id = hold.text("id");
    if hold["released"].is_string() {
        return page.line(format_args!("Hold {id} is released. What has expired or was erased meanwhile now goes."));
    }
    page.line(format_args!("Hold {id} is in force. Release it with `runfacts hold --release {id}`."));
    page.fact("Covers", covers(hold));
    page.fact("Reference", hold.get_text("reference"));
    page.fact("Holding", counts(&hold["holding"]).unwrap_or("no run yet; check the id if you expected any".into()));
}

pub const ERASURES: List = List {
    table: || {
        let titles = [("ERASURE", 0), ("OF", 0), ("REFERENCE", 1), ("REQUESTED", 2), ("STATE", 0)];
        Table::new(titles.map(|(title, rank)| Column::text(title, rank))).with_notes("REMOVED")
    },
    row: |erasure| {
        let (requested, removed) = (time(erasure, "requested").unwrap_or_default(), or_nothing(&erasure["removed"]));
        vec![
            erasure.text("id"),
            erasure.text("of"),
            erasure.text("reference"),
            requested,
            erasure.text("state"),
            removed,
        ]
    },
};

pub fn erasure(page: &mut Page, erasure: &Value) {
    let (id, state) = (erasure.text("id"), erasure.text("state"));
    page.line(match state.as_str() {
        "dry_run" => "A dry run: nothing was changed.".into(),
        "complete" => format!("Erasure {id} is complete: the bytes are gone, and its report is signed."),
        "hidden" => format!("Erasure {id} is in force, and the bytes are being removed. See `runfacts erasures {id}`."),
        _ => format!("Erasure {id} is under way."),
    });
    page.fact("Of", erasure.text("of").replace('_', " "));
    page.fact("Reference", erasure.get_text("reference"));
    let label = match state.as_str() {
        "dry_run" => "Would remove",
        "complete" => "Removed",
        _ => "So far",
    };
    page.fact(label, counts(&erasure["removed"]).unwrap_or("nothing; check the id if you expected any".into()));
    page.fact("Held", held(erasure).map(|held| format!("{held}. It is erased when that is released")));
    page.fact("Completed", time(erasure, "completed"));
}

pub fn backup(page: &mut Page, backup: &Value) {
    let (tenants, megabytes) = (units::plural(backup.count("tenants"), "tenant"), backup.count("bytes") / 1e6);
    page.line(format_args!(
        "Backed up {tenants} to {} ({megabytes:.1} MB). A restore also needs:",
        backup.text("folder")
    ));
    page.fact(
        "The keys",
        "pseudonym.key and signing.key, or their variables. Keep a copy, apart from backups".to_owned(),
    );
    page.fact(
        "The journal",
        format!("the newest {}, for the erasures and holds that come after this", backup.text("journal")),
    );
}

pub fn restored(page: &mut Page, restored: &Value) {
    let made = time(restored, "made").unwrap_or_default();
    page.line(format_args!("Restored the backup of {made} to {}.", restored.text("folder")));
    let none = "none, so whatever was erased since the backup is back";
    page.fact(
        "Journal",
        time(restored, "journal_written").map_or(none.into(), |time| format!("last changed at {time}")),
    );
    page.fact("Erased again", counts(&restored["erased"]));
    page.fact("Expired", counts(&restored["expired"]));
    page.fact("Stored", or_nothing(&restored["stored"]));
    page.line("API keys are as they were at the backup. Revoke again any that were revoked since.");
}
