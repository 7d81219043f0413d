//! A table that gives up its least useful columns, and never cuts a value, to fit the terminal.

use console::{Alignment, measure_text_width, pad_str, strip_ansi_codes, style};

use super::page::Page;

const GAP: &str = "  ";

/// With this much room beside its row, a long note wraps there.
const ROOM_TO_WRAP: usize = 40;

#[derive(Clone)]
pub struct Column {
    title: String,
    alignment: Alignment,
    /// A narrow table has room for the lowest ranks first. Those of rank 0 are always shown.
    rank: u8,
}

impl Column {
    pub fn text(title: &str, rank: u8) -> Self {
        Self { title: title.into(), alignment: Alignment::Left, rank }
    }

    pub fn figure(title: &str, rank: u8) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(title, rank) }
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
    indent: &'static str,
    /// The title of the last cell, which is too important to leave out: where it does not fit, it goes under its row.
    notes: Option<&'static str>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new(), indent: "", notes: None }
    }

    pub fn indented(self) -> Self {
        Self { indent: GAP, ..self }
    }

    pub fn with_notes(self, title: &'static str) -> Self {
        Self { notes: Some(title), ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Columns with no value in any row are left out.
    pub fn write(&self, page: &mut Page) {
        let widest = |at: usize| self.rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0);
        let filled = self.columns.iter().enumerate().map(|(at, column)| (at, column, widest(at)));
        let mut shown: Vec<_> = filled
            .filter(|shown| shown.2 > 0)
            .map(|(at, column, width)| (at, column, width.max(column.title.len())))
            .collect();
        let used = |shown: &[(usize, &Column, usize)]| {
            self.indent.len() + shown.iter().map(|shown| shown.2 + GAP.len()).sum::<usize>()
        };
        let filled = shown.clone();
        shown.retain(|shown| shown.1.rank == 0);
        for rank in 1..=filled.iter().map(|filled| filled.1.rank).max().unwrap_or(0) {
            let mut wider = shown.clone();
            wider.extend(filled.iter().filter(|filled| filled.1.rank == rank));
            if used(&wider).saturating_sub(GAP.len()) <= page.width {
                shown = wider;
            }
        }
        shown.sort_by_key(|shown| shown.0);

        let room = page.width.saturating_sub(used(&shown));
        let padded = |cell: &dyn Fn(usize) -> String| {
            let cells = shown
                .iter()
                .map(|(at, column, width)| pad_str(&cell(*at), *width, column.alignment, None).into_owned());
            cells.fold(self.indent.to_owned(), |line, cell| line + &cell + GAP)
        };
        let note = |row: &[String]| row.get(self.columns.len()).cloned().unwrap_or_default();
        let fits = |note: &str| room >= ROOM_TO_WRAP || measure_text_width(note) <= room;
        if shown.iter().any(|shown| !shown.1.title.is_empty()) {
            let has_notes = self.rows.iter().map(|row| note(row)).any(|note| !note.is_empty() && fits(&note));
            let notes = self.notes.filter(|title| has_notes && fits(title)).unwrap_or_default();
            page.line(style((padded(&|at| self.columns[at].title.clone()) + notes).trim_end()).dim());
        }
        for row in &self.rows {
            let (line, note) = (padded(&|at| row[at].clone()), note(row));
            if note.is_empty() {
                page.line(line);
            } else if fits(&note) {
                page.hanging(&line, &note);
            } else {
                // In a tree, it goes under the name and not under the branches.
                let branch = strip_ansi_codes(&line).chars().position(|c| matches!(c, '├' | '└'));
                let margin = branch.unwrap_or(self.indent.len());
                page.line(line);
                page.hanging(&format!("{:margin$}  ↳ ", ""), &note);
            }
        }
    }
}
