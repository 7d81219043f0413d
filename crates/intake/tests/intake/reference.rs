//! The reference pages that come from the registry. `UPDATE_GENERATED=1` rewrites them when they are stale.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use runfacts_intake::content::SOURCES;
use runfacts_intake::key_rules;
use runfacts_intake::reduction::Reduction;
use runfacts_model::event::{COMMON, REASON_CODES};
use runfacts_model::{Class, EventName, Field};

fn quoted<T: AsRef<str>>(names: impl IntoIterator<Item = T>, separator: &str) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(separator)
}

fn names(fields: &[Field], separator: &str) -> String {
    quoted(fields.iter().map(|field| field.name()), separator)
}

/// What a dialect takes of a value, which is what a source filter must leave of it.
fn taken(reduction: Reduction) -> Vec<&'static str> {
    vec![match reduction {
        Reduction::When { then, otherwise, .. } => {
            let either = [*then, *otherwise].into_iter().filter(|one| *one != Reduction::Nothing);
            return Vec::from_iter(BTreeSet::from_iter(either.flat_map(taken)));
        }
        Reduction::As(Class::Label | Class::Id) => "A name or an id",
        Reduction::As(_) => "A number or a time",
        Reduction::Presence => "Whether it is there",
        Reduction::Hash | Reduction::Fingerprint => "A keyed digest",
        Reduction::Phrase { .. } => "Whether it has a known phrase",
        Reduction::Json(_) => "Counts, settings, names, ids and digests from its JSON",
        Reduction::Nothing => "Counts, names, ids and digests, on that program's own events",
    }]
}

/// Replaces what follows the page's marker line.
fn assert_current(page: &str, generated: &str) {
    const MARKER: &str = "<!-- Generated from the registry by crates/intake/tests/intake/reference.rs. -->\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(page);
    let written = fs::read_to_string(&path).unwrap();
    let current = format!("{}{MARKER}\n{generated}", written.split_once(MARKER).unwrap().0);
    if env::var_os("UPDATE_GENERATED").is_some_and(|value| value == "1") {
        return fs::write(path, current).unwrap();
    }
    assert!(written == current, "docs/reference/{page} is stale: run this test with UPDATE_GENERATED=1");
}

#[test]
fn the_field_reference_is_current() {
    let (rules, mut page) =
        (key_rules(), String::from("## Fields\n\n| Field | Class | Holds | Also taken from |\n|---|---|---|---|\n"));
    for field in Field::ALL {
        let keys =
            rules.iter().filter(|rule| rule.field == Some(*field) && rule.dialect != "runfacts").map(|rule| &rule.key);
        let words = match field.class() {
            Class::Word(words) if *field != Field::EventName => format!(": {}", quoted(words, ", ")),
            _ => String::new(),
        };
        writeln!(
            page,
            "| `{}` | {} | {}{words} | {} |",
            field.name(),
            field.class().name(),
            field.about(),
            quoted(keys, ", ")
        )
        .unwrap();
    }
    page += "\n## Keys that are read and then dropped\n\nThese say what a span is, or hold values for the fields above. What is taken from one passes the rule of the field that it goes to.\n\n| Dialect | What is taken | Keys |\n|---|---|---|\n";
    let read: Vec<_> = rules.iter().filter(|rule| rule.read).collect();
    for of_dialect in read.chunk_by(|a, b| a.dialect == b.dialect) {
        let mut by_taken = BTreeMap::<String, Vec<&str>>::new();
        of_dialect
            .iter()
            .for_each(|rule| by_taken.entry(taken(rule.reduction).join("; or ")).or_default().push(&rule.key));
        for (taken, keys) in by_taken {
            writeln!(page, "| {} | {taken} | {} |", of_dialect[0].dialect, quoted(keys, ", ")).unwrap();
        }
    }
    page += "\n## Keys that are dropped unread\n\nThese are known to hold content, so `runfacts health` does not suggest them, and the config can allow them only as a `person` or a `digest`. Any key that is not on this page is dropped too.\n\n| Dialect | Keys |\n|---|---|\n";
    let unread: Vec<_> = rules.iter().filter(|rule| !rule.read && rule.field.is_none()).collect();
    for of_dialect in unread.chunk_by(|a, b| a.dialect == b.dialect) {
        writeln!(page, "| {} | {} |", of_dialect[0].dialect, quoted(of_dialect.iter().map(|rule| &rule.key), ", "))
            .unwrap();
    }
    page += "\n## Kept only under a content grant\n\nA [grant](../content.md) keeps these scrubbed, encrypted and apart from the records. Of several keys on one span, the first listed is taken. `document` also takes the text of each document of a retrieval span.\n\n| Field | Holds | Keys | Log records and span events |\n|---|---|---|---|\n";
    for source in SOURCES.chunk_by(|a, b| a.field == b.field).map(|of_field| &of_field[0]) {
        let (keys, messages) = (quoted(source.keys, ", "), quoted(source.messages, ", "));
        writeln!(page, "| `{}` | {} | {keys} | {messages} |", source.field, source.field.about()).unwrap();
    }
    assert_current("fields.md", &page);
}

#[test]
fn no_key_of_the_content_lane_is_kept_in_a_record() {
    let rules = key_rules();
    for key in SOURCES.iter().flat_map(|source| source.keys) {
        assert!(rules.iter().any(|rule| rule.key == *key && rule.field.is_none()), "{key}");
    }
}

#[test]
fn the_event_reference_is_current() {
    let mut page = format!("## Events\n\nEvery event may carry `time`, `trace_id`, {}.\n\n", names(COMMON, ", "));
    page += "| `event_name` | Required | Optional | Instead of a run, it may name |\n|---|---|---|---|\n";
    for event in EventName::ALL {
        let required: Vec<String> = event.required().iter().map(|any_of| names(any_of, " or ")).collect();
        let optional: Vec<Field> =
            event.fields().iter().copied().filter(|field| !event.required().concat().contains(field)).collect();
        writeln!(
            page,
            "| `{event}` | {} | {} | {} |",
            required.join("; "),
            names(&optional, ", "),
            names(event.anchors(), " or ")
        )
        .unwrap();
    }
    writeln!(page, "\n## Reason codes\n\nApplications may add their own. Built in: {}.", quoted(REASON_CODES, ", "))
        .unwrap();
    assert_current("events.md", &page);
}
