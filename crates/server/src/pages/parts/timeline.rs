//! Runs, the pauses between them and their milestones on one line of time.
//!
//! An approval may take hours and a run seconds, so a long stretch in which nothing ran is drawn short.

use maud::{Markup, html};
use runfacts_model::Nanos;
use runfacts_model::time::{self, MILLISECOND};
use runfacts_wording::codes::status_tone;
use runfacts_wording::run::cost;
use runfacts_wording::{Answer, units};
use serde_json::Value;

use super::{events, findings, interval, nanos};
use crate::pages::address;
use crate::pages::ui::{self, Icon, percent};

/// All the idle stretches together get at most so much room, next to 1 for the busy ones.
const IDLE_ROOM: f64 = 0.6;
const THINNEST: f64 = 0.005;

pub struct Lane<'a> {
    pub name: String,
    pub run: &'a Value,
    pub is_child: bool,
    /// The run before it, if that one paused.
    pub resumes: Option<&'a Value>,
}

/// Each point is a time and its place. Between two points, time runs evenly.
struct Scale(Vec<(Nanos, f64)>);

impl Scale {
    fn of(mut busy: Vec<(Nanos, Nanos)>) -> Self {
        busy.sort_unstable();
        busy.dedup_by(|next, before| {
            let overlaps = next.0 <= before.1;
            before.1 = if overlaps { before.1.max(next.1) } else { before.1 };
            overlaps
        });
        let length = |from: Nanos, to: Nanos| to as f64 - from as f64;
        let work: f64 = busy.iter().map(|(start, end)| length(*start, *end)).sum();
        let longest_idle = IDLE_ROOM * work.max(1.0) / (busy.len().max(2) - 1) as f64;
        let mut points: Vec<(Nanos, f64)> = Vec::new();
        for (start, end) in busy {
            let place = points.last().map_or(0.0, |(time, place)| place + length(*time, start).min(longest_idle));
            points.extend([(start, place), (end, place + length(start, end))]);
        }
        let whole = points.last().map_or(1.0, |(_, place)| place.max(1.0));
        Self(points.into_iter().map(|(time, place)| (time, place / whole)).collect())
    }

    /// For a time within one of the busy stretches.
    fn share(&self, time: Nanos) -> f64 {
        let at = self.0.partition_point(|(known, _)| *known < time).min(self.0.len() - 1);
        let ((from, left), (to, right)) = (self.0[at.saturating_sub(1)], self.0[at]);
        if from == to { right } else { left + (right - left) * (time as f64 - from as f64) / (to as f64 - from as f64) }
    }

    fn bar(&self, (start, end): (Nanos, Nanos)) -> Markup {
        let left = self.share(start).min(1.0 - THINNEST);
        html! { rect x=(percent(left)) width=(percent((self.share(end) - left).max(THINNEST))) height="100%" rx="2" {} }
    }
}

pub fn card(lanes: &[Lane<'_>], milestones: &[Value]) -> Markup {
    let moments = milestones.iter().map(|event| nanos(&event["time"])).map(|time| (time, time));
    let scale = Scale::of(lanes.iter().map(|lane| interval(lane.run)).chain(moments).collect());
    let ends = [scale.0.first(), scale.0.last()].map(|point| time::format(point.map_or(0, |(time, _)| *time)));
    let body = html! {
        .scroll.waterfall.timeline role="group" aria-label="Timeline" tabindex="0" {
            table {
                thead { tr {
                    th { "Run" } th { "Status" } th.figure { "Took" } th.figure { "Cost" }
                    th.lane { .axis { @for end in &ends { (ui::time(end)) } } }
                } }
                tbody {
                    @for lane in lanes { (pause(&scale, lane)) (run(&scale, lane)) }
                    @if !milestones.is_empty() { (marks(&scale, &ends[0], milestones)) }
                }
            }
        }
    };
    ui::card("Timeline", "Long waits are drawn short", body)
}

fn run(scale: &Scale, Lane { name, run, is_child, .. }: &Lane<'_>) -> Markup {
    html! {
        tr.(ui::class(status_tone(&run.text("status")))) {
            td.span-name.depth-1[*is_child] {
                (Icon::Agent) a.primary href=(address::of("/runs", &run.text("id"))) { (name) }
                " " (findings::badges(run))
            }
            td { (findings::status(run)) }
            td.figure { (units::duration(run.count("duration_ms"))) }
            td.figure { (cost(run)) }
            td.lane { svg aria-hidden="true" { (scale.bar(interval(run))) } }
        }
    }
}

fn pause(scale: &Scale, lane: &Lane<'_>) -> Markup {
    let pause = lane.resumes.map(|paused| (interval(paused).1, interval(lane.run).0)).filter(|(from, to)| from < to);
    html! {
        @if let Some((from, to)) = pause {
            tr.state {
                td.span-name { (Icon::Pause) "Paused for a person" }
                td {}
                td.figure { (units::duration((to - from) as f64 / MILLISECOND as f64)) }
                td {}
                td.lane { svg aria-hidden="true" { (scale.bar((from, to))) } }
            }
        }
    }
}

fn marks(scale: &Scale, start: &str, milestones: &[Value]) -> Markup {
    html! {
        tr {
            td.span-name.muted colspan="4" { (Icon::Circle) "Milestones" }
            td.lane {
                svg aria-hidden="true" {
                    @for event in milestones {
                        circle.(ui::class(events::tone(event))) cx=(percent(scale.share(nanos(&event["time"]))))
                            cy="50%" r="4.5"
                            data-tip={ (events::headline(event).0) "\t" (units::offset(start, &event.text("time"))) } {}
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_leaves_room_for_the_runs_and_a_short_one_keeps_its_size() {
        let long = Scale::of(vec![(1_000_000, 1_000_050), (0, 50), (10, 20)]);
        assert_eq!(
            [0, 25, 50, 1_000_000, 1_000_050].map(|time| (160.0 * long.share(time)).round()),
            [0.0, 25.0, 50.0, 110.0, 160.0]
        );
        let short = Scale::of(vec![(0, 45), (55, 100)]);
        assert_eq!([45, 55].map(|time| (100.0 * short.share(time)).round()), [45.0, 55.0]);
        assert_eq!(Scale::of(vec![(7, 7)]).share(7), 0.0);
    }
}
