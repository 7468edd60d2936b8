//! When a route sends: pure rules, with the time as an argument.

use std::mem::take;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tickline_core::Time;

use crate::news::{self, Group, Message};

/// News waits this long for more of its kind.
const GATHER: TimeDelta = TimeDelta::seconds(3);
/// Longer than a send can take. If the sender dies, another process sends the message after this time.
const LEASE: TimeDelta = TimeDelta::seconds(45);
/// Keeps retries too within the 20 messages a minute that DingTalk and WeCom allow.
const FIRST_RETRY: TimeDelta = TimeDelta::seconds(4);
const LONGEST_RETRY: TimeDelta = TimeDelta::minutes(5);
const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::hours(1);
/// A message that is refused for its content must not hold up the later ones for ever.
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);

/// Why a message did not arrive. It holds no secret.
#[derive(Clone, Debug, Default)]
pub(crate) struct Refusal {
    pub(crate) why: String,
    pub(crate) retry_after: Option<TimeDelta>,
    /// The mail addresses that it is about. With none, it is about the receiver as a whole.
    pub(crate) addresses: Vec<String>,
    /// Other addresses got the message.
    pub(crate) is_partial: bool,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { why, ..Self::default() }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outbox {
    waiting: Vec<Group>,
    waiting_since: Option<Time>,
    sending: Option<Message>,
    failures: u32,
    not_before: Time,
    pub(crate) last_error: Option<String>,
}

impl Outbox {
    /// One that is trying to send `message`.
    pub(crate) fn holding(message: Message) -> Self {
        Self { sending: Some(message), ..Self::default() }
    }

    /// The message that has been claimed, and has neither arrived nor been given up.
    pub(crate) fn sending(&self) -> Option<&Message> {
        self.sending.as_ref()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sending.is_none() && self.waiting.is_empty()
    }

    /// Whether a message that is put in now would go at once.
    pub(crate) fn is_ready(&self, now: Time) -> bool {
        self.is_empty() && self.not_before <= now
    }

    /// Puts in a message that is not to be grouped. The outbox must be empty.
    pub(crate) fn put(&mut self, message: Message) {
        self.sending = Some(message);
    }

    pub(crate) fn add(&mut self, group: Group, now: Time) {
        self.waiting_since.get_or_insert(now);
        news::add(&mut self.waiting, group);
    }

    /// The message to send now, if any. No other is handed out until its outcome is known or its lease is over.
    pub(crate) fn claim(&mut self, now: Time) -> Option<Message> {
        if now < self.not_before {
            return None;
        }
        if self.sending.is_none() {
            self.waiting_since.take_if(|since| *since + GATHER <= now)?;
            self.sending = Some(Message::new(take(&mut self.waiting), now));
        }
        self.not_before = now + LEASE;
        self.sending.clone()
    }

    /// Takes the outcome of a claim. Returns the message if it is given up.
    pub(crate) fn record(
        &mut self,
        id: &str,
        outcome: &Result<(), Refusal>,
        every: TimeDelta,
        now: Time,
    ) -> Option<Message> {
        let made_at = self.sending.as_ref().filter(|message| message.id == id)?.at;
        self.last_error = outcome.as_ref().err().map(|refusal| refusal.why.clone());
        match outcome {
            Err(refusal) if now < made_at + GIVE_UP_AFTER => {
                let backoff = (FIRST_RETRY * (1 << self.failures.min(10))).min(LONGEST_RETRY);
                self.not_before = now + backoff.max(refusal.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
                self.failures += 1;
                None
            }
            _ => {
                (self.failures, self.not_before) = (0, now + every);
                self.sending.take().filter(|_| outcome.is_err())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::news::{Event, Example, Status};

    const EVERY: TimeDelta = TimeDelta::minutes(1);

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    fn failure(line: &str, now: Time) -> Group {
        let example = Example::new(now.to_string(), String::new());
        Group::of_one(Event::RunFailed, Status::Firing, line, example, now)
    }

    #[test]
    fn through_refusals_and_deaths_every_failure_is_delivered_once_and_messages_keep_their_distance() {
        for seed in 0..50 {
            let (mut random, mut outbox) = (StdRng::seed_from_u64(seed), Outbox::default());
            let (mut added, mut delivered, mut last_sent) = (0, 0, None::<Time>);
            for now in (0..3_000).map(at) {
                let is_stormy = now < at(1_500);
                if is_stormy && random.random_bool(0.3) {
                    outbox.add(failure(["a", "b"][random.random_range(0..2)], now), now);
                    added += 1;
                }
                let Some(message) = outbox.claim(now) else { continue };
                assert!(outbox.claim(now).is_none());
                assert!(message.groups.len() <= 2 && last_sent.is_none_or(|last| now - last >= EVERY));
                match random.random_range(0..3) {
                    0 if is_stormy => {}
                    1 if is_stormy => drop(outbox.record(&message.id, &Err(String::new().into()), EVERY, now)),
                    _ => {
                        outbox.record(&message.id, &Ok(()), EVERY, now);
                        delivered += message.groups.iter().map(|group| group.count).sum::<u64>();
                        last_sent = Some(now);
                    }
                }
                outbox = serde_json::from_str(&serde_json::to_string(&outbox).unwrap()).unwrap();
            }
            assert_eq!(delivered, added, "seed {seed}");
        }
    }

    #[test]
    fn a_receiver_that_asks_for_a_pause_gets_it_and_a_message_is_given_up_after_a_day() {
        let mut outbox = Outbox::default();
        outbox.add(failure("a", at(0)), at(0));
        let message = outbox.claim(at(3)).unwrap();
        let refusal =
            Err(Refusal { why: "429".into(), retry_after: Some(TimeDelta::seconds(100)), ..Refusal::default() });
        assert_eq!(outbox.record(&message.id, &refusal, EVERY, at(3)), None);
        assert_eq!(outbox.claim(at(102)), None);
        assert_eq!(outbox.claim(at(103)).as_ref(), Some(&message));
        assert_eq!(outbox.record(&message.id, &refusal, EVERY, at(90_000)), Some(message));
        assert_eq!(outbox.claim(at(99_000)), None);
    }
}
