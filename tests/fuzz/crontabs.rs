//! Crontabs, and the job files that they become.

use rand::seq::IndexedRandom;
use tickline_core::schedule::Zone;
use tickline_core::table::Table;
use tickline_importers::crontab;
use tickline_jobfile::input::{Input, Saved};
use tickline_jobfile::read::JobFile;

use crate::campaign::{Campaign, unless_refused};

const CORPUS: [&str; 4] = [
    "SHELL=/bin/bash\nMAILTO=ops\n# Nightly backup\n0 2 * * * /usr/bin/backup --all >>/var/log/backup.log 2>&1\n",
    "# m h dom mon dow user\tcommand\n17 * * * * root cd / && run-parts /etc/cron.hourly\n@weekly deploy -n ./clean\n",
    "CRON_TZ=Europe/Berlin\nREGION = \"it's east\"\nRANDOM_DELAY=5\n*/5 1-4 * jan fri-sun cat%one%two \\% \\n\n",
    "BASH_ENV=~/.env\r\n#0 1 * * * off\r\n-0 0 1,15 * 1#2 -s flock /tmp/a.lock php 对账.php # twice\r\n@reboot up\r\n",
];
const TOKENS: &str =
    "*|*/|@daily|@every|%|\\|\\%| #|\"|'''|\"\"\"|=|CRON_TZ=|SHELL=|export |root|-q|[[job]]|\u{1b}|\u{1a}";

#[test]
fn any_crontab_is_refused_or_becomes_a_job_file_that_can_be_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Campaign::new("crontabs", 600, CORPUS, TOKENS).run(|input, random| {
        std::fs::write(&file, input).unwrap();
        let is_system = *[None, None, Some(true), Some(false)].choose(random).unwrap();
        let imported = crontab::import(file.path(), "ops", Some(Zone::utc()), is_system);
        let Some(draft) = unless_refused(imported) else { return false };
        assert!(draft.remarks().iter().all(|remark| !remark.is_empty()));
        let Some(text) = unless_refused(draft.file(None)) else { return false };
        let written = Input::of(&Saved { name: "jobs.toml".into(), bytes: text.clone().into() }).unwrap();
        let jobs = JobFile::read(&written).unwrap_or_else(|problems| panic!("{}, in:\n{text:.2000}", problems[0].text));
        let (count, summary) = (jobs.of(Table::Jobs).count(), draft.summary());
        assert!(summary.starts_with(&format!("{count} imported")), "{summary} But there are {count} in:\n{text:.2000}");
        true
    });
}
