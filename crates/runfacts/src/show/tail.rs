//! A run as one line, whose columns stay in place from one run to the next.

use console::{Alignment, pad_str};
use serde_json::Value;

use super::{Answer, lists, units, words};

pub fn line(run: &Value) -> String {
    let what = run.get_text("task_type").or(run.get_text("agent")).or(run.get_text("service")).unwrap_or_default();
    let line = format!(
        "{}  {}  {}  {what:16}  {:>8}  {:>9}  {}",
        units::short_time(&run.text("start")),
        run.text("id"),
        pad_str(&words::status(&run.text("status")), "awaiting_human".len(), Alignment::Left, None),
        units::duration(run.count("duration_ms")),
        lists::cost(run),
        words::findings(run),
    );
    line.trim_end().into()
}
