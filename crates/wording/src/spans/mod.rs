//! A run's spans as the lines of a tree, with repeats folded.

mod fold;

use std::collections::HashMap;

use serde_json::Value;

pub use self::fold::{Line, lines};
use crate::Tone::{Bad, Faint, Warning};
use crate::{Answer, Phrase, units};

/// How often each tool was called with each set of arguments.
pub struct Requests<'a>(HashMap<(&'a str, &'a str), usize>);

impl<'a> Requests<'a> {
    pub fn of(spans: &'a [Value]) -> Self {
        let mut times = HashMap::new();
        spans.iter().filter_map(request).for_each(|request| *times.entry(request).or_default() += 1);
        Self(times)
    }
}

fn request(span: &Value) -> Option<(&str, &str)> {
    span["tool"].as_str().zip(span["request_digest"].as_str()).filter(|_| span.is("counted"))
}

impl Line {
    pub fn sum(&self, spans: &[Value], field: &str) -> Option<f64> {
        self.spans.iter().filter_map(|at| spans[*at].number(field)).reduce(|a, b| a + b)
    }

    /// Only a counted call has any, since an agent's span repeats the usage of the calls beneath it.
    pub fn usage(&self, spans: &[Value], field: &str) -> Option<f64> {
        self.sum(spans, field).filter(|_| spans[self.spans[0]].is("counted"))
    }

    pub fn notes<'a>(&self, spans: &'a [Value], requests: &Requests<'a>) -> impl Iterator<Item = Phrase> + use<> {
        let span = &spans[self.spans[0]];
        let same_request = self.spans.iter().filter_map(|at| requests.0.get(&request(&spans[*at])?)).max().copied();
        let disposition = span.get_text("disposition");
        let is_repeat = span["counted"] == false && disposition.is_none();
        let notes = [
            span.is("error").then(|| Bad.says(span.named("error", "error_type").unwrap_or("error".into()))),
            disposition.map(|disposition| Warning.says(disposition)),
            is_repeat.then(|| Faint.says("same call, counted once")),
            same_request
                .filter(|times| *times > 1)
                .map(|times| Warning.says(format!("same arguments ×{}", units::count(times as f64)))),
        ];
        notes.into_iter().flatten()
    }
}
