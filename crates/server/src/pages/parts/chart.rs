//! A chart over time, with tooltips, release marks, and periods that lead to their runs.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, Render, html};
use runfacts_model::Nanos;
use runfacts_model::time::{self, DAY, HOUR, MILLISECOND, MINUTE};
use runfacts_wording::{Answer, listed};
use serde_json::Value;

use super::nanos;
use crate::pages::address::Address;
use crate::pages::ui::percent;

const TICK_STEPS: &[Nanos] = &[MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY];
const TICKS: i64 = 4;

const RELEASES: usize = 30;

/// The share of the width that a release's name needs.
const ROOM_FOR_NAME: f64 = 0.1;

pub struct Series {
    pub name: String,
    /// Gives its colour: a tone, or `series-N`.
    pub class: String,
    /// One for each period.
    pub values: Vec<Option<f64>>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    /// The figure for the whole range.
    pub headline: Markup,
    pub start: Nanos,
    pub every: Nanos,
    pub series: Vec<Series>,
    /// Bars on top of each other, instead of lines.
    pub is_stacked: bool,
    pub unit: &'a dyn Fn(f64) -> String,
    pub releases: &'a [Value],
    /// The list that a period leads to.
    pub list: &'a Address,
    pub now: Nanos,
}

/// The least round number that is no smaller, and whose half is round too.
fn ceiling(highest: f64) -> f64 {
    if !highest.is_normal() || highest < 0.0 {
        return 1.0;
    }
    let power = 10f64.powf(highest.log10().floor());
    let steps = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0].into_iter().map(|step| step * power);
    steps.into_iter().find(|round| *round >= highest).unwrap_or(10.0 * power)
}

