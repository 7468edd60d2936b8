//! The flags that go with a file of holidays, for `tickline next` and `tickline calendar import`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use tickline_admin::client::calls::{CalendarFile, DateOrder, DayKind, FileHints, MAX_CALENDAR_FILE_BYTES};
use tickline_core::column::WEEKDAYS;

#[derive(clap::Args)]
pub(crate) struct CalendarFlags {
    /// The calendar's usual working days; a new one has mon,tue,wed,thu,fri
    #[arg(long, value_name = "DAYS", value_delimiter = ',', value_parser = PossibleValuesParser::new(WEEKDAYS))]
    pub(crate) weekdays: Option<Vec<String>>,
    /// The last day that the calendar speaks for, such as 2027-12-31; recurring events are expanded up to it
    #[arg(long, value_name = "DATE")]
    valid_until: Option<NaiveDate>,
    /// How to read a date such as 01/02/2027 [default: as the file's other dates prove]
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>(&["dmy", "mdy", "ymd"]))]
    date_order: Option<DateOrder>,
    /// The heading of the column to read, if several have dates
    #[arg(long, value_name = "HEADING")]
    date_column: Option<String>,
    /// Take every entry of the file as this, whatever it is called
    #[arg(long, value_parser = one_of::<DayKind>(&["holiday", "working"]))]
    kind: Option<DayKind>,
    /// The file's encoding, such as gbk or windows-1252
    #[arg(long, value_name = "NAME", default_value = "utf-8")]
    encoding: String,
}

impl CalendarFlags {
    pub(crate) fn hints(&self) -> FileHints {
        let Self { valid_until, date_order, kind, .. } = *self;
        FileHints { date_order, date_column: self.date_column.clone(), kind, timezone: None, valid_until }
    }

    /// `-` is standard input.
    pub(crate) fn text_of(&self, path: &Path) -> Result<String> {
        let cannot_read = || format!("cannot read {}", path.display());
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).with_context(cannot_read)?)
        };
        let mut bytes = Vec::new();
        source.take(MAX_CALENDAR_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
        ensure!(
            bytes.len() <= MAX_CALENDAR_FILE_BYTES,
            "{} is over 1 MiB; import it a few years at a time",
            path.display()
        );
        Ok(CalendarFile::decode(&bytes, &self.encoding)?)
    }
}

/// One of `words`, as the API reads it.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value::<T>(word.into()))
}
