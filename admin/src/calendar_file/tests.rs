use super::*;

/// Each day as `MM-DD`, with a `+` if it is worked.
fn days_with(text: &str, hints: &FileHints) -> Result<String, String> {
    let file = CalendarFile::read(text, hints).map_err(|error| error.to_string())?;
    let shown = |day: &CalendarDay| format!("{}{}", day.day.format("%m-%d"), if day.working { "+" } else { "" });
    Ok(file.days.iter().map(shown).collect::<Vec<_>>().join(" "))
}

fn days(text: &str) -> String {
    days_with(text, &FileHints::default()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn refusal(text: &str) -> String {
    days_with(text, &FileHints::default()).expect_err(text)
}

fn ical(events: &[&str]) -> String {
    let events: String =
        events.iter().map(|event| format!("BEGIN:VEVENT\n{}\nEND:VEVENT\n", event.replace('|', "\n"))).collect();
    format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n")
}

#[test]
fn a_table_is_read_however_it_is_laid_out() {
    for text in [
        "date,name,kind\n2027-01-01,New Year,holiday\n2027-02-14,\"Spring Festival, make-up\",working",
        "\u{feff}sep=;\r\nKind;Date;\r\n;;\r\nHOLIDAY;01.01.2027;\r\n \r\nWorking day.;14.02.2027;\r\n;;\r\n",
        "Days off in 2027\nExported:\t2026-12-01\n\nDay\tDate\tWorking\nFri\t1/1/2027\tno\nSun\t2/14/2027\tyes\nTotal\t2",
        "2027年节假日安排\n序号,日期,类型\n1,2027年1月1日（星期五）,休\n2,2027年2月14日,班\n注：以通知为准",
        "节日,放假日期,补班日期\n元旦,2027年1月1日,2027年2月14日",
        "date,name,isOffDay\r2027-01-01,元旦,true\r2027-02-14,春节,false",
        "20270101, \"New Year, at last\"\n20270214, Make-up day",
        "Jour;Libellé\n1-Jan-27;Nouvel an\n14-Feb-27;春节补班",
        "Holiday,Date,Updated\nNon-working day,\"Friday, January 1st, 2027\",2026-05-05\nWorking Sunday,2027/2/14 0:00,2026-05-05",
        "# from the bank\n2027-01-01,休\n2027-02-14,班",
    ] {
        assert_eq!(days(text), "01-01 02-14+", "{text}");
    }
}

#[test]
fn ranges_and_lists_give_each_of_their_days() {
    for text in [
        "start,end\n2027-12-30,2028-01-01",
        "To,From\n2027-12-31,2027-12-30\n,2028-01-01",
        "2027-12-30 to 2028-01-01",
        "2027/12/30-2028/1/1",
        "30 Dec 2027 – 1 Jan 2028",
        "2027年12月30日至1月1日",
        "2027年12月30日～31日、2028年1月1日",
    ] {
        assert_eq!(days(text), "12-30 12-31 01-01", "{text}");
    }
}

#[test]
fn a_name_is_kept_on_one_line() {
    let file = CalendarFile::read("id,date,name\n7,2027-12-25,\"Noël\n🎄\"", &FileHints::default()).unwrap();
    assert_eq!(file.days[0].description.as_deref(), Some("Noël 🎄"));
}

#[test]
fn a_day_off_in_return_for_a_holiday_is_no_working_day() {
    for name in ["Make-up holiday", "Workers' Day", "元旦补休", "春节放假调休", "非工作日"] {
        assert_eq!(days(&format!("2027-01-04,{name}")), "01-04", "{name}");
    }
}

#[test]
fn what_is_unclear_is_refused_with_the_line_the_value_and_the_remedy() {
    for (text, parts) in [
        ("date\n\n01/01/2027\n\n\n03/05/2027", ["line 6", "`03/05/2027`", "--date-order dmy"]),
        ("date\n25/12/27", ["line 2", "`25/12/27`", "--date-order"]),
        ("date\n25/12/2027\n12/26/2027", ["line 3", "`25/12/2027` in line 2", "correct"]),
        ("date\n2027-02-30", ["line 2", "`2027-02-30`", "is no date"]),
        ("date,name\n46388,New Year", ["line 2", "`46388`", "format the column"]),
        ("日期,名称\n1月1日,元旦", ["line 2", "`1月1日`", "with its year"]),
        ("date\n2026-12-31T16:00:00Z", ["line 2", "16:00", "is not a date"]),
        ("1 Jnu 2027,New Year's Day\n2 Feb 2027,x", ["line 1", "`1 Jnu 2027`", "correct it"]),
        ("date,name\n2027-01-01,a\n,Easter", ["line 3", "`Easter`", "has no date"]),
        ("date,name\n2027-01-01,\"a\n2027-01-02,b", ["line 2", "quote", "close it"]),
        ("date,kind\n2027-01-01,调休", ["line 2", "`调休`", "--kind"]),
        ("date,type\n2027-12-24,Half day off", ["line 2", "`Half day off`", "--kind"]),
        ("date,is_holiday\n2027-01-01,1\n2027-01-02,0", ["line 3", "`0`", "`day off`"]),
        ("2027-01-01,1\n2027-01-02,0", ["line 1", "column 2", "`working`"]),
        ("date,observed\n2027-12-25,2027-12-27", ["line 1", "`date`, `observed`", "--date-column"]),
        ("date,return to work\n2027-01-01,2027-01-04", ["line 1", "`return to work`", "--date-column"]),
        ("date,make-up holiday\n2027-12-25,2027-12-27", ["line 1", "`make-up holiday`", "--date-column"]),
        ("2027-01-01,2027-01-03", ["line 1", "several columns", "start,end"]),
        ("start,end\n2027-01-03,2027-01-01", ["line 2", "2027-01-03 to 2027-01-01", "backwards"]),
        ("date,kind\n2027-01-01,off\n2027-01-01,work", ["line 3", "holiday in line 2", "keep one"]),
        ("date,name\n", ["no holiday", "", ""]),
    ] {
        let refusal = refusal(text);
        assert!(parts.iter().all(|part| refusal.contains(part)), "{text}: {refusal}");
    }
}

#[test]
fn each_hint_settles_what_it_is_asked_for() {
    let with = |text, hints| days_with(text, &hints).unwrap();
    let order = |order| FileHints { date_order: Some(order), ..FileHints::default() };
    let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
    assert_eq!(orders.map(|which| with("03/05/07", order(which))), ["05-03", "03-05", "05-07"]);
    let observed = FileHints { date_column: Some("Observed".into()), ..FileHints::default() };
    assert_eq!(with("date,observed\n2027-12-25,2027-12-27", observed), "12-27");
    let working = FileHints { kind: Some(DayKind::Working), ..FileHints::default() };
    assert_eq!(with("date,kind\n2027-02-14,调休", working), "02-14+");
    let shanghai = FileHints { timezone: Some("Asia/Shanghai".into()), ..FileHints::default() };
    assert_eq!(with(&ical(&["DTSTART:20261231T160000Z|DTEND:20270101T160000Z"]), shanghai), "01-01");
}

#[test]
fn bytes_are_read_by_their_mark_or_by_the_encoding_that_is_given() {
    assert_eq!(CalendarFile::decode(b"\xff\xfe\x11\x4f", "utf-8").unwrap(), "休");
    assert_eq!(CalendarFile::decode(b"\xd0\xdd\xb0\xe0", "gbk").unwrap(), "休班");
    assert!(CalendarFile::decode(b"\xd0\xdd\xb0\xe0", "utf-8").unwrap_err().to_string().contains("--encoding"));
}

#[test]
fn an_event_covers_its_days_up_to_its_end_and_not_that() {
    for (event, expected) in [
        ("DTSTART;VALUE=DATE:20270101", "01-01"),
        ("DTSTART;VALUE=DATE:20270101|DTEND;VALUE=DATE:20270101", "01-01"),
        ("DTSTART;VALUE=DATE:20271231|DTEND;VALUE=DATE:20280102", "12-31 01-01"),
        ("DTSTART;VALUE=DATE:20270101|DURATION:P2D", "01-01 01-02"),
        ("DTSTART;TZID=\"China Standard Time\":20270101T000000|DTEND:20270102T235959", "01-01 01-02"),
        ("DTSTART:20270101T000000Z|DTEND:20270102T000000Z", "01-01"),
        ("SUMMARY:春节 补| 班|DTSTART:20270214T090000|DTEND:20270214T180000", "02-14+"),
        ("SUMMARY:春节（班）|DTSTART:20270214|BEGIN:VALARM|TRIGGER:-PT1H|END:VALARM", "02-14+"),
        ("SUMMARY:Special Working Day|DESCRIPTION:Observance|DTSTART:20270214", "02-14+"),
        ("CATEGORIES:China,Working day|DTSTART:20270214", "02-14+"),
    ] {
        assert_eq!(days(&ical(&[event])), expected, "{event}");
    }
}

#[test]
fn a_recurring_event_is_expanded_with_its_exceptions() {
    let thanksgiving = "UID:t|DTSTART;VALUE=DATE:20261126|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH";
    assert!(refusal(&ical(&[thanksgiving])).contains("--valid-until"));
    let hints = FileHints { valid_until: NaiveDate::from_ymd_opt(2029, 12, 31), ..FileHints::default() };
    assert_eq!(days_with(&ical(&[thanksgiving]), &hints).unwrap(), "11-26 11-25 11-23 11-22");
    let master = format!("{thanksgiving};COUNT=4|EXDATE;VALUE=DATE:20261126,20291122|RDATE;VALUE=DATE:20300101");
    let moved = "UID:t|RECURRENCE-ID;VALUE=DATE:20271125|DTSTART;VALUE=DATE:20271129";
    assert_eq!(days(&ical(&[&master, moved])), "11-29 11-23 01-01");
    assert_eq!(
        days(&ical(&["DTSTART:20271225|DTEND:20271227|RRULE:FREQ=YEARLY;UNTIL=20281225"])),
        "12-25 12-26 12-25 12-26"
    );
}

#[test]
fn events_that_are_no_days_off_are_left_out_and_named() {
    let google = ical(&[
        "SUMMARY:New Year|DTSTART:20270101|DESCRIPTION:Public holiday",
        r"SUMMARY:Valentine's Day|DTSTART:20270214|DESCRIPTION:Observance\nTo hide observances\, go to Settings",
        "SUMMARY:Strike|DTSTART:20270301|STATUS:CANCELLED",
    ]);
    assert_eq!(days(&google), "01-01");
    let left_out = CalendarFile::read(&google, &FileHints::default()).unwrap().left_out;
    assert_eq!(left_out, ["event 2 (`Valentine's Day`) is no day off", "event 3 (`Strike`) is cancelled"]);
    let apple = ical(&[
        "SUMMARY:元旦|DTSTART:20270101|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY",
        "SUMMARY:小寒|DTSTART:20270105",
        "SUMMARY:春节|DTSTART:20270214|X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY",
    ]);
    assert_eq!(days(&apple), "01-01 02-14+");
}

#[test]
fn a_broken_or_unclear_icalendar_file_is_refused() {
    let whole = ical(&["DTSTART:20270101"]);
    for (text, cause) in [
        (whole.replace("END:VCALENDAR", ""), "cut short"),
        (whole.replace("END:VEVENT", "END:VTODO"), "not valid iCalendar"),
        (format!("BEGIN:VCALENDAR\n{}", "BEGIN:A\n".repeat(100_000)), "cut short"),
        (ical(&["SUMMARY:Eve|DTSTART:20271224T130000|DTEND:20271224T170000"]), "event 1 (`Eve`): it is from"),
        (ical(&["DTSTART:20261231T160000Z"]), "--timezone"),
        (ical(&["SUMMARY:x"]), "no DTSTART"),
        (ical(&["DTSTART:20270230"]), "`20270230` is not a date"),
        (ical(&["DTSTART:99991231|DURATION:P2D"]), "not within the years 1000 to 9999"),
        (ical(&["DTSTART:00000101"]), "not within the years 1000 to 9999"),
        (ical(&["DTSTART:20270101|RRULE:FREQ=DAILY;UNTIL=29990101"]), "over 20000 days"),
        (ical(&[&format!("DTSTART:20270101{}", "|RRULE:FREQ=DAILY;COUNT=9000".repeat(3))]), "over 20000 days"),
        (ical(&["DTSTART:20270101|RRULE:FREQ=DAILY;COUNT=1"; 1_001]), "over 1000 RRULEs"),
    ] {
        assert!(refusal(&text).contains(cause), "{cause}: {}", refusal(&text));
    }
}

#[test]
fn a_heading_or_a_name_that_only_mentions_work_makes_no_working_day() {
    for heading in ["Non-business day", "Not working", "Off", "Day off"] {
        assert_eq!(
            days(&format!("Date,Name,{heading}\n2027-01-01,New Year,yes\n2027-02-14,Spring,no")),
            "01-01 02-14+"
        );
    }
    let reminders = "Subject,Date,Reminder on/off\nNew Year,2027-01-01,False\nEaster,2027-03-29,False";
    assert!(refusal(reminders).contains("but not to what"));
    for name in ["Make-up day for New Year holiday", "International Working Womens Day"] {
        assert!(
            refusal(&format!("2027-01-03,{name}")).contains("does not tell a holiday from a working day"),
            "{name}"
        );
    }
    assert_eq!(days("2027-01-04,Make-up holiday"), "01-04");
}

#[test]
fn an_end_at_midnight_adds_no_day_unasked() {
    for text in [
        "Start,End,Name\n2027-01-18 00:00,2027-01-19 00:00,MLK",
        "Subject,Start Date,Start Time,End Date,End Time\nMLK,1/18/2027,12:00:00 AM,1/19/2027,12:00:00 AM",
    ] {
        assert!(refusal(text).contains("ends at midnight"), "{text}");
    }
    assert_eq!(days("Start,End,Name\n2027-01-18 00:00,2027-01-19 23:59:00,MLK"), "01-18 01-19");
}
