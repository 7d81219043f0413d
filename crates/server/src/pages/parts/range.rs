//! The time range of a page: `from` and `to` as the API takes them, or `from=all`.

use maud::{Markup, html};
use runfacts_model::time::{self, DAY, MINUTE, SECOND};
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;

use super::nanos;
use crate::pages::address::{self, ALL_TIME as ALL, Address};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

const USUAL: &str = "7d";
const PRESETS: [&str; 5] = ["1h", "24h", USUAL, "30d", ALL];

pub struct Range {
    /// The page's address, with the range that applies.
    address: Address,
    /// No range was asked for, and some runs are older than the one chosen.
    hides_runs: bool,
}

/// The page for one of the API's lists, where no `from` means all time.
pub fn listing(path: &str) -> Address {
    let list = address::at(path.trim_start_matches("/api/v1"));
    if list.get("from").is_none() { list.with("from", ALL) } else { list }
}

impl Range {
    /// With none in the address: the last week or, if that is empty, the week up to the newest run.
    pub fn of(visit: &Visit) -> Result<Self> {
        let asked = &visit.address;
        if asked.get("from").or(asked.get("to")).is_some() {
            return Ok(Self { address: asked.clone(), hides_runs: false });
        }
        let newest_before = |to: &str| -> Result<_> {
            let newest = visit.ask(Service::runs, [("limit", "1"), ("to", to)])?;
            Ok(newest.items("runs").first().map(|run| nanos(&run["start"])))
        };
        let address = match newest_before("")? {
            Some(newest) if newest < visit.service.now() - 7 * DAY => {
                let end = newest.div_euclid(MINUTE) * MINUTE + MINUTE;
                asked.with("from", time::format(end.saturating_sub(7 * DAY))).with("to", time::format(end))
            }
            _ => asked.with("from", USUAL),
        };
        Ok(Self { hides_runs: newest_before(address.get("from").unwrap_or(USUAL))?.is_some(), address })
    }

    /// The page's address with its range, and without the parameters that are the page's own.
    pub fn asking(&self, own: &[&str]) -> Address {
        self.address.without(own)
    }

    pub fn picker(&self, visit: &Visit) -> Markup {
        let (from, to) = (self.address.get("from"), self.address.get("to"));
        let others = visit.address.without(&["from", "to", "cursor"]);
        let is_on = |preset: &str| from == Some(preset) && to.is_none();
        let presets = PRESETS.map(|preset| (ui::capitalised(preset), others.with("from", preset), is_on(preset)));
        let end = |text: Option<&str>, open: &str| match text.and_then(time::parse) {
            Some(at) => ui::time(&time::format(at / SECOND * SECOND)),
            None => html! { (text.filter(|text| *text != ALL).unwrap_or(open)) },
        };
        let button = html! {
            (Icon::Clock)
            @if PRESETS.into_iter().any(is_on) { span.unseen { "Another time range" } } @else {
                span data-precision="minute" { (end(from, "the start")) " – " (end(to, "now")) }
            }
        };
        let hint = "An age such as 90m or 3d, a date in UTC, or a time such as 2027-01-02T09:00:00+01:00";
        let fields = html! {
            form.stack action=(others.path) {
                (form::hidden(&others))
                (form::field("From", hint, form::text("from", from, USUAL)))
                (form::field("To", "", form::text("to", to, "now")))
                (form::submit("Show"))
            }
        };
        html! {
            @if self.hides_runs { a.chip href=(others.with("from", ALL)) { "Show earlier runs too" } }
            (ui::switch("Time range", presets))
            (form::dialog("range", button, "Time range", fields))
        }
    }
}