impl Chart<'_> {
    fn periods(&self) -> usize {
        self.series.first().map_or(0, |series| series.values.len())
    }

    fn start_of(&self, period: usize) -> Nanos {
        self.start.saturating_add(self.every.saturating_mul(period as i64))
    }

    fn share_of(&self, time: Nanos) -> f64 {
        (time as f64 - self.start as f64) / (self.every as f64 * self.periods() as f64)
    }

    fn top(&self) -> f64 {
        let at = |period: usize| self.series.iter().filter_map(move |series| series.values[period]);
        let height = |period| if self.is_stacked { at(period).sum() } else { at(period).fold(0.0, f64::max) };
        let top = ceiling((0..self.periods()).map(height).fold(0.0, f64::max));
        // Bars are of counts, whose middle rule must be whole.
        if self.is_stacked { top + top % 2.0 } else { top }
    }

    fn axes(&self, top: f64) -> Markup {
        let length = self.every.saturating_mul(self.periods() as i64);
        let step = TICK_STEPS.iter().copied().find(|step| length / step <= TICKS);
        let step = step.unwrap_or((length / TICKS / DAY + 1) * DAY);
        let ticks = (1..=TICKS + 1).map(|at| (self.start.div_euclid(step) + at).saturating_mul(step));
        html! {
            @for height in [0.0, 0.5, 1.0] {
                @let y = percent(1.0 - height);
                line.rule x2="100%" y1=(y) y2=(y) {}
                text x="-6" y=(y) dy="3.5" text-anchor="end" { ((self.unit)(top * height).replace(".0%", "%")) }
            }
            @for tick in ticks.filter(|tick| self.share_of(*tick) < 0.98) {
                @let (precision, part) = if step < DAY { ("clock", 11..16) } else { ("day", 5..10) };
                text x=(percent(self.share_of(tick))) y="100%" dy="15" text-anchor="middle"
                    data-time=(tick / MILLISECOND) data-precision=(precision) { (&time::format(tick)[part]) }
            }
        }
    }

    fn bars(&self, top: f64) -> Markup {
        let (width, mut heights) = (1.0 / self.periods() as f64, vec![0.0; self.periods()]);
        let bar = (0.78 * width).min(0.08);
        let mut stacked = |period: usize, value: f64| {
            heights[period] += value / top;
            html! {
                rect.bar x=(percent((period as f64 + 0.5) * width - bar / 2.0)) y=(percent(1.0 - heights[period]))
                    width=(percent(bar)) height=(percent(value / top)) {}
            }
        };
        html! {
            @for series in &self.series {
                g.(series.class) {
                    @for (period, value) in series.values.iter().enumerate() {
                        @if let Some(value) = value.filter(|value| *value > 0.0) { (stacked(period, value)) }
                    }
                }
            }
        }
    }

    /// A period with no value breaks the line, so a value between two such periods is a dot.
    fn line(&self, series: &Series, top: f64) -> Markup {
        let point = |(period, value): (usize, &Option<f64>)| {
            Some(((period as f64 + 0.5) / self.periods() as f64, 1.0 - (*value)? / top))
        };
        let points: Vec<_> = series.values.iter().enumerate().map(point).collect();
        let (mut curve, mut area, mut dots) = (String::new(), String::new(), Vec::new());
        for stretch in points.split(Option::is_none) {
            let stretch: Vec<(f64, f64)> = stretch.iter().flatten().copied().collect();
            if let [first, .., last] = stretch[..] {
                let path = Vec::from_iter(stretch.iter().map(|(x, y)| format!("{x:.4} {y:.3}"))).join("L");
                _ = write!(curve, "M{path}");
                _ = write!(area, "M{path}V1H{:.4}L{:.4} 1z", last.0, first.0);
            } else {
                dots.extend(stretch);
            }
        }
        html! {
            g.(series.class) {
                @if !curve.is_empty() {
                    svg viewBox="0 0 1 1" preserveAspectRatio="none" {
                        @if self.series.len() == 1 { path.area d=(area) {} }
                        path.curve d=(curve) {}
                    }
                }
                @for (x, y) in dots { circle cx=(percent(x)) cy=(percent(y)) r="2" {} }
            }
        }
    }

    /// `asked` is a time or an age.
    fn is_within(&self, asked: &str, period: Range<Nanos>) -> bool {
        let age = || Some(self.now.saturating_sub(time::parse_duration(asked)?));
        time::parse(asked).or_else(age).is_some_and(|time| period.contains(&time))
    }

    fn period(&self, period: usize) -> Markup {
        let (from, to, width) = (self.start_of(period), self.start_of(period + 1), 1.0 / self.periods() as f64);
        let line = |series: &Series| Some(format!("{}\t{}", series.name, (self.unit)(series.values[period]?)));
        let tip = Vec::from_iter(self.series.iter().filter_map(line)).join("\n");
        // The range that was asked for may begin within the first period, and end within the last.
        let end = |name: &str, is_outer: bool, own: Nanos| {
            let asked = self.list.get(name).filter(|asked| is_outer && self.is_within(asked, from..to));
            asked.map_or_else(|| time::format(own), String::from)
        };
        let list = self.list.with("from", end("from", period == 0, from));
        let list = list.with("to", end("to", period + 1 == self.periods(), to));
        html! {
            rect.period x=(percent(period as f64 * width)) width=(percent(width)) height="100%" data-tip=(tip)
                data-from=(from / MILLISECOND) data-to=(to / MILLISECOND)
                data-href=[(!tip.is_empty()).then_some(&list)] {}
        }
    }

    fn release_marks(&self) -> Markup {
        let share = |release: &Value| self.share_of(nanos(&release["time"]));
        let shown = self.releases.iter().filter(|release| (0.0..=1.0).contains(&share(release)));
        // They come newest first, so a name is left out where it would run into the next one.
        let mut next_name = f64::INFINITY;
        let mark = |release: &Value| {
            let has_room = next_name - share(release) > ROOM_FOR_NAME;
            next_name = if has_room { share(release) } else { next_name };
            let x = percent(share(release));
            let change = listed([release.get_text("version"), release.named("was", "previous")]);
            let owner = release.get_text("agent").or(release.get_text("service")).unwrap_or_default();
            html! {
                g.release {
                    line x1=(x) x2=(x) y2="100%" {}
                    circle cx=(x) cy="-3" r="3.5" data-from=(nanos(&release["time"]) / MILLISECOND)
                        data-tip={ "Release of\t" (owner) "\n" (release.text("component")) "\t" (change) } {}
                    @if has_room {
                        text x=(x) y="-11" text-anchor="middle" {
                            (release.text("version").chars().take(8).collect::<String>())
                        }
                    }
                }
            }
        };
        let marks: Vec<Markup> = shown.take(RELEASES).map(mark).collect();
        html! { @for mark in marks { (mark) } }
    }
}

impl Render for Chart<'_> {
    fn render(&self) -> Markup {
        let top = self.top();
        html! {
            figure.card.chart {
                figcaption { h2 { (self.title) } (self.headline) }
                svg.plot role="img" aria-label={ (self.title) ", over time" } data-zoom
                    data-from=(self.start / MILLISECOND) data-to=(self.start_of(self.periods()) / MILLISECOND) {
                    (self.axes(top))
                    @if self.is_stacked {
                        (self.bars(top))
                    } @else {
                        @for series in &self.series { (self.line(series, top)) }
                    }
                    @for period in 0..self.periods() { (self.period(period)) }
                    (self.release_marks())
                }
                @if self.series.len() > 1 {
                    ul.legend.lines[!self.is_stacked] {
                        @for series in &self.series {
                            li.(series.class) {
                                svg aria-hidden="true" { line x2="100%" y1="50%" y2="50%" {} }
                                (series.name)
                            }
                        }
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
    fn the_top_of_an_axis_is_round_and_never_below_the_data() {
        assert_eq!([0.0, 0.93, 1.0, 41.0, 850.0, f64::NAN].map(ceiling), [1.0, 1.0, 1.0, 60.0, 1000.0, 1.0]);
    }
}
