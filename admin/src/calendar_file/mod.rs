//! Holidays and make-up working days, read from iCalendar or from CSV as a spreadsheet saves it.
//!
//! What could mean two things is refused, with the place, the value and the option that settles it.

mod columns;
mod dates;
mod ical;
mod sheet;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};
use tickline_store::admin::CalendarDay;
use utoipa::ToSchema;

/// As much as the API takes in one body.
pub const MAX_CALENDAR_FILE_BYTES: usize = 1 << 20;
const MAX_DAYS: usize = 20_000;
/// A longer span is a slip in a year.
const MAX_SPAN_DAYS: i64 = 366;
const MAX_DESCRIPTION_CHARS: usize = 200;

/// For people: the place in the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CalendarFileError(String);

/// The order of the day, the month and the year in a date such as 01/02/2027.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// A day off, or a make-up working day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DayKind {
    Holiday,
    Working,
}

/// What a file does not say itself.
#[derive(Clone, Debug, Default)]
pub struct FileHints {
    pub date_order: Option<DateOrder>,
    pub date_column: Option<String>,
    /// Of every entry, whatever the file calls it.
    pub kind: Option<DayKind>,
    /// For events whose times are in UTC.
    pub timezone: Option<String>,
    /// Recurring events are expanded up to here.
    pub valid_until: Option<NaiveDate>,
}

/// What a file holds.
#[derive(Debug)]
pub struct CalendarFile {
    /// By date.
    pub days: Vec<CalendarDay>,
    /// The entries that it marks as no day off, such as observances and cancelled events.
    pub left_out: Vec<String>,
}

impl CalendarFile {
    /// A file's bytes as text. `encoding` is a label such as `gbk`; a byte-order mark overrides it.
    pub fn decode(bytes: &[u8], encoding: &str) -> Result<String, CalendarFileError> {
        let advice = "give --encoding with a name such as gbk, big5, shift_jis or windows-1252";
        let encoding = encoding_rs::Encoding::for_label(encoding.as_bytes())
            .ok_or_else(|| CalendarFileError(format!("the encoding {} is unknown: {advice}", quoted(encoding))))?;
        match encoding.decode(bytes) {
            (text, _, false) => Ok(text.into_owned()),
            (_, used, true) => Err(CalendarFileError(format!(
                "the file is not text in {}: save it as CSV UTF-8, or {advice}",
                used.name()
            ))),
        }
    }

    pub fn read(text: &str, hints: &FileHints) -> Result<Self, CalendarFileError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut found = Found::default();
        let is_ical = text.lines().any(|line| line.trim().eq_ignore_ascii_case("BEGIN:VCALENDAR"));
        if is_ical { ical::read(&text, hints, &mut found) } else { sheet::read(&text, hints, &mut found) }
            .map_err(CalendarFileError)?;
        if found.days.is_empty() {
            return Err(CalendarFileError("the file has no holiday and no working day in it".to_owned()));
        }
        Ok(Self { days: found.days.into_values().map(|(day, _)| day).collect(), left_out: found.left_out })
    }
}

#[derive(Default)]
struct Found {
    /// Each with the place that first gave it.
    days: BTreeMap<NaiveDate, (CalendarDay, String)>,
    /// Repeats too, which bounds the work.
    count: usize,
    left_out: Vec<String>,
}

impl Found {
    fn add(
        &mut self,
        (first, last): (NaiveDate, NaiveDate),
        kind: DayKind,
        name: &str,
        place: &str,
    ) -> Result<(), String> {
        if !(0..MAX_SPAN_DAYS).contains(&(last - first).num_days()) {
            return Err(format!("{first} to {last} runs backwards, or is over a year long; correct its dates"));
        } else if first.year() < 1000 || last.year() > 9999 {
            return Err(format!("{first} to {last} is not within the years 1000 to 9999; correct its dates"));
        }
        let working = kind == DayKind::Working;
        let name = name.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let name: String = name.collect::<Vec<_>>().join(" ").chars().take(MAX_DESCRIPTION_CHARS).collect();
        for day in first.iter_days().take_while(|day| *day <= last) {
            let description = Some(name.clone()).filter(|name| !name.is_empty());
            let new = || (CalendarDay { day, working, description }, place.to_owned());
            let (known, known_from) = self.days.entry(day).or_insert_with(new);
            self.count += 1;
            if known.working != working {
                let (here, there) = if working { ("working day", "holiday") } else { ("holiday", "working day") };
                return Err(format!("{day} is a {here} here, and a {there} in {known_from}; keep one"));
            } else if self.count > MAX_DAYS {
                return Err(format!("the file has over {MAX_DAYS} days; import fewer years"));
            }
        }
        Ok(())
    }
}

/// A user's text for a message, on one short line.
fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().count() > 60 { "…" } else { "" })
}

/// In lower case, with ASCII for full-width characters, and with plain spaces.
fn plain(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        '\u{2010}' | '\u{2011}' | '\u{2212}' => '-',
        _ if c.is_whitespace() && c != '\n' => ' ',
        _ => c,
    };
    text.chars().map(narrow).collect::<String>().trim().to_lowercase()
}
