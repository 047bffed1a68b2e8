//! Columns that agree in some row may be compared, so the same cell must give the same value in each of them.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::column::{Column, Type};
use super::names;
use super::scalar::Scalar;

/// A cell, where `1` and `1.0` are the same.
#[derive(PartialEq, Eq, Hash)]
pub enum CellValue<'a> {
    Number(u64),
    Boolean(bool),
    Text(Cow<'a, str>),
}

impl<'a> CellValue<'a> {
    /// None for a mark of a missing value, which any two columns may share.
    pub fn of(cell: Cow<'a, str>, scalar: Scalar) -> Option<Self> {
        match scalar.into_value() {
            Some(Value::Null) => None,
            Some(Value::Bool(value)) => Some(Self::Boolean(value)),
            Some(Value::Number(number)) => number.as_f64().map(|number| Self::Number(number.to_bits())),
            _ => Some(Self::Text(cell)),
        }
    }
}

pub struct ColumnGroups {
    /// For each column, an earlier one of its group, or itself. None if it takes no part.
    parents: Vec<Option<usize>>,
}

impl ColumnGroups {
    /// Row numbers agree with other numbers by chance, so ids and prose take part only under an answer's name.
    pub fn new(columns: &[Column]) -> Self {
        let takes_part = |Column { name, kind, .. }: &Column| {
            !name.is_empty() && *kind != Type::Verbatim && (!names::is_text(name) || names::is_answer(name))
        };
        Self { parents: columns.iter().enumerate().map(|(at, column)| takes_part(column).then_some(at)).collect() }
    }

    /// Takes one row's cells, with their columns.
    pub fn note<'a>(&mut self, cells: impl Iterator<Item = (usize, CellValue<'a>)>) {
        let mut seen = HashMap::new();
        for (at, value) in cells {
            let Some(own) = self.first_of(at) else { continue };
            let other = self.first_of(*seen.entry(value).or_insert(at)).unwrap_or(own);
            self.parents[own.max(other)] = Some(own.min(other));
        }
    }

    fn first_of(&mut self, column: usize) -> Option<usize> {
        let mut first = column;
        while self.parents[first]? != first {
            first = self.parents[first]?;
        }
        self.parents[column] = Some(first);
        Some(first)
    }

    /// Changes the types that the columns have by their own cells.
    pub fn align(mut self, columns: &mut [Column]) {
        let mut groups: HashMap<usize, Vec<&mut Column>> = HashMap::new();
        for (at, column) in columns.iter_mut().enumerate() {
            if let Some(first) = self.first_of(at) {
                groups.entry(first).or_default().push(column);
            }
        }
        groups.into_values().for_each(align);
    }
}

fn align(mut group: Vec<&mut Column>) {
    // An id stays text, so what is compared with it is text too.
    if group.iter().any(|column| names::is_text(&column.name)) {
        group.extract_if(.., |column| names::is_answer(&column.name)).for_each(|column| column.kind = Type::Text);
    }
    let number = group.iter().map(|column| column.kind).find(|kind| matches!(kind, Type::Number { .. }));
    let boolean = group.iter().map(|column| column.kind).find(|kind| *kind == Type::Boolean);
    let has_text = group.iter().any(|column| column.kind == Type::Text);
    let has_answers = group.iter().filter(|column| names::is_answer(&column.name)).count() > 1;
    for column in group {
        column.keeps_words = has_text || has_answers && names::is_answer(&column.name);
        column.keeps_marks = has_text;
        if column.kind == Type::Text {
            column.group_types = number.into_iter().chain(boolean).collect();
        }
    }
}
