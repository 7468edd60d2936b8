//! Which apps the bridge serves, and the line of each.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use tickline_schemas::{is_line_name, line_name_for};

const NAME_CHARS: usize = 255;

/// With no app named, every app is served.
pub struct Apps(BTreeMap<String, String>);

impl Apps {
    /// Each flag is `NAME` or `NAME=LINE`.
    pub fn new(flags: &[String]) -> Result<Self> {
        let mut lines = BTreeMap::new();
        for flag in flags {
            let (name, line) = match flag.rsplit_once('=') {
                Some((name, line)) => (name.trim(), line.trim().to_owned()),
                None => (flag.trim(), line_name_for(flag)),
            };
            let rule = "give NAME=LINE, where a line is 1 to 63 lower-case letters, digits or hyphens";
            ensure!(!name.is_empty() && is_line_name(&line), "--app {flag:?} does not name an app and a line; {rule}");
            let earlier = lines.insert(name.to_owned(), line.clone());
            ensure!(earlier.is_none_or(|earlier| earlier == line), "--app gives {name:?} two lines; keep one");
        }
        Ok(Self(lines))
    }

    pub(super) fn named(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The app's line, or why it is not served.
    pub(super) fn line_of(&self, app: &str) -> Result<String, String> {
        if !(1..=NAME_CHARS).contains(&app.chars().count()) {
            return Err(format!("an app's name has 1 to {NAME_CHARS} characters"));
        }
        let line = if self.0.is_empty() { Some(line_name_for(app)) } else { self.0.get(app).cloned() };
        line.filter(|line| !line.is_empty())
            .ok_or_else(|| format!("the bridge has no line for the app {app:?}; start it with --app NAME=LINE"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apps(flags: &[&str]) -> Result<Apps> {
        Apps::new(&flags.iter().map(|flag| (*flag).to_owned()).collect::<Vec<_>>())
    }

    #[test]
    fn any_app_has_the_importers_line_until_some_are_named() {
        assert_eq!(apps(&[]).unwrap().line_of("Order_Service").as_deref(), Ok("order-service"));
        assert!(apps(&[]).unwrap().line_of("订单").is_err());
        let named = apps(&["订单=orders", "Pay.API"]).unwrap();
        let lines = ["订单", "Pay.API", "pay-api"].map(|app| named.line_of(app).ok());
        assert_eq!(lines, [Some("orders".into()), Some("pay-api".into()), None]);
    }

    #[test]
    fn a_flag_that_gives_no_one_line_is_refused() {
        for flags in [&["订单"][..], &["a=Upper"], &["=line"], &["a=x", "a=y"]] {
            assert!(apps(flags).is_err(), "{flags:?}");
        }
    }
}
