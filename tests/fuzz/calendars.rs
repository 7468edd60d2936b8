//! Calendar files: spreadsheets and iCalendar.

use chrono::{Datelike, NaiveDate};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use tickline_admin::client::calls::{CalendarFile, DateOrder, DayKind, FileHints};

use crate::campaign::{Campaign, unless_refused};

const SHEETS: [&str; 7] = [
    "date,name,kind\n2027-01-01,New Year,holiday\n2027-02-14,\"Spring Festival, make-up\",working\n",
    "\u{feff}sep=;\r\nKind;Date;\r\n;;\r\nHOLIDAY;01.01.2027;\r\nWorking day.;14.02.2027;\r\n",
    "Exported:\t2026-12-01\n\nDay\tDate\tWorking\nFri\t1/1/2027\tno\nSun\t2/14/2027\tyes\nTotal\t2\n",
    "节日,放假日期,补班日期\n元旦,2027年12月30日～31日、2028年1月1日（星期六）,2027年2月14日\n注：以通知为准\n",
    "Jour;Libellé\n1-Jan-27;Nouvel an\n30 Dec 2027 – 1 Jan 2028;Fêtes\n",
    "Subject,Start,End\nMLK,2027-01-18 00:00,2027-01-19 23:59:00\nEaster,\"Monday, March 29th, 2027\",\n",
    "# from the bank\n20270101,休\n2027/2/14,班\n",
];
const EVENTS: [&str; 5] = [
    "SUMMARY:New Year\nDTSTART;VALUE=DATE:20271231\nDTEND;VALUE=DATE:20280102\nDESCRIPTION:Public holiday\\, all",
    "SUMMARY:春节 补\n 班\nDTSTART:20270214T090000\nDURATION:PT8H30M\nBEGIN:VALARM\nTRIGGER:-PT1H\nEND:VALARM",
    "UID:t\nDTSTART;TZID=Asia/Shanghai:20261126T000000\nRRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH\nEXDATE:20261126\n\
     END:VEVENT\nBEGIN:VEVENT\nUID:t\nRECURRENCE-ID:20271125\nDTSTART:20271129",
    "DTSTART:20270101\nDURATION:P1W\nRRULE:FREQ=MONTHLY;UNTIL=20270401\nRDATE:20300101,20300601",
    "DTSTART:20261231T160000Z\nDTEND:20270101T160000Z\nX-APPLE-SPECIAL-DAY:WORK-HOLIDAY",
];

/// The days can be stored, and read the same from the plainest file.
fn check(input: &[u8], random: &mut StdRng) -> bool {
    let hints = FileHints {
        date_order: *[None, None, Some(DateOrder::Dmy), Some(DateOrder::Mdy), Some(DateOrder::Ymd)]
            .choose(random)
            .unwrap(),
        date_column: random.random_ratio(1, 10).then(|| "date".into()),
        kind: random.random_ratio(1, 4).then_some(DayKind::Holiday),
        timezone: random.random_ratio(1, 4).then(|| "Pacific/Apia".into()),
        valid_until: NaiveDate::from_ymd_opt(2030, 12, 31),
    };
    let Some(file) = unless_refused(CalendarFile::read(&String::from_utf8_lossy(input), &hints)) else { return false };
    let days_of = |file: &CalendarFile| Vec::from_iter(file.days.iter().map(|day| (day.day, day.working)));
    let mut days = days_of(&file);
    assert!(!days.is_empty() && days.is_sorted_by(|one, next| one.0 < next.0));
    assert_eq!(days.iter().find(|(day, _)| !(1000..=9999).contains(&day.year())), None);
    // A spreadsheet's dates are in these years.
    days.retain(|(day, _)| (1900..=2999).contains(&day.year()));
    days.truncate(3);
    if !days.is_empty() {
        let rows = days.iter().map(|(day, working)| format!("{day},{}", if *working { "working" } else { "holiday" }));
        let plain = format!("date,kind\n{}", Vec::from_iter(rows).join("\n"));
        assert_eq!(days_of(&CalendarFile::read(&plain, &FileHints::default()).unwrap()), days);
    }
    true
}

#[test]
fn any_spreadsheet_is_refused_or_gives_days_that_read_back() {
    let tokens =
        "date|end|working|day off|yes|no| to |~|至|、|年|月|日|周|31日|Sept|12:00 am|T00:00:00Z|\"\"|, \"|2999-12-31";
    Campaign::new("sheets", 400, SHEETS, tokens).run(check);
}

#[test]
fn any_icalendar_file_is_refused_or_gives_days_that_read_back() {
    let file = |event| {
        format!("BEGIN:VCALENDAR\nX-WR-TIMEZONE:Asia/Shanghai\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR\n")
    };
    let tokens = "BEGIN|END|BEGIN:A\n|END:A\n|DAILY|SECONDLY|COUNT=10000|DTSTART:00000101|DTSTART:99991231|\
                  DTSTART:-0010101|RDATE:99991231T235959Z|DURATION:P65535W|DURATION:PT36525D|STATUS:CANCELLED|\n |;A=\"";
    Campaign::new("icalendar", 1_000, EVENTS.map(file), tokens).run(check);
}
