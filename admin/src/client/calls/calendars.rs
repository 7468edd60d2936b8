//! Calendars, and the files that they are read from.

use tickline_store::admin::CalendarEntry;

use super::*;
pub use crate::api::calendars::{Calendar, CalendarImport, CalendarImported};
pub use crate::calendar_file::{
    CalendarFile, CalendarFileError, DateOrder, DayKind, FileHints, MAX_CALENDAR_FILE_BYTES,
};

calls! {
    calendars() -> Page<CalendarEntry> = GET ["calendars"];
    calendar(name: &str) -> Calendar = GET ["calendars", name];
    import_calendar(name: &str, import: CalendarImport) -> CalendarImported = POST ["calendars", name, "import"] body(import);
}
