//! `tickline calendar`, and the doctor's word on calendars.

use chrono::{TimeDelta, Utc};

use crate::rig::Rig;

/// The exit code, and both outputs.
fn tickline(rig: &Rig, args: &[&str]) -> (i32, String) {
    let output = rig.command(args).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_file_is_tried_imported_and_shown() {
    let (rig, folder) = (Rig::new().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("holidays.csv");
    // In GBK: 休 and 班.
    std::fs::write(&file, b"date;kind\r\n02/01/2037;\xd0\xdd\r\n04/01/2037;\xb0\xe0\r\n").unwrap();
    let import =
        |flags: &[&str]| tickline(&rig, &[&["calendar", "import", "cn", file.to_str().unwrap()], flags].concat());
    for (flags, remedy) in [(&[][..], "give --encoding"), (&["--encoding=gbk"], "line 2: `02/01/2037` is ambiguous")] {
        let (code, said) = import(flags);
        assert!(code != 0 && said.contains(remedy), "{said}");
    }
    let days = "DAY             KIND     DESCRIPTION\n2037-01-02 Fri  holiday  -\n2037-01-04 Sun  working  -\n";
    let (_, said) = import(&["--encoding=gbk", "--date-order=dmy", "--dry-run"]);
    assert!(said.starts_with(&format!("{days}would create calendar cn: 2 added")), "{said}");
    assert!(said.contains("give --valid-until 2037-12-31"), "{said}");
    assert_eq!(tickline(&rig, &["calendar", "show", "cn"]).0, 3);

    let done = import(&["--encoding=gbk", "--date-order=dmy", "--valid-until=2037-12-31"]);
    assert_eq!(done, (0, "created calendar cn: 2 added, 0 changed, 0 removed\n".to_owned()));
    let (_, shown) = tickline(&rig, &["calendar", "show", "cn"]);
    assert!(shown.contains("2037-12-31") && shown.ends_with(days), "{shown}");
}

#[tokio::test]
async fn the_list_and_the_doctor_warn_of_a_calendar_in_use_that_runs_out() {
    let (rig, end) = (Rig::new().await, (Utc::now() + TimeDelta::days(10)).date_naive());
    rig.sql(&format!("INSERT INTO tickline_calendars (name, valid_until) VALUES ('cn', '{end}')")).await;
    let warned = || {
        let line_of = |args, word| tickline(&rig, args).1.lines().find(|line| line.contains(word)).unwrap().to_owned();
        let lines = [line_of(&["calendar", "list"][..], "cn "), line_of(&["doctor"], " calendars ")];
        lines.map(|line| line.contains(&format!("runs out on {end}")))
    };
    assert_eq!(warned(), [false; 2]);
    rig.sql(
        "INSERT INTO tickline_jobs (line, name, handler, schedule, calendar) VALUES ('a', 'b', 'h', '@daily', 'cn')",
    )
    .await;
    assert_eq!(warned(), [true; 2]);
}
