//! A sheet's separator and header. That is its first row, unless the rows below show the first to be a title.

use std::cmp::Reverse;

use super::names::{self, field_name};
use super::scalar::Scalar;
use super::scan::{Dialect, NO_SEPARATOR, Row};

const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];
/// Rows that are not empty, among which the header is sought.
const MAX_HEADER_ROW: usize = 20;
/// In words.
const MAX_NAME_WORDS: usize = 3;

pub struct Header<'a> {
    pub separator: char,
    pub row: Row<'a>,
}

/// It names one of `fields`, if there are any. Unless the file `is_sheet` by its name, it must look like no sentence.
pub fn find<'a>(text: &'a str, fields: &[String], is_sheet: bool) -> Option<Header<'a>> {
    let under = |separator| {
        let rows = (Dialect { separator, is_quoted: true }).rows(text, 0).take(MAX_HEADER_ROW + 1).collect();
        let mut first_rows = FirstRows { text, separator, fields, rows };
        let place = first_rows.header()?;
        let row = &first_rows.rows[place];
        let is_sentence =
            !has_only_names(row) || first_rows.is_spaced(row) && row.filled().any(|cell| cell.contains(' '));
        if !fields.is_empty() && !first_rows.names_field(row) || !is_sheet && is_sentence {
            return None;
        }
        let (has_columns, fit) = (row.cells.len() > 1, first_rows.fit(place));
        let is_plain = has_columns && first_rows.is_plain(row);
        let is_likely = if has_columns { fit > 50 || is_plain && place == 0 } else { place > 0 };
        let is_tabbed = has_columns && separator == '\t';
        let rank = (is_likely, has_columns, is_tabbed, is_plain, fit, Reverse(row.span.start), row.filled().count());
        let separator = if has_columns { separator } else { NO_SEPARATOR };
        Some((rank, Header { separator, row: first_rows.rows.swap_remove(place) }))
    };
    SEPARATORS.into_iter().rev().filter_map(under).max_by_key(|(rank, _)| *rank).map(|(_, header)| header)
}

/// The first rows under one separator.
struct FirstRows<'a, 'b> {
    text: &'a str,
    separator: char,
    fields: &'b [String],
    rows: Vec<Row<'a>>,
}

impl FirstRows<'_, '_> {
    fn header(&self) -> Option<usize> {
        let places = 0..self.rows.len().min(MAX_HEADER_ROW);
        places.reduce(|above, place| if self.is_title(above, place) { place } else { above })
    }

