//! Tells a role at once that one of its twins, the other processes with that role, has died.
//!
//! It is a short cut, and no promise rests on it: Kafka's groups and the tracker repair the same things some seconds later.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tickline_store::{Death, Presence, Store};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::FailureStreak;

const LOOK_EVERY: Duration = Duration::from_millis(400);
/// By then Kafka has given a dead member's partitions away, and the usual search has reached its last releases.
const DEATH_IS_NEWS_FOR: Duration = Duration::from_secs(10);
/// After a failover the old primary may go on answering, and only a new connection finds the new one.
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// Outlasts a statement that is under way.
const LEAVE_WITHIN: Duration = Duration::from_secs(11);

/// The roles that hold work which their twins must take over. A scanner holds none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Dispatcher,
    Tracker,
}

impl Role {
    const ALL: [Self; 2] = [Self::Dispatcher, Self::Tracker];

    fn as_str(self) -> &'static str {
        match self {
            Self::Dispatcher => "dispatcher",
            Self::Tracker => "tracker",
        }
    }
}

/// Shared by all roles of one process. Clones are cheap.
#[derive(Clone)]
pub struct Twins(Arc<Shared>);

struct Shared {
    store: Store,
    own: Mutex<Own>,
    /// For each of [`Role::ALL`], when its latest death was noticed, while that is news.
    deaths: [watch::Sender<Option<Instant>>; 2],
    on_death: Arc<Notify>,
    leaving: CancellationToken,
}

#[derive(Default)]
struct Own {
    roles: Vec<Role>,
    task: Option<JoinHandle<()>>,
}

impl Twins {
    pub(crate) fn new(store: Store) -> Self {
        let (own, deaths, on_death, leaving) = Default::default();
        Self(Arc::new(Shared { store, own, deaths, on_death, leaving }))
    }

    /// Says that this process has `role`. The answer changes with each death of a twin, and to `None` some time after.
    pub fn join(&self, role: Role) -> watch::Receiver<Option<Instant>> {
        let (mut deaths, mut own) = (self.0.deaths[role as usize].subscribe(), self.0.own());
        deaths.mark_changed();
        own.roles.push(role);
        own.task.get_or_insert_with(|| tokio::spawn(Lookout::new(self.0.clone()).run()));
        deaths
    }

    /// Wakes one waiter when a death becomes news, or stops being so.
    pub(crate) fn on_death(&self) -> Arc<Notify> {
        self.0.on_death.clone()
    }

    /// How long ago a process with `role` was found dead, while that is news. One that has no role hears of no death.
    pub fn since_death(&self, role: Role) -> Option<TimeDelta> {
        TimeDelta::from_std(self.0.deaths[role as usize].borrow().as_ref()?.elapsed()).ok()
    }

    /// To be called when this process holds no work any more.
    pub(crate) async fn leave(&self) {
        self.0.leaving.cancel();
        let task = self.0.own().task.take();
        if let Some(mut task) = task
            && tokio::time::timeout(LEAVE_WITHIN, &mut task).await.is_err()
        {
            task.abort();
        }
    }

    /// Goes as if it had been killed, so that the twins take over what is left undone.
    pub(crate) fn vanish(&self) {
        if let Some(task) = self.0.own().task.take() {
            task.abort();
        }
    }
}

impl Shared {
    fn own(&self) -> MutexGuard<'_, Own> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Lookout {
    shared: Arc<Shared>,
    /// `None` between connections.
    seat: Option<Seat>,
    /// The id that this process had on a connection that broke. Its rows make it look dead.
    former: Option<String>,
    /// The last look failed. If MySQL was away, the others may just not be back yet.
    was_blind: bool,
    noticed: HashMap<Death, Noticed>,
}

struct Noticed {
    at: Instant,
    is_sure: bool,
}

struct Seat {
    presence: Presence,
    since: Instant,
    announced: usize,
}

impl Lookout {
    fn new(shared: Arc<Shared>) -> Self {
        Self { shared, seat: None, former: None, was_blind: false, noticed: HashMap::new() }
    }

    async fn run(mut self) {
        let (mut streak, leaving) =
            (FailureStreak::new("watching the other services", ""), self.shared.leaving.clone());
        loop {
            let outcome = self.look().await;
            self.was_blind = outcome.is_err();
            let rest = streak.check(outcome).unwrap_or_else(|pause| pause);
            self.tell();
            if leaving.run_until_cancelled(tokio::time::sleep(rest)).await.is_none() {
                break;
            }
        }
        if let Some(seat) = self.seat {
            // If this fails, the twins look for work that is not there.
            let _ = seat.presence.leave().await;
        }
    }

    async fn look(&mut self) -> Result<Duration> {
        let mut seat = match self.seat.take() {
            Some(seat) => seat,
            None => match self.shared.store.presence().await? {
                Some(presence) => Seat { presence, since: Instant::now(), announced: 0 },
                None => return Ok(RENEW_EVERY),
            },
        };
        let id = seat.presence.id().to_owned();
        let outcome = match self.look_from(&mut seat).await {
            Ok(()) if seat.since.elapsed() >= RENEW_EVERY => seat.presence.leave().await.map(|()| Duration::ZERO),
            looked => looked.map(|()| {
                self.seat = Some(seat);
                LOOK_EVERY
            }),
        };
        if outcome.is_err() {
            // A seat writes no row until the former one's are gone.
            self.former.get_or_insert(id);
        }
        Ok(outcome?)
    }

    async fn look_from(&mut self, seat: &mut Seat) -> tickline_store::Result<()> {
        if let Some(id) = &self.former {
            seat.presence.forget(id).await?;
            self.former = None;
        }
        let roles = self.shared.own().roles.clone();
        for role in &roles[seat.announced..] {
            seat.presence.announce(role.as_str()).await?;
        }
        seat.announced = roles.len();

        let deaths = seat.presence.deaths().await?;
        self.noticed.retain(|death, _| deaths.contains(death));
        for death in deaths {
            let noticed = self.noticed.entry(death.clone()).or_insert_with(|| {
                tracing::warn!(role = death.role, "a service has died, or has lost its connection to MySQL");
                Noticed { at: Instant::now(), is_sure: !self.was_blind }
            });
            if noticed.at.elapsed() >= DEATH_IS_NEWS_FOR {
                seat.presence.forget(&death.id).await?;
            }
        }
        Ok(())
    }

    fn tell(&self) {
        for role in Role::ALL {
            let sure = self.noticed.iter().filter(|(death, noticed)| death.role == role.as_str() && noticed.is_sure);
            let latest = sure.map(|(_, noticed)| noticed.at).max().filter(|at| at.elapsed() < DEATH_IS_NEWS_FOR);
            if self.shared.deaths[role as usize].send_if_modified(|told| std::mem::replace(told, latest) != latest) {
                self.shared.on_death.notify_one();
            }
        }
    }
}
