//! Whether a TSV quotes its cells, as spreadsheets and pandas do, or was joined on tabs and has quotation marks in its texts.

use super::scan::{CellForm, Dialect, Row};

/// What the cells show when the file is read as quoted.
#[derive(Default)]
struct Evidence {
    /// Quoted cells with a tab or line end, whose row has the wrong width if they are not.
    needed: usize,
    /// Quoted cells with a doubled quote.
    escaped: usize,
    /// Cells whose opening quote does not close at their end.
    stray: usize,
    /// Unquoted cells with a quotation mark.
    unquoted: usize,
    /// A spreadsheet quotes each cell with a comma, and no other that can do without.
    is_unlike_spreadsheet: bool,
    /// Offsets of rows: the first with a quoted cell, and the first that may be several rows.
    first_quoted: Option<usize>,
    first_joined: Option<usize>,
}

impl Evidence {
    fn add(&mut self, row: &Row, text: &str, width: usize) {
        let lines = || text[row.span.clone()].split(['\r', '\n']).filter(|line| !line.is_empty());
        let fits_unquoted = || 2 * lines().filter(|line| line.split('\t').count() == width).count() > lines().count();
        for cell in &row.cells {
            match cell.form {
                CellForm::Stray => self.stray += 1,
                CellForm::Plain => {
                    self.unquoted += usize::from(cell.raw.contains('"'));
                    self.is_unlike_spreadsheet |= cell.raw.contains(',');
                }
                CellForm::Quoted => {
                    self.first_quoted.get_or_insert(row.span.start);
                    self.escaped += usize::from(cell.raw.contains('"'));
                    self.is_unlike_spreadsheet |= !cell.raw.contains(',');
                }
            }
        }
        let is_needed = row.cells.iter().any(|cell| cell.raw.contains(['\t', '\r', '\n']));
        match is_needed && fits_unquoted() {
            true if lines().count() > 1 => drop(self.first_joined.get_or_insert(row.span.start)),
            true => self.is_unlike_spreadsheet = true,
            false => self.needed += usize::from(is_needed),
        }
    }
}

/// The error is the offset of a row that can be read in both ways.
pub fn is_quoted(text: &str, header: &Row, is_named_tsv: bool) -> Result<bool, usize> {
    if header.cells.iter().any(|cell| cell.form == CellForm::Quoted) {
        return Ok(true);
    }
    let mut found = Evidence::default();
    for row in (Dialect { separator: '\t', is_quoted: true }).rows(text, header.span.end) {
        found.add(&row, text, header.cells.len());
    }
    let Some(first_quoted) = found.first_quoted else { return Ok(false) };
    let (needed, escaped, literal) = (found.needed, found.escaped, found.stray + found.unquoted);
    match found.first_joined {
        _ if needed == 0 && literal > escaped => Ok(false),
        _ if needed > 0 && found.stray == 0 || escaped > 0 && literal == 0 => Ok(true),
        _ if needed + escaped > 0 => Err(first_quoted),
        Some(row) => Err(row),
        // Excel ends its lines with a carriage return, and names the file .txt.
        None if found.is_unlike_spreadsheet || !text.contains('\r') => Ok(false),
        None if is_named_tsv => Err(first_quoted),
        None => Ok(true),
    }
}
