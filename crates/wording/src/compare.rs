//! Two cohorts, or two runs.

use serde_json::Value;

use crate::{Answer, Phrase, Tone, listed, units};

pub const SIDES: [&str; 2] = ["baseline", "candidate"];

/// With more of a cohort under way than this share, leaving them out flatters its durations.
const MANY_UNFINISHED: f64 = 0.1;

/// Shown where the runs differ in them.
pub const FACTS: &[&str] = &[
    "reason_code",
    "error_type",
    "outcome",
    "findings",
    "gaps",
    "service",
    "service_version",
    "environment",
    "task_type",
    "agent",
    "agent_version",
    "graph_version",
    "harness_version",
    "prompt_version",
    "policy_version",
    "index_version",
    "cohort",
    "model",
    "model_calls",
    "tool_executions",
    "tool_errors",
    "input_tokens",
    "output_tokens",
];

/// The verdict, and what goes on from it.
pub fn verdict(answer: &Value) -> (Phrase, String) {
    let because = answer.text("because");
    match answer.text("verdict").as_str() {
        "regression" => (Tone::Bad.says("Regression"), format!("in {because}")),
        "no_regression" => (Tone::Good.says("No regression"), String::new()),
        _ => {
            let why = match SIDES.iter().find(|side| answer[side].count("runs") == 0.0) {
                Some(side) => format!("the {side} has no finished runs. Check its filters"),
                None if because.contains("comparable_runs") => {
                    "most of the candidate's runs have no counterpart in the baseline".into()
                }
                None => format!("a regression in {because} cannot be ruled out. Wait for more"),
            };
            (Tone::Warning.says("Too few runs to tell:"), why)
        }
    }
}

/// How one measure changed, if that can be told.
pub fn judgement(measure: &Value) -> Option<Phrase> {
    Some(match measure.text("change").as_str() {
        _ if measure.is("regression") => Tone::Bad.says("regression"),
        "worse" if measure.is("gated") => Tone::Warning.says("worse, within tolerance"),
        "worse" => Tone::Warning.says("worse"),
        "better" => Tone::Good.says("better"),
        "too_few_runs" => Tone::Faint.says("too few runs"),
        _ => return None,
    })
}

pub fn cautions(answer: &Value) -> Vec<String> {
    let tails = answer.items("worse_tails").iter().filter_map(Value::as_str);
    let mut cautions: Vec<_> =
        tails.map(|of| format!("The tail of {of} is worse, although its median is not.")).collect();
    cautions.extend(answer.some("runs_in_both", "of the runs are in both cohorts, which shrinks every difference."));
    for side in SIDES {
        let cohort = &answer[side];
        let apart = cohort.count("runs") - cohort.count("comparable_runs");
        if apart > 0.0 && cohort.count("comparable_runs") > 0.0 {
            cautions.push(format!(
                "Left out of the {side}: {} of a kind that the other lacks.",
                units::plural(apart, "run")
            ));
        }
        if cohort.count("unfinished_runs") > MANY_UNFINISHED * cohort.count("runs") {
            cautions.push(format!("Many of the {side}'s runs are under way, and they may be the slow ones."));
        }
        cautions.extend(cohort.some("unpriced_calls", &format!("of the {side}'s model calls have no price.")));
    }
    cautions
}

#[derive(Clone, Copy)]
pub enum Unit {
    Share,
    Millis,
    Dollars,
    Number,
}

impl Unit {
    pub fn of(measure: &str) -> Self {
        match measure.rsplit('_').next() {
            Some("ms") => Self::Millis,
            Some("usd") => Self::Dollars,
            Some("tokens" | "calls") => Self::Number,
            _ => Self::Share,
        }
    }

    fn amount(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.1}", 100.0 * value),
            Self::Millis => units::duration(value),
            Self::Dollars => units::dollars(value),
            Self::Number if value < 100.0 => format!("{value:.2}"),
            Self::Number => units::count(value),
        }
    }

    /// Each side's value, the difference and its interval.
    pub fn cells(self, row: &Value) -> [String; 4] {
        let (percent, points) = if matches!(self, Self::Share) { ("%", " pts") } else { ("", "") };
        let signed = |field| match row.number(field) {
            Some(value) => format!("{}{}", if value < 0.0 { '-' } else { '+' }, self.amount(value.abs())),
            None => "?".into(),
        };
        let [baseline, candidate] = SIDES.map(|side| self.amount(row.count(side)) + percent);
        [baseline, candidate, signed("difference") + points, format!("{} to {}", signed("low"), signed("high"))]
    }
}

pub fn change(row: &Value) -> String {
    let value = row.text("value");
    match row.text("kind").as_str() {
        "tool" => format!("calls {value}"),
        "tool_error" => {
            let mut types: Vec<_> = row.members("error_types").collect();
            types.sort_by_key(|(_, count)| std::cmp::Reverse(count.as_u64()));
            let types = listed(types.into_iter().take(3).map(|(name, _)| name.clone()));
            if types.is_empty() { format!("{value} fails") } else { format!("{value} fails: {types}") }
        }
        kind => format!("{kind} {value}"),
    }
}

/// Which kind of run a stratum holds.
pub fn kind(stratum: &Value) -> String {
    listed(stratum.members("key").map(|(_, value)| value.as_str().unwrap_or("(none)").to_owned()))
}

pub fn sequence(item: &Value) -> String {
    let step = |step: &Value| match step.count("calls") {
        1.0 => step.text("tool"),
        calls => format!("{} ×{calls}", step.text("tool")),
    };
    let steps: Vec<String> = item.items("tools").iter().map(step).collect();
    if steps.is_empty() { "no tools".into() } else { steps.join(" → ") }
}

/// A step of one of two runs, and how it ended.
pub fn step(step: &Value) -> (String, Option<Phrase>) {
    let version = step.get_text("version").map(|version| format!("({version})"));
    let words: Vec<String> = [step.get_text("kind"), step.get_text("name"), version].into_iter().flatten().collect();
    let tone = if step.is("failed") { Tone::Bad } else { Tone::Plain };
    (words.join(" "), step.get_text("result").map(|result| tone.says(result)))
}
