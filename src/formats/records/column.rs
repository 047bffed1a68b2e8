//! The type of a sheet's column, by all its cells, and each cell's value as that type.

use serde_json::Value;

use super::names;
use super::scalar::{Mark, Scalar};
use super::writing::is_formula;

const YES: [&str; 3] = ["yes", "y", "t"];
const NO: [&str; 3] = ["no", "n", "f"];

#[derive(Default)]
pub struct Column {
    /// As the header has it. An index column, as pandas writes it, has none.
    pub name: String,
    pub key: String,
    pub kind: Type,
    /// For a column of text, the types of those that it agrees with. A cell takes the first that it fits.
    pub group_types: Vec<Type>,
    /// Whether a word among its numbers or booleans is a further label, and not a typo.
    pub keeps_words: bool,
    /// The same for a mark such as `None`.
    pub keeps_marks: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Type {
    /// Each cell as it stands.
    Verbatim,
    /// Text, unless a cell is a JSON list or object.
    #[default]
    Text,
    Boolean,
    /// Answers in 0 and 1 beside others in true and false, which they would never equal.
    Bits,
    /// With whether `1.234` and `1,234` are decimals or thousands, where the sheet shows it.
    Number {
        point: Option<MarkRole>,
        comma: Option<MarkRole>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MarkRole {
    Decimal,
    Thousands,
}

/// What a column's cells spell.
#[derive(Default)]
pub struct CellCounts {
    numbers: usize,
    /// Numbers that are 0 or 1.
    bits: usize,
    booleans: usize,
    texts: usize,
    yes_or_no: usize,
    has_code: bool,
    has_nan: bool,
    /// By `Mark`: whether a number shows it to be the decimal mark, and whether one has the other between thousands.
    decimal: [bool; 2],
    grouped: [bool; 2],
    /// By `letter_case`: of the booleans, and of the words that may be further labels.
    boolean_cases: [bool; 3],
    word_cases: [bool; 3],
    pub sum: f64,
}

impl CellCounts {
    pub fn add(&mut self, cell: &str, scalar: &Scalar) {
        match scalar {
            Scalar::Number { value, mark, has_groups } => {
                self.numbers += 1;
                self.bits += usize::from(as_bit(value).is_some());
                self.sum += value.as_f64().unwrap_or_default();
                if let Some(mark) = *mark {
                    self.decimal[mark as usize] = true;
                    self.grouped[mark as usize] |= *has_groups;
                }
            }
            Scalar::Ambiguous { decimal, .. } => {
                self.numbers += 1;
                self.sum += decimal.as_f64().unwrap_or_default();
            }
            Scalar::Code(_) => (self.numbers, self.has_code) = (self.numbers + 1, true),
            Scalar::Boolean(_) => {
                self.booleans += 1;
                self.boolean_cases[letter_case(cell)] = true;
            }
            Scalar::Missing => self.has_nan |= is_nan(cell),
            Scalar::NearNumber => {}
            Scalar::Text if as_yes_or_no(cell).is_some() => self.yes_or_no += 1,
            Scalar::Text => {
                self.texts += 1;
                if is_word(cell) {
                    self.word_cases[letter_case(cell)] = true;
                }
            }
        }
    }

    pub fn has_only_bits(&self) -> bool {
        self.bits > 0 && self.bits == self.numbers
    }

    pub fn has_decimal_comma(&self) -> bool {
        self.decimal[Mark::Comma as usize]
    }

    /// The type of most of its cells. `sheet_has_decimal_comma` casts doubt on a `1.234`.
    pub fn kind(&self, name: &str, sheet_has_decimal_comma: bool) -> Type {
        let is_label_set = self.boolean_cases.iter().zip(self.word_cases).any(|(boolean, word)| *boolean && word);
        let booleans = self.booleans + self.yes_or_no + self.bits;
        let is_boolean = self.booleans > 0
            && self.booleans + self.yes_or_no > self.numbers
            && booleans > self.texts + self.numbers - self.bits
            && !is_label_set;
        let others = self.texts + self.yes_or_no;
        let [point, comma] = self.decimal;
        // A fraction is seldom a text, so it settles a tie.
        let is_number =
            self.numbers + usize::from(point || comma) > others || self.has_nan && others + self.booleans == 0;
        match () {
            () if names::is_prose(name) => Type::Text,
            () if is_boolean => Type::Boolean,
            () if !is_number || names::is_id(name) || self.has_code && !point && !comma => Type::Text,
            () if point && comma => Type::Number { point: None, comma: None },
            () if comma => Type::Number { point: self.thousands(Mark::Comma), comma: Some(MarkRole::Decimal) },
            () => Type::Number {
                point: (point || !sheet_has_decimal_comma).then_some(MarkRole::Decimal),
                comma: self.thousands(Mark::Point),
            },
        }
    }

    fn thousands(&self, decimal: Mark) -> Option<MarkRole> {
        self.grouped[decimal as usize].then_some(MarkRole::Thousands)
    }
}

impl Column {
    /// Null for a mark such as `NaN`. The error ends a sentence about the cell.
    pub fn value(&self, cell: &str) -> Result<Value, String> {
        let group_types = self.group_types.iter().find_map(|kind| kind.value(cell).ok());
        let group_types = group_types.filter(|_| !matches!(Scalar::of(cell), Scalar::Code(_)));
        let is_label = || is_word(cell) && !cell.contains(char::is_numeric) && matches!(Scalar::of(cell), Scalar::Text);
        match group_types.map_or_else(|| self.kind.value(cell), Ok) {
            Ok(Value::Null) if self.keeps_marks && !is_nan(cell) => Ok(as_text(cell)),
            Err(_) if self.keeps_words && is_label() => Ok(as_text(cell)),
            outcome => outcome,
        }
    }
}

impl Type {
    fn value(self, cell: &str) -> Result<Value, String> {
        let not_a = |what| format!("is not {what}, as the others in its column are");
        match self {
            Self::Verbatim => Ok(as_text(cell)),
            Self::Text => {
                let nested = cell.starts_with(['[', '{']).then(|| super::parse(cell).ok()).flatten();
                Ok(nested.unwrap_or_else(|| as_text(cell)))
            }
            Self::Boolean => match Scalar::of(cell).into_value() {
                Some(value @ (Value::Bool(_) | Value::Null)) => Ok(value),
                Some(number) => as_bit(&number).map(Value::Bool).ok_or_else(|| not_a("true or false")),
                None => as_yes_or_no(cell).map(Value::Bool).ok_or_else(|| not_a("true or false")),
            },
            Self::Bits => match Scalar::of(cell) {
                Scalar::Missing => Ok(Value::Null),
                _ => Err("would never equal the true or false with which another column answers".into()),
            },
            Self::Number { point, comma } => match Scalar::of(cell) {
                Scalar::Ambiguous { mark, decimal, grouped } => match if mark == Mark::Point { point } else { comma } {
                    Some(MarkRole::Decimal) => Ok(decimal),
                    Some(MarkRole::Thousands) => Ok(grouped),
                    None => Err(format!("may be the number {grouped} or {decimal}")),
                },
                other => other.into_value().filter(|value| !value.is_boolean()).ok_or_else(|| not_a("a number")),
            },
        }
    }
}

/// The apostrophe that keeps a cell from being a formula is no part of it.
pub fn as_text(cell: &str) -> Value {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell).into()
}

/// Unlike the other marks of a missing value, it is never a label.
pub fn is_nan(cell: &str) -> bool {
    cell == "NaN" || cell == "nan"
}

fn as_bit(number: &Value) -> Option<bool> {
    number.as_f64().filter(|number| *number == 0.0 || *number == 1.0).map(|number| number == 1.0)
}

fn as_yes_or_no(cell: &str) -> Option<bool> {
    let is_among = |words: [&str; 3]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
    (is_among(YES) || is_among(NO)).then(|| is_among(YES))
}

/// Such as `mixture`, which makes `true` and `false` two labels of several. A typo of those does not.
fn is_word(cell: &str) -> bool {
    let is_typo =
        |word: &str| cell.len() <= word.len() + 1 && strsim::damerau_levenshtein(&cell.to_lowercase(), word) <= 1;
    cell.starts_with(char::is_alphabetic) && !is_typo("true") && !is_typo("false")
}

/// 0 for `true`, 1 for `True` and 2 for `TRUE`.
fn letter_case(word: &str) -> usize {
    if word.starts_with(char::is_lowercase) { 0 } else { 1 + usize::from(!word.contains(char::is_lowercase)) }
}