    /// Whether the row at `above` is a title, and the one at `place` the header below it.
    fn is_title(&self, above: usize, place: usize) -> bool {
        let (title, row, below) = (&self.rows[above], &self.rows[place], &self.rows[place + 1..]);
        let (is_next, is_apart) = (place == above + 1, self.is_set_apart(above, place));
        let has_key = has_only_names(row) && (self.names_field(row) || row.filled().any(|cell| is_word_id(&cell)));
        let is_known = has_only_names(row) && self.has_known_name(row);
        if row.width() == 1 {
            let is_lone = title.width() == 1 && !self.is_plain(title);
            return is_lone && (is_known && is_apart || self.names_field(row) && is_next);
        }
        if above == 0 && title.width() >= row.width() && !self.is_comment(title) {
            // It has a name for each column. Only a sentence, or a line that is set apart, may yet be a title.
            let is_aside = is_apart || is_next && self.is_spaced(title) && !self.is_spaced(row);
            if !(is_aside && is_all_text(row) && (self.heads_numbers(place) || self.names_field(row))) {
                return false;
            }
        }
        let has_columns = 2 * below.iter().filter(|row| row.cells.len() > 1).count() > below.len();
        let has_names = is_all_text(row) || has_key || is_apart && starts_with_text(row);
        if !(has_names && (has_columns || below.is_empty() && has_key)) {
            return false;
        }
        let (is_wider, is_tight) = (row.width() > title.width(), !self.is_spaced(row));
        let heads_numbers = self.heads_numbers(place) && (is_tight || below.len() > 1);
        if is_apart && heads_numbers && is_all_text(row) && row.filled().count() >= title.filled().count() {
            true
        } else if self.is_plain(title) {
            // It is a good header itself, so only a better one displaces it.
            is_wider && (has_key || title.width() == 1 && is_tight && (is_known || heads_numbers))
        } else if row.filled().count() <= title.filled().count() {
            // It may be a sentence with a comma, or a line such as `Author,Ann`.
            let has_both = self.names_field(row) && row.filled().any(|cell| is_word_id(&cell));
            let is_unlike_header = !has_only_names(title) || !is_all_text(title);
            let follows_sentence = is_next && self.is_spaced(title) && is_tight && is_all_text(row);
            has_key && (heads_numbers || is_apart || has_both || is_unlike_header)
                || follows_sentence && (heads_numbers || is_apart || is_known)
        } else if !is_wider {
            // It names groups of columns, or else it is a header in which a column has no name.
            is_next && (has_key || is_all_text(row) && heads_numbers) || is_apart && is_known
        } else {
            let is_even = below.iter().all(|other| other.cells.len() == row.cells.len()) || self.is_plain(row);
            let is_one_phrase = title.width() == 1 || self.is_spaced(title);
            let splits_number = row.filled().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()));
            let is_table = is_next && is_one_phrase && is_even && !splits_number;
            let is_padded = title.cells.len() == row.cells.len();
            has_key || heads_numbers || is_apart && is_padded || is_tight && (is_known || is_apart || is_table)
        }
    }

    /// By an empty row, by the empty cells with which a spreadsheet fills its line, or as a comment.
    fn is_set_apart(&self, above: usize, place: usize) -> bool {
        let (title, next) = (&self.rows[above], self.rows.get(place + 1));
        let has_gap = self.rows[place].follows_empty_row && !next.is_some_and(|next| next.follows_empty_row);
        let is_padded = title.cells.len() > title.width() && title.width() < self.rows[place].width();
        let between = &self.rows[above..place];
        // An empty row among the data sets nothing apart.
        let is_short = between.len() <= 2 || between.iter().all(|row| row.width() < self.rows[place].width());
        is_short && (has_gap || is_padded) || between.iter().all(|row| self.is_comment(row))
    }

    /// A first cell that is only `#` names a column of row numbers.
    fn is_comment(&self, row: &Row) -> bool {
        let is_numbering = row.width() > 1 && row.cells[0].raw == "#";
        !is_numbering && ["#", "sep="].iter().any(|start| self.text[row.span.clone()].starts_with(start))
    }

    /// Of the rows below, the percentage that have several cells, and no more than the one at `place`.
    fn fit(&self, place: usize) -> usize {
        let (width, below) = (self.rows[place].width(), &self.rows[place + 1..]);
        let fitting = below.iter().filter(|row| row.cells.len() > 1 && row.width() <= width).count();
        (100 * fitting).checked_div(below.len()).unwrap_or(100)
    }

    /// Whether one of its cells is a word with only numbers below it.
    fn heads_numbers(&self, place: usize) -> bool {
        let below = &self.rows[place + 1..];
        let heads = |column: usize| {
            let is_number =
                |row: &Row| row.cells.get(column).is_some_and(|cell| !cell.is_empty() && !is_text(cell.raw));
            !below.is_empty() && below.iter().all(is_number)
        };
        self.rows[place].cells.iter().enumerate().any(|(at, cell)| !cell.is_empty() && is_text(cell.raw) && heads(at))
    }

    fn names_field(&self, row: &Row) -> bool {
        row.filled().any(|cell| self.fields.contains(&field_name(&cell)))
    }

    fn has_known_name(&self, row: &Row) -> bool {
        self.names_field(row) || row.filled().any(|cell| is_word_id(&cell) || names::is_prose(&cell))
    }

    /// As a program writes a header, or with a name that many headers have.
    fn is_plain(&self, row: &Row) -> bool {
        let is_identifier = |cell: &str| {
            cell.starts_with(char::is_lowercase) && cell.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
        };
        row.filled().all(|cell| is_identifier(&cell)) || self.has_known_name(row)
    }

    /// As a sentence has a space after each comma.
    fn is_spaced(&self, row: &Row) -> bool {
        self.separator != '\t' && self.text[row.span.clone()].contains(&format!("{} ", self.separator))
    }
}

/// Such as `ID` or `doc_id`. Data may hold other words that name an id, such as "key".
fn is_word_id(cell: &str) -> bool {
    names::is_id(cell) && cell.to_lowercase().ends_with("id") && cell.split_whitespace().count() <= 2
}

fn is_text(cell: &str) -> bool {
    matches!(Scalar::of(cell), Scalar::Text)
}

fn is_all_text(row: &Row) -> bool {
    row.filled().all(|cell| is_text(&cell))
}

fn starts_with_text(row: &Row) -> bool {
    row.filled().next().is_some_and(|cell| is_text(&cell))
}

/// As against a sentence with commas in it.
fn has_only_names(row: &Row) -> bool {
    row.filled().all(|cell| cell.split_whitespace().count() <= MAX_NAME_WORDS && !cell.ends_with(['.', '!', '?', '"']))
}
