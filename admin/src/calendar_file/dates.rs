//! Dates, ranges and lists of them, as people and spreadsheets write them in one cell.

use chrono::{Datelike, Month, NaiveDate, Weekday};

use super::{DateOrder, plain, quoted};

const MAX_CELL_BYTES: usize = 400;
/// A hyphen or a slash is tried last, because dates have them too.
const RANGE_MARKS: [&str; 11] = ["~", "–", "—", "至", "到", "..", " to ", " through ", " until ", "-", "/"];

/// What has the shape of a date. It may not exist.
#[derive(Clone, Copy, Debug)]
enum Written {
    /// Year, month and day.
    Clear(u32, u32, u32),
    /// The day and the month in either order, and the year.
    YearLast(u32, u32, u32),
    /// Three numbers below 100.
    Short(u32, u32, u32),
    /// `2月23日` or `23日`, after a whole date.
    Partial(Option<u32>, u32),
}

/// A cell's ranges. A single date is a range from itself to itself.
#[derive(Debug)]
pub(super) struct Spans(Vec<(Written, Written)>);

impl Spans {
    pub(super) fn of(cell: &str) -> Option<Self> {
        let text = plain(Some(cell).filter(|cell| cell.len() <= MAX_CELL_BYTES)?);
        let items = text.split(['、', ';', '\n']).filter(|item| !item.trim().is_empty());
        let spans: Vec<_> = items.map(span).collect::<Option<_>>()?;
        spans.first().is_some_and(|(first, _)| !matches!(first, Written::Partial(..))).then_some(Self(spans))
    }

    /// The orders that its dates prove, by a day over 12.
    pub(super) fn orders(&self) -> impl Iterator<Item = DateOrder> {
        self.0.iter().flat_map(|(first, last)| [*first, *last]).filter_map(|written| match written {
            Written::YearLast(13..=31, ..=12, _) => Some(DateOrder::Dmy),
            Written::YearLast(..=12, 13..=31, _) => Some(DateOrder::Mdy),
            _ => None,
        })
    }
}

/// The first and the last day of each range in `cell`.
pub(super) fn read(cell: &str, order: Option<DateOrder>) -> Result<Vec<(NaiveDate, NaiveDate)>, String> {
    let fail = |reason: &str| format!("{} {reason}", quoted(cell));
    let spans = Spans::of(cell).ok_or_else(|| match cell.parse::<f64>() {
        // Its day 0 depends on a setting of the workbook, which the file does not have.
        Ok(20_000.0..80_000.0) => {
            fail("is a spreadsheet's serial number: format the column as dates, and save it again")
        }
        _ => fail(
            "is not a date: write one with its year, such as 2027-01-31, or a range such as 2027-01-31 to 2027-02-02",
        ),
    })?;
    let mut previous: Option<NaiveDate> = None;
    let mut resolve = |written| {
        let (year, month, day) = match (written, order, previous) {
            (Written::Clear(year, month, day), ..) => (year, month, day),
            (Written::YearLast(day, month, year), Some(DateOrder::Dmy), _)
            | (Written::YearLast(month, day, year), Some(DateOrder::Mdy), _) => (year, month, day),
            (Written::YearLast(one, other, year), ..) if one == other => (year, one, other),
            (Written::Short(day, month, year), Some(DateOrder::Dmy), _)
            | (Written::Short(month, day, year), Some(DateOrder::Mdy), _)
            | (Written::Short(year, month, day), Some(DateOrder::Ymd), _) => (2000 + year, month, day),
            (Written::Partial(month, day), _, Some(before)) => {
                let month = month.unwrap_or(before.month());
                (before.year().cast_unsigned() + u32::from(before.month() == 12 && month == 1), month, day)
            }
            (Written::Short(..), ..) => return Err(fail("is ambiguous: give --date-order dmy, mdy or ymd")),
            _ => {
                return Err(fail(
                    "is ambiguous: give --date-order dmy if the day comes first, or mdy if the month does",
                ));
            }
        };
        let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| (1900..=2999).contains(&year));
        previous = date;
        date.ok_or_else(|| {
            fail(&format!("is no date between 1900 and 2999, read as year {year}, month {month}, day {day}"))
        })
    };
    spans.0.into_iter().map(|(first, last)| Ok((resolve(first)?, resolve(last)?))).collect()
}

