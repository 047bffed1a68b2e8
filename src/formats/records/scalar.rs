//! What one cell spells, whatever its neighbours are.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::formats::non_finite;

/// As spreadsheets save them in English, German, French, Spanish, Italian and Dutch.
const TRUE: [&str; 6] = ["TRUE", "WAHR", "VRAI", "VERDADERO", "VERO", "WAAR"];
const FALSE: [&str; 5] = ["FALSE", "FALSCH", "FAUX", "FALSO", "ONWAAR"];
const MISSING: [&str; 8] = ["nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-"];
/// A spreadsheet keeps no more, so a longer row of digits was never a quantity.
const MAX_DIGITS: usize = 15;
/// After a plus sign, more make a telephone number.
const MAX_SIGNED_DIGITS: usize = 6;
/// In bytes.
const MAX_NUMBER_BYTES: usize = 64;
/// Stands for each narrow space or apostrophe between thousands.
const THIN_SPACE: char = '\u{2009}';

/// The decimal mark that a number shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

pub enum Scalar {
    Number {
        value: Value,
        mark: Option<Mark>,
        has_groups: bool,
    },
    /// Such as `1,234`, with its value where its mark is decimal and where that parts thousands.
    Ambiguous {
        mark: Mark,
        decimal: Value,
        grouped: Value,
    },
    /// Digits that would not survive as a number, such as `007`.
    Code(Value),
    Boolean(bool),
    Missing,
    /// Such as `50%`, `(3)` or `#DIV/0!`: no number, and no sign of a column of texts.
    NearNumber,
    Text,
}

impl Scalar {
    pub fn of(cell: &str) -> Self {
        static NEAR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^(?:[-(<>~\p{Sc} ]*\d[\d.]*(?:,\d+)?(?: \d{3})*[-)%\p{Sc} ]*|#[A-Z/0]+[!?])$";
            Regex::new(pattern).expect("a valid pattern")
        });
        let is = |word: &str| cell.eq_ignore_ascii_case(word);
        match () {
            () if cell.len() > MAX_NUMBER_BYTES => Self::Text,
            () if is(TRUE[0]) || TRUE.contains(&cell) => Self::Boolean(true),
            () if is(FALSE[0]) || FALSE.contains(&cell) => Self::Boolean(false),
            () if MISSING.into_iter().any(is) => Self::Missing,
            () => {
                number(cell).unwrap_or_else(|| if NEAR_NUMBER.is_match(cell) { Self::NearNumber } else { Self::Text })
            }
        }
    }

    /// With no column to go by. `None` for text, and null for a mark such as `NaN`.
    pub fn into_value(self) -> Option<Value> {
        match self {
            Self::Number { value, .. } | Self::Code(value) => Some(value),
            Self::Ambiguous { mark: Mark::Point, decimal, .. } => Some(decimal),
            Self::Boolean(value) => Some(value.into()),
            Self::Missing => Some(Value::Null),
            Self::Ambiguous { .. } | Self::NearNumber | Self::Text => None,
        }
    }
}

fn as_ascii(c: char) -> char {
    match c {
        '−' => '-',
        '\u{A0}' | '\u{202F}' | '\'' | '’' => THIN_SPACE,
        '！'..='～' => char::from_u32(c as u32 - '！' as u32 + '!' as u32).unwrap_or(c),
        _ => c,
    }
}

fn number(cell: &str) -> Option<Scalar> {
    // A sheet that was written here has this apostrophe, which keeps `-inf` from being a formula.
    let cell = if cell.starts_with("'-i") || cell.starts_with("'-I") { &cell[1..] } else { cell };
    let text: String = cell.chars().map(as_ascii).collect();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let plain = |value| Scalar::Number { value, mark: None, has_groups: false };
    if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
        return Some(plain(non_finite::infinity(sign == "-").into()));
    }
    let (body, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let read = |decimal, group| {
        let digits = format!("{sign}{}{exponent}", without_groups(body, decimal, group)?);
        let float = || digits.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
        digits.parse::<i64>().ok().map(Value::from).or_else(float)
    };
    if is_digits(unsigned) {
        let most = if sign == "+" { MAX_SIGNED_DIGITS } else { MAX_DIGITS };
        let is_code = unsigned.len() > most || unsigned.len() > 1 && unsigned.starts_with('0');
        return read('.', ',').map(if is_code { Scalar::Code } else { plain });
    }
    Some(match (read('.', ','), read(',', '.')) {
        (None, None) => return None,
        (Some(value), None) => Scalar::Number { value, mark: Some(Mark::Point), has_groups: body.contains(',') },
        (None, Some(value)) => Scalar::Number { value, mark: Some(Mark::Comma), has_groups: body.contains('.') },
        (Some(decimal), Some(grouped)) if body.contains('.') => {
            Scalar::Ambiguous { mark: Mark::Point, decimal, grouped }
        }
        (Some(grouped), Some(decimal)) if body.contains(',') => {
            Scalar::Ambiguous { mark: Mark::Comma, decimal, grouped }
        }
        (Some(value), Some(_)) => plain(value),
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// With a decimal point, if it is a number under these marks.
fn without_groups(body: &str, decimal: char, group: char) -> Option<String> {
    let (whole, fraction) = body.split_once(decimal).map_or((body, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split([group, THIN_SPACE]).collect();
    let leads = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    let is_grouped_well = groups.len() == 1 || leads && groups[1..].iter().all(|group| group.len() == 3);
    let has_digits = groups.iter().chain(&fraction).all(|part| is_digits(part)) && fraction != Some("");
    (is_grouped_well && has_digits)
        .then(|| groups.concat() + &fraction.map_or(String::new(), |rest| format!(".{rest}")))
}
