//! The executors that have registered.

use std::collections::BTreeMap;

const MAX_APPS: usize = 200;
const MAX_EXECUTORS: usize = 10_000;

/// By app and address, when each last registered, in milliseconds.
#[derive(Default)]
pub(super) struct Registry(BTreeMap<String, BTreeMap<String, i64>>);

impl Registry {
    pub(super) fn add(&mut self, app: String, address: String, at: i64) {
        let last = self.0.entry(app).or_default().entry(address).or_default();
        *last = at.max(*last);
    }

    pub(super) fn remove(&mut self, app: &str, address: &str) {
        self.0.get_mut(app).map(|executors| executors.remove(address));
    }

    /// Forgets those that last registered before `time`.
    pub(super) fn expire(&mut self, time: i64) {
        self.0.values_mut().for_each(|executors| executors.retain(|_, at| *at >= time));
        self.0.retain(|_, executors| !executors.is_empty());
    }

    /// Each app, with the addresses of its executors and the times at which they last registered.
    pub(super) fn apps(&self) -> impl Iterator<Item = (&String, &BTreeMap<String, i64>)> {
        self.0.iter()
    }

    pub(super) fn has(&self, address: &str) -> bool {
        self.0.values().any(|executors| executors.contains_key(address))
    }

    /// Why an executor cannot be added, if it cannot.
    pub(super) fn refusal(&self, app: &str, address: &str) -> Option<String> {
        match self.0.get(app) {
            Some(executors) if executors.contains_key(address) => None,
            None if self.0.len() >= MAX_APPS => Some(format!("the bridges already serve {MAX_APPS} apps")),
            _ => (self.0.values().map(BTreeMap::len).sum::<usize>() >= MAX_EXECUTORS)
                .then(|| format!("the bridges already have {MAX_EXECUTORS} executors")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executor_stays_until_it_leaves_or_its_latest_registration_expires() {
        let mut registry = Registry::default();
        for (address, at) in [("renewed", 1), ("renewed", 9), ("renewed", 2), ("silent", 4), ("left", 9)] {
            registry.add("app".into(), address.into(), at);
        }
        registry.remove("app", "left");
        registry.expire(5);
        assert_eq!(["renewed", "silent", "left"].map(|address| registry.has(address)), [true, false, false]);
    }

    #[test]
    fn a_full_registry_refuses_only_newcomers() {
        let mut registry = Registry::default();
        (0..MAX_APPS).for_each(|app| registry.add(app.to_string(), "a".into(), 0));
        assert!(registry.refusal("new", "a").is_some() && registry.refusal("0", "b").is_none());
        (MAX_APPS..MAX_EXECUTORS).for_each(|address| registry.add("0".into(), address.to_string(), 0));
        assert!(registry.refusal("1", "b").is_some() && registry.refusal("1", "a").is_none());
    }
}
