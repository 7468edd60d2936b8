//! What an alert is about, which is what routes and silences go by.

use tickline_store::admin::Silence;
use tickline_store::alerts::Labels;

use crate::news::Event;

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) event: Event,
    /// Empty for the installation.
    pub(crate) line: &'a str,
    pub(crate) job: Option<&'a str>,
    /// Empty where there is no job.
    pub(crate) labels: &'a Labels,
}

impl Scope<'_> {
    pub(crate) fn is_silenced_by(&self, silence: &Silence) -> bool {
        let fits = |wanted: &Option<String>, own: Option<&str>| wanted.is_none() || wanted.as_deref() == own;
        fits(&silence.event, Some(self.event.name()))
            && fits(&silence.line, Some(self.line))
            && fits(&silence.name, self.job)
            && fits(&silence.owner, self.labels.owner.as_deref())
            && silence.tag.as_ref().is_none_or(|tag| self.labels.tags.contains(tag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_must_match_in_all_that_it_names() {
        let labels = Labels { owner: Some("ann".into()), tags: vec!["eu".into(), "money".into()] };
        let job = Scope { event: Event::RunFailed, line: "a", job: Some("j"), labels: &labels };
        let line = Scope { event: Event::NoWorker, job: None, labels: &Labels::default(), ..job };
        for (columns, expected) in [
            ("", [true, true]),
            ("line=a", [true, true]),
            ("line=b", [false, false]),
            ("line=a name=j", [true, false]),
            ("line=a name=k", [false, false]),
            ("tag=money owner=ann", [true, false]),
            ("tag=money owner=bob", [false, false]),
            ("tag=mon", [false, false]),
            ("event=no_worker", [false, true]),
        ] {
            let get = |key| columns.split(' ').find_map(|pair| pair.strip_prefix(key)).map(str::to_owned);
            let (line_name, name, tag) = (get("line="), get("name="), get("tag="));
            let silence = Silence {
                line: line_name,
                name,
                tag,
                owner: get("owner="),
                event: get("event="),
                ..Silence::default()
            };
            assert_eq!([job, line].map(|scope| scope.is_silenced_by(&silence)), expected, "{columns}");
        }
    }

    #[test]
    fn a_silence_can_name_each_event_that_a_route_can() {
        for name in tickline_store::admin::ALERT_EVENTS {
            assert_eq!(serde_json::from_value::<Event>(name.into()).unwrap().name(), name);
        }
        let listed = serde_json::from_value::<Event>("?".into()).unwrap_err().to_string();
        assert_eq!(listed.matches('`').count() / 2 - 1, tickline_store::admin::ALERT_EVENTS.len(), "{listed}");
    }
}
