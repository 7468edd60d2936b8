//! Who gets a route's messages: pure rules, with the time as an argument.
//!
//! A route's mail addresses share one outbox. One that the server refuses gets an outbox of its own until it has caught
//! up, so the others neither wait for it nor get a message twice.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tickline_core::Time;

use crate::news::{Group, Message};
use crate::outbox::{Outbox, Refusal};

/// Some of a route's mail addresses.
pub(crate) enum Audience {
    AllBut(Vec<String>),
    Only(String),
}

impl Audience {
    pub(crate) fn includes(&self, address: &str) -> bool {
        match self {
            Self::AllBut(others) => !others.iter().any(|other| other == address),
            Self::Only(one) => one == address,
        }
    }
}

pub(crate) struct Parcel {
    pub(crate) message: Message,
    pub(crate) audience: Audience,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outboxes {
    #[serde(rename = "outbox")]
    pub(crate) shared: Outbox,
    /// By address.
    apart: BTreeMap<String, Outbox>,
    /// Those who get the news of the shared outbox's present message from their own.
    left_out: Vec<String>,
}

impl Outboxes {
    pub(crate) fn add(&mut self, group: Group, now: Time) {
        self.shared.add(group, now);
    }

    /// As [`Outbox::claim`].
    pub(crate) fn claim(&mut self, now: Time) -> Option<Parcel> {
        let is_new = self.shared.sending().is_none();
        let Some(message) = self.shared.claim(now) else {
            return self.apart.iter_mut().find_map(|(address, own)| {
                Some(Parcel { message: own.claim(now)?, audience: Audience::Only(address.clone()) })
            });
        };
        if is_new {
            self.left_out = self.apart.keys().cloned().collect();
            for own in self.apart.values_mut() {
                message.groups.iter().for_each(|group| own.add(group.clone(), now));
            }
        }
        Some(Parcel { message, audience: Audience::AllBut(self.left_out.clone()) })
    }

    /// As [`Outbox::record`].
    pub(crate) fn record(
        &mut self,
        Parcel { message, audience }: &Parcel,
        outcome: &Result<(), Refusal>,
        every: TimeDelta,
        now: Time,
    ) -> Option<Message> {
        // What refuses every address is the route's own trouble, and needs no copy of the news for each.
        let spares_others =
            |refusal: &Refusal| !refusal.addresses.is_empty() && (refusal.is_partial || !self.left_out.is_empty());
        match (audience, outcome) {
            (Audience::Only(address), _) => {
                let given_up = self.apart.get_mut(address)?.record(&message.id, outcome, every, now);
                self.apart.retain(|_, own| !own.is_empty());
                given_up
            }
            (_, Err(refusal)) if spares_others(refusal) && self.shared.sending() == Some(message) => {
                for address in &refusal.addresses {
                    let own = self.apart.entry(address.clone()).or_insert_with(|| Outbox::holding(message.clone()));
                    own.record(&message.id, outcome, every, now);
                }
                self.shared.record(&message.id, &Ok(()), every, now)
            }
            _ => self.shared.record(&message.id, outcome, every, now),
        }
    }

    pub(crate) fn last_error(&self) -> Option<String> {
        let all = self.apart.values().chain([&self.shared]);
        let errors: BTreeSet<String> = all.filter_map(|outbox| outbox.last_error.clone()).collect();
        let text = errors.into_iter().reduce(|text, error| format!("{text}; {error}"))?;
        Some(tickline_schemas::limits::cut_text(text, tickline_schemas::limits::ERROR_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::news::{Event, Example, Status};

    const ADDRESSES: [&str; 3] = ["good", "flaky", "full"];

    #[test]
    fn each_address_hears_of_each_failure_once_and_a_good_one_waits_for_no_other() {
        for seed in 0..20 {
            let (mut random, mut outboxes) = (StdRng::seed_from_u64(seed), Outboxes::default());
            let (mut added, mut heard) = (0, BTreeMap::from(ADDRESSES.map(|address| (address, 0))));
            for second in 0..2_000 {
                let now = Time::UNIX_EPOCH + TimeDelta::seconds(second);
                if second < 1_000 && random.random_bool(0.2) {
                    let example = Example::new(String::new(), String::new());
                    outboxes.add(Group::of_one(Event::RunFailed, Status::Firing, "a", example, now), now);
                    added += 1;
                }
                if second == 1_020 {
                    assert_eq!((heard["good"], heard["full"]), (added, 0), "seed {seed}");
                    assert!(outboxes.last_error().unwrap().contains("full"));
                }
                let Some(parcel) = outboxes.claim(now) else { continue };
                let mut refusal = Refusal::default();
                for address in ADDRESSES.into_iter().filter(|address| parcel.audience.includes(address)) {
                    if second < 1_100 && (address == "full" || (address == "flaky" && random.random_bool(0.5))) {
                        refusal.why += address;
                        refusal.addresses.push(address.into());
                    } else {
                        refusal.is_partial = true;
                        *heard.entry(address).or_default() += parcel.message.groups[0].count;
                    }
                }
                let outcome = if refusal.addresses.is_empty() { Ok(()) } else { Err(refusal) };
                outboxes.record(&parcel, &outcome, TimeDelta::seconds(10), now);
                outboxes = serde_json::from_str(&serde_json::to_string(&outboxes).unwrap()).unwrap();
            }
            assert_eq!(Vec::from_iter(heard.into_values()), [added; 3], "seed {seed}");
            assert!(outboxes.apart.is_empty() && outboxes.last_error().is_none());
        }
    }
}
