//! Text that fits the terminal.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use console::{Term, measure_text_width, style};

/// Below this, nothing fits anyway.
const NARROWEST: usize = 40;

/// As wide as the longest label, `Confirmation`.
const LABEL_WIDTH: usize = 12;

/// An item of a list up to this wide, such as `tool 9.0 ms (1%)`, is kept on one line.
const PHRASE_WIDTH: usize = 45;
const NO_BREAK: &str = "\u{a0}";

pub struct Page {
    text: String,
    /// Unlimited in a pipe, so that each row stays one line.
    pub width: usize,
}

impl Page {
    pub fn new() -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = asked.or_else(|| Term::stdout().size_checked().map(|(_, columns)| columns.into()));
        Self { text: String::new(), width: width.map_or(usize::MAX, |width: usize| width.max(NARROWEST)) }
    }

    pub fn line(&mut self, line: impl Display) {
        self.text += line.to_string().trim_end();
        self.text.push('\n');
    }

    pub fn heading(&mut self, heading: &str) {
        self.line(format_args!("\n{}", style(heading).bold()));
    }

    /// `text` after `lead`, with its further lines under its first. Ids are never broken, so that they can be copied.
    pub fn hanging(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(measure_text_width(lead));
        let options = textwrap::Options::new(self.width.min(10_000))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .initial_indent(lead)
            .subsequent_indent(&indent);
        let is_short =
            |phrase: &str| measure_text_width(phrase) <= PHRASE_WIDTH.min(self.width.saturating_sub(indent.len() + 1));
        let unbroken = |phrase: &str| if is_short(phrase) { phrase.replace(' ', NO_BREAK) } else { phrase.into() };
        let text = text.split(", ").map(unbroken).collect::<Vec<_>>().join(", ");
        self.line(textwrap::fill(&text, options).replace(NO_BREAK, " "));
    }

    /// Nothing is shown for an empty value.
    pub fn fact(&mut self, label: &str, value: impl Into<Option<String>>) {
        if let Some(value) = value.into().filter(|value| !value.is_empty()) {
            self.hanging(&format!("  {}  ", style(format!("{label:LABEL_WIDTH$}")).dim()), &value);
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// A reader that has left, as `head` does, is no failure, so that a check goes on to give its own exit code.
    pub fn print(self) -> anyhow::Result<()> {
        match std::io::stdout().write_all(self.text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}
