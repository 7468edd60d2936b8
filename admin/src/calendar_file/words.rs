//! What the words in a file say about a day, in English and in Chinese.

use super::{DayKind, plain, quoted};

/// Looked for first, so that `non-working day` is no `working day`.
pub(super) const NOT_WORKING: &[&str] = &[
    "non working",
    "nonworking",
    "not working",
    "not a working",
    "no work",
    "non work",
    "non business",
    "not a business",
    "不上班",
    "非工作",
];
const WORKING: &[&str] = &[
    "working day",
    "working saturday",
    "working sunday",
    "workday",
    "work day",
    "business day",
    "补班",
    "補班",
    "上班",
    "工作日",
];
/// In a name beside a word for work, these make it unclear. `holiday` does not: it says what the day makes up for.
const TIME_OFF: &[&str] = &["day off", "days off", "放假", "补休", "補休", "补假", "補假", "休息"];
const HOLIDAY: &[&str] = &["holiday", "holidays", "off", "closed", "closure", "weekend", "rest", "假", "休", "法定"];
/// Whole values of a column of kinds.
const SHORT_FOR_HOLIDAY: &[&str] = &["public", "national", "federal", "bank", "statutory", "company", "regional"];
const SHORT_FOR_WORKING: &[&str] = &["working", "work", "open"];

/// Its words, with a space around each.
pub(super) struct Words(String);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let text = plain(text);
        let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Self(format!(" {} ", words.join(" ")))
    }

    pub(super) fn are(&self, phrases: &[&str]) -> bool {
        phrases.contains(&self.0.trim())
    }

    /// English phrases count as whole words. Chinese has no spaces.
    pub(super) fn have(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| match phrase.is_ascii() {
            true => self.0.contains(&format!(" {phrase} ")),
            false => self.0.contains(phrase),
        })
    }

    pub(super) fn begin(&self, phrases: &[&str]) -> bool {
        self.0.split(' ').nth(1).is_some_and(|first| phrases.contains(&first))
    }

    /// `Err` if they say both, and `None` if they say neither.
    fn kind(&self) -> Result<Option<DayKind>, ()> {
        let says_work = self.have(WORKING) || self.0.contains(" 班 ");
        // 调休 alone is used both for the day off and for the day that is worked in its place.
        let rest = Self(self.0.replace("调休", " ").replace("調休", " "));
        let makes_up = self.have(&["make up", "makeup"]) && !self.have(&["make up holiday", "makeup holiday"]);
        // A make-up day for a holiday is worked in China, and is a day off in lieu elsewhere.
        let is_torn = makes_up && rest.have(HOLIDAY);
        if !self.have(NOT_WORKING)
            && !says_work
            && (is_torn || (self.have(&["working"]) && !self.0.ends_with(" working ")))
        {
            Err(())
        } else if self.have(NOT_WORKING) || (!says_work && rest.have(HOLIDAY)) {
            Ok(Some(DayKind::Holiday))
        } else if says_work || self.have(&["make up", "makeup", "working"]) {
            if self.have(TIME_OFF) { Err(()) } else { Ok(Some(DayKind::Working)) }
        } else if rest.0 == self.0 {
            Ok(None)
        } else {
            Err(())
        }
    }
}

/// By an entry's name. One that does not speak of work is a holiday.
pub(super) fn kind_of_name(name: &str) -> Result<DayKind, String> {
    Ok(Words::of(name).kind().map_err(|()| unclear(name))?.unwrap_or(DayKind::Holiday))
}

/// By a value that is there to say it.
pub(super) fn kind_of_label(label: &str) -> Result<DayKind, String> {
    match Words::of(label) {
        words if words.are(SHORT_FOR_HOLIDAY) => Ok(DayKind::Holiday),
        words if words.are(SHORT_FOR_WORKING) => Ok(DayKind::Working),
        words if words.have(&["half", "early", "半"]) => Err(unclear(label)),
        words => words.kind().ok().flatten().ok_or_else(|| unclear(label)),
    }
}

/// A date that is marked, and worked as usual.
pub(super) fn is_observance(label: &str) -> bool {
    Words::of(label).are(&["observance", "season", "节气", "纪念日"])
}

pub(super) fn yes_or_no(text: &str) -> Option<bool> {
    let words = Words::of(text);
    let is_yes = words.are(&["1", "1 0", "true", "yes", "y", "是"]);
    (is_yes || words.are(&["0", "0 0", "false", "no", "n", "否"])).then_some(is_yes)
}

pub(super) fn unclear(text: &str) -> String {
    format!(
        "{} does not tell a holiday from a working day: write `holiday` or `working day` (休 or 班), \
         or give --kind holiday or --kind working if all entries are of one kind",
        quoted(text)
    )
}
