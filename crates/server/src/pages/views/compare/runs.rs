//! Two runs: what differs in them, and their steps side by side.

use maud::{Markup, html};
use runfacts_service::{Error, Result, Service};
use runfacts_wording::compare::{FACTS, SIDES, step};
use runfacts_wording::run::cost;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{filters, findings};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

pub fn runs(visit: &Visit) -> Result<Page> {
    let here = &visit.address;
    let result = if SIDES.iter().all(|side| here.get(side).is_some()) {
        let answer = visit.ask(Service::compare_runs, here.only(&SIDES).params()).map_err(|error| match error {
            Error::NotFound(why) => Error::Invalid(why),
            other => other,
        });
        filters::or_mistake(answer.map(|answer| html! { (facts(&answer)) (steps(&answer)) }))?
    } else {
        html! {
            .card {
                (ui::empty(
                    Icon::Compare,
                    "Give the ids of two runs",
                    "Their steps are then lined up, to show where they part.",
                ))
            }
        }
    };
    let body = html! {
        form.card.padded.row.bottom action=(here.path) {
            @for side in SIDES {
                label.field.grow {
                    span { (ui::title(side)) " run" }
                    input name=(side) value=[here.get(side)] required autocomplete="off" spellcheck="false";
                }
            }
            (form::submit("Compare"))
        }
        (result)
    };
    Ok(super::page("Two runs", body))
}

fn facts(answer: &Value) -> Markup {
    let row = |name: &str, cell: &dyn Fn(&Value) -> Markup| {
        html! { tr { td.muted { (ui::title(name)) } @for side in SIDES { td { (cell(&answer[side])) } } } }
    };
    let rows = html! {
        (row("run", &|run| ui::linked_id(&run.text("id"), &address::of("/runs", &run.text("id")))))
        (row("status", &findings::status))
        (row("duration", &|run| html! { (units::duration(run.count("duration_ms"))) }))
        (row("cost", &|run| html! { (cost(run)) }))
        @for name in FACTS.iter().filter(|name| answer[SIDES[0]][**name] != answer[SIDES[1]][**name]) {
            (row(name, &|run| html! { (run.get_text(name).unwrap_or("–".into())) }))
        }
    };
    ui::card(
        "What differs",
        "",
        html! { .sides { (ui::table("What differs", &["[Fact]", "Baseline", "Candidate"], rows)) } },
    )
}

fn steps(answer: &Value) -> Markup {
    let cell = |one: &Value| {
        let (name, result) = step(one);
        html! {
            td { .row {
                (name)
                @if let Some(result) = result { (ui::phrase(&result)) }
                span.muted { (one.number("duration_ms").map(units::duration).unwrap_or_default()) }
            } }
        }
    };
    let rows = html! {
        @for (at, pair) in answer.items("steps").iter().enumerate() {
            @let change = pair.text("change");
            tr.differs[change != "same"] {
                td.muted { (at + 1) @if change != "same" { " " span.count { (change) } } }
                @for side in SIDES { (cell(&pair[side])) }
            }
        }
    };
    let note = match answer.number("first_difference") {
        Some(at) => format!("They first differ at step {}", at + 1.0),
        None if answer.items("steps").is_empty() => "Neither run has any on record".into(),
        None => "They are the same".into(),
    };
    html! {
        @for side in SIDES.into_iter().filter(|side| answer[side]["sampling"] == "thinned") {
            (ui::notice(
                Tone::Warning,
                &format!("The {side} was thinned."),
                "It lacks the steps that only its spans had.",
            ))
        }
        (ui::card("Steps", note, html! {
            .sides { (ui::table("Steps", &["Step", "Baseline", "Candidate"], rows)) }
            @if let Some(more) = answer.some("steps_left_out", "later steps") {
                footer { (more) " are past the limit, and were not compared." }
            }
        }))
    }
}
