//! A sheet's text as rows of cells. The csv crate does not tell how a cell was quoted, on which a TSV's reading turns.

use std::borrow::Cow;
use std::ops::Range;

/// Unicode keeps this code out of texts, so a sheet of one column keeps its commas and semicolons.
pub const NO_SEPARATOR: char = char::MAX;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: char,
    /// Otherwise a quotation mark is a character like any other.
    pub is_quoted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellForm {
    Plain,
    Quoted,
    /// It starts with a quote that does not close at its end, and is taken as it stands.
    Stray,
}

pub struct Cell<'a> {
    /// Without the spaces and the quotes around it.
    pub raw: &'a str,
    pub form: CellForm,
}

impl<'a> Cell<'a> {
    pub fn text(&self) -> Cow<'a, str> {
        let text = self.raw.trim();
        if self.form == CellForm::Quoted && text.contains('"') {
            text.replace("\"\"", "\"").into()
        } else {
            text.into()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.raw.trim().is_empty()
    }
}

pub struct Row<'a> {
    pub cells: Vec<Cell<'a>>,
    /// Without its line end.
    pub span: Range<usize>,
    pub follows_empty_row: bool,
}

impl<'a> Row<'a> {
    pub fn filled(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.cells.iter().filter(|cell| !cell.is_empty()).map(Cell::text)
    }

    /// Up to its last cell that is not empty.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

impl Dialect {
    /// Those that are not empty, from the start or the end of a row on.
    pub fn rows(self, text: &str, from: usize) -> impl Iterator<Item = Row<'_>> {
        let mut at = from;
        std::iter::from_fn(move || {
            let mut follows_empty_row = false;
            while at < text.len() {
                let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| text[at..].starts_with(end));
                let start = at + line_end.map_or(0, str::len);
                let row = self.row(text, start, follows_empty_row);
                at = row.span.end;
                if row.width() > 0 {
                    return Some(row);
                }
                follows_empty_row = true;
            }
            None
        })
    }

    fn row(self, text: &str, start: usize, follows_empty_row: bool) -> Row<'_> {
        let (mut cells, mut rest) = (Vec::new(), &text[start..]);
        loop {
            let (cell, after) = self.cell(rest);
            cells.push(cell);
            match after.strip_prefix(self.separator) {
                Some(next) => rest = next,
                None => return Row { cells, span: start..text.len() - after.len(), follows_empty_row },
            }
        }
    }

    /// The first one, and what follows it.
    fn cell(self, text: &str) -> (Cell<'_>, &str) {
        let ends = [self.separator, '\r', '\n'];
        let inside = text.trim_start_matches(' ').strip_prefix('"').filter(|_| self.is_quoted);
        if let Some((raw, after)) = inside.and_then(split_at_closing_quote)
            && let after = after.trim_start_matches(' ')
            && (after.is_empty() || after.starts_with(ends))
        {
            return (Cell { raw, form: CellForm::Quoted }, after);
        }
        let (raw, after) = text.split_at(text.find(ends).unwrap_or(text.len()));
        (Cell { raw: raw.trim(), form: if inside.is_some() { CellForm::Stray } else { CellForm::Plain } }, after)
    }
}

fn split_at_closing_quote(text: &str) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        at += text[at..].find('"')?;
        if !text[at + 1..].starts_with('"') {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}