fn span(text: &str) -> Option<(Written, Written)> {
    let cuts = RANGE_MARKS.into_iter().flat_map(|mark| text.match_indices(mark));
    let mut ranges = cuts.filter_map(|(at, mark)| single(&text[..at]).zip(single(&text[at + mark.len()..])));
    single(text).map(|day| (day, day)).or_else(|| ranges.next())
}

fn single(text: &str) -> Option<Written> {
    let text = without_time(text.trim())?;
    let (mut numbers, mut month, mut units) = (Vec::new(), None, String::new());
    for token in tokens(text)? {
        match token {
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
                numbers.push((token.parse::<u32>().ok()?, token.len()))
            }
            "年" | "月" | "日" | "号" => units.push_str(&token.replace('号', "日")),
            "st" | "nd" | "rd" | "th" | "of" => {}
            _ if is_weekday(token) => {}
            _ if month.is_none() => {
                month = Some(if token == "sept" { 9 } else { token.parse::<Month>().ok()?.number_from_month() });
            }
            _ => return None,
        }
    }
    Some(match (numbers.as_slice(), month, units.as_str()) {
        (&[(digits, 8)], None, "") => Written::Clear(digits / 10_000, digits / 100 % 100, digits % 100),
        (&[(year, 4), (month, ..=2), (day, ..=2)], None, _) => Written::Clear(year, month, day),
        (&[(one, ..=2), (other, ..=2), (year, 4)], None, "") => Written::YearLast(one, other, year),
        (&[(first, ..=2), (second, ..=2), (third, 2)], None, "") => Written::Short(first, second, third),
        (&[(day, ..=2), (year, 4)] | &[(year, 4), (day, ..=2)], Some(month), "") => Written::Clear(year, month, day),
        // Excel's `1-Jan-27`. Spaces or a leading month would also fit a range without a year, such as `Jan 1-27`.
        (&[(day, ..=2), (year, 2)], Some(month), "") if is_excels_short_form(text) => {
            Written::Clear(2000 + year, month, day)
        }
        (&[(month, ..=2), (day, ..=2)], None, "月日") => Written::Partial(Some(month), day),
        (&[(day, ..=2)], None, "日") => Written::Partial(None, day),
        _ => return None,
    })
}

fn is_excels_short_form(text: &str) -> bool {
    matches!(text.split('-').collect::<Vec<_>>()[..], [_, month, _] if month.parse::<Month>().is_ok())
}

/// Runs of digits and runs of letters. `None` if more than the marks of a date lies between them.
fn tokens(mut text: &str) -> Option<Vec<&str>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches([' ', '-', '/', '.', ',', '(', ')', '\'']);
        let Some(first) = text.chars().next() else { return Some(tokens) };
        let length = match first {
            '年' | '月' | '日' | '号' => first.len_utf8(),
            '0'..='9' => text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()),
            _ if first.is_alphabetic() => text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()),
            _ => return None,
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}

fn is_weekday(word: &str) -> bool {
    let chinese = ["星期", "周", "週"].into_iter().find_map(|week| word.strip_prefix(week));
    word.parse::<Weekday>().is_ok()
        || ["tues", "thur", "thurs"].contains(&word)
        || chinese.is_some_and(|day| day.len() == 3)
}

/// Whether the text has the time at which a day starts.
pub(super) fn has_midnight(text: &str) -> bool {
    let Some((before, rest)) = text.split_once(":00") else { return false };
    let hour = &before[before.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
    !before.contains(':') && (["0", "00"].contains(&hour) || (hour == "12" && rest.to_lowercase().ends_with("am")))
}

/// Only the start or the end of a day may follow a date. Another time is a midnight in some other zone.
fn without_time(text: &str) -> Option<&str> {
    let Some(colon) = text.find(':') else { return Some(text) };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let time = &text[date.len()..];
    let is_bound = ["0:00", "00:00", "23:59"].iter().any(|bound| time.starts_with(bound))
        || (time.starts_with("12:00") && time.ends_with("am"));
    // A longer rest is a second date.
    (is_bound
        && time.len() <= "00:00:00.000000+00:00".len()
        && !time.contains(['/', '~'])
        && time.matches('-').count() < 2)
        .then(|| date.strip_suffix([' ', 't']))?
}
