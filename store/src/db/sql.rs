//! Builds statements with their values written in.
//!
//! A batch has a different length each time, so a prepared statement would be prepared, described column by column,
//! run once and closed. Literals take one round trip. A value can reach a statement only through [`Literal`], and text
//! that is anything but plain is written in hexadecimal, so nothing is ever escaped and no `sql_mode` can matter.

use std::fmt::{self, Display, Formatter, Write};

use chrono::{Datelike, Timelike};
use tickline_core::Time;
use tickline_core::vocabulary::{JobState, Kind, Queue, Reason, Slot, Source, State, Word};

/// A statement, or a part of one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sql(pub(crate) String);

impl Sql {
    pub(crate) fn push(&mut self, value: impl Literal) {
        let _infallible = write!(self.0, "{}", Written(&value));
    }
}

/// Like `format!`, but each `{}` takes a [`Literal`]. The `concat!` rules out `{name}`, which would not.
macro_rules! sql {
    ($text:literal $(, $value:expr)* $(,)?) => {
        $crate::db::Sql(format!(concat!($text) $(, $crate::db::Written(&$value))*))
    };
}
pub(crate) use sql;

/// A value that can stand in a statement.
pub(crate) trait Literal {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result;
}

pub(crate) struct Written<'a, T: ?Sized>(pub(crate) &'a T);

impl<T: Literal + ?Sized> Display for Written<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.write(out)
    }
}

/// Our own SQL, such as a list of columns.
#[derive(Clone, Copy)]
pub(crate) struct Raw(pub(crate) &'static str);

/// `items` with `separator` between them.
pub(crate) fn joined<T: Literal>(items: impl IntoIterator<Item = T>, separator: &'static str) -> Sql {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        let _infallible = write!(text, "{}{}", if index == 0 { "" } else { separator }, Written(&item));
    }
    Sql(text)
}

/// As few statements as give the rows of all `selects`, each of which can read a range of its own, as a join cannot.
///
/// Two or three selects in a row that must see the same moment stay in one statement, if all come in such groups.
pub(crate) fn unions(selects: impl Iterator<Item = Sql>) -> Vec<Sql> {
    const SELECTS_AT_ONCE: usize = 120;
    let selects: Vec<Sql> = selects.map(|select| sql!("({})", select)).collect();
    selects.chunks(SELECTS_AT_ONCE).map(|selects| joined(selects, " UNION ALL ")).collect()
}

/// The right side of `IN`. An empty list matches nothing.
pub(crate) fn list<T: Literal>(items: impl IntoIterator<Item = T>) -> Sql {
    let items = joined(items, ",");
    if items.0.is_empty() { sql!("(NULL)") } else { sql!("({})", items) }
}

impl Literal for Sql {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Literal for Raw {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }
}

impl Literal for str {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'\'' | b'\\')) {
            return write!(out, "'{self}'");
        }
        write!(out, "_utf8mb4 x'{}' COLLATE utf8mb4_bin", hex::encode(self))
    }
}

impl Literal for String {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.as_str().write(out)
    }
}

impl Literal for Time {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.year() {
            ..1000 => out.write_str("'1000-01-01'"),
            10_000.. => out.write_str("'9999-12-31'"),
            year => {
                let (hour, minute, second) = (self.hour(), self.minute(), self.second());
                let micros = self.timestamp_subsec_micros().min(999_999);
                write!(
                    out,
                    "'{year}-{:02}-{:02} {hour:02}:{minute:02}:{second:02}.{micros:06}'",
                    self.month(),
                    self.day()
                )
            }
        }
    }
}

impl Literal for bool {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_char(if *self { '1' } else { '0' })
    }
}

impl<T: Literal> Literal for Option<T> {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Some(value) => value.write(out),
            None => out.write_str("NULL"),
        }
    }
}

impl<T: Literal + ?Sized> Literal for &T {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        (**self).write(out)
    }
}

macro_rules! literals {
    (numbers: $($number:ty),+; words: $($word:ty),+) => {
        $(impl Literal for $number {
            fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
                Display::fmt(self, out)
            }
        })+
        $(impl Literal for $word {
            fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
                self.as_str().write(out)
            }
        })+
    };
}
literals!(numbers: i32, i64, u32, u64, usize, f64; words: JobState, Kind, Queue, Reason, Slot, Source, State);

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_written_to_the_microsecond() {
        for text in ["2026-12-25 04:00:09.000120", "1000-01-01 00:00:00.000000", "9999-12-31 23:59:59.999999"] {
            let time = chrono::NaiveDateTime::parse_from_str(text, "%F %T%.f").unwrap().and_utc();
            assert_eq!(sql!("{}", time).0, format!("'{text}'"));
        }
    }

    #[test]
    fn text_that_could_end_a_literal_is_written_in_hexadecimal() {
        assert_eq!(sql!("{}", r#"{"a": 1}"#).0, r#"'{"a": 1}'"#);
        for (text, hex) in [("'", "27"), ("\\", "5c"), ("\0", "00"), ("a\n", "610a"), ("单", "e58d95")] {
            assert_eq!(sql!("{}", text).0, format!("_utf8mb4 x'{hex}' COLLATE utf8mb4_bin"));
        }
    }
}
