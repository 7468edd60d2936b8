use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::convert::Infallible;
use std::task::{Context, Poll, Waker};

use proptest::prelude::*;
use tickline_core::Time;
use tickline_core::queue::{Entry, NO_TENANT, Page, Source, Turns};

use crate::{seeded, time};

type Row = (String, Reverse<i32>, u64, Time, String);

/// The stored order, and room for so many runs.
#[derive(Default)]
struct Stored {
    rows: BTreeSet<Row>,
    room: usize,
    closed: HashSet<String>,
    held_tenants: HashSet<u64>,
    rows_read: usize,
}

fn row(entry: &Entry) -> Row {
    (entry.queue.clone(), Reverse(entry.priority), entry.tenant, entry.release_at, entry.key.clone())
}

impl Stored {
    fn add(&mut self, queue: usize, priority: i32, tenant: u64) {
        let number = self.rows.len() as i64;
        self.rows.insert((format!("q{queue}"), Reverse(priority), tenant, time(number / 2), format!("{number:07}")));
    }

    /// Chooses with room for so many, and removes what was chosen.
    fn serve(&mut self, turns: &mut Turns, room: usize) -> Vec<Entry> {
        self.room = room;
        let polled = std::pin::pin!(turns.choose(self, 500)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Ok(chosen)) = polled else { panic!("nothing here waits") };
        chosen.iter().for_each(|entry| assert!(self.rows.remove(&row(entry)), "{entry:?} was chosen twice"));
        chosen
    }
}

impl Source for Stored {
    type Error = Infallible;

    async fn read(&mut self, page: Page<'_>, limit: usize) -> Result<Vec<Entry>, Infallible> {
        let start = |queue: &str, priority, tenant| (queue.into(), Reverse(priority), tenant, Time::MIN_UTC, "".into());
        let from: Row = match &page {
            Page::QueuesAfter(after) => start(&format!("{}\0", after.unwrap_or_default()), i32::MAX, 0),
            Page::Below(of) => start(&of.queue, of.priority - 1, 0),
            Page::Tenants(of, tenants) => start(&of.queue, of.priority, *tenants.start()),
            Page::After(of) => row(&Entry { key: format!("{}\0", of.key), ..(*of).clone() }),
        };
        let is_in = |(queue, Reverse(priority), tenant, ..): &&Row| match &page {
            Page::QueuesAfter(_) => true,
            Page::Below(of) => *queue == of.queue,
            Page::Tenants(of, tenants) => (queue, *priority) == (&of.queue, of.priority) && tenants.contains(tenant),
            Page::After(of) => (queue, *priority, *tenant) == (&of.queue, of.priority, of.tenant),
        };
        let entry =
            |(queue, Reverse(priority), tenant, release_at, key)| Entry { queue, priority, tenant, release_at, key };
        let entries: Vec<Entry> = self.rows.range(from..).take_while(is_in).take(limit).cloned().map(entry).collect();
        self.rows_read += entries.len().max(1);
        Ok(entries)
    }

    fn has_room(&self, queue: &str) -> bool {
        self.room > 0 && !self.closed.contains(queue)
    }

    fn take(&mut self, entry: &Entry) -> bool {
        let is_free = !self.held_tenants.contains(&entry.tenant);
        self.room -= usize::from(is_free);
        is_free
    }
}

fn tenant() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 1..6_u64, 1 => Just(NO_TENANT)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn all_that_can_go_goes_by_priority_and_each_tenants_runs_keep_their_order(
        runs in prop::collection::vec((0..4_usize, -1..2_i32, tenant()), 0..120),
        rooms in prop::collection::vec(1..40_usize, 1..5),
        closed in 0..6_usize,
        held in 1..9_u64,
    ) {
        let mut stored = Stored { closed: [format!("q{closed}")].into(), held_tenants: [held].into(), ..Stored::default() };
        runs.iter().for_each(|(queue, priority, tenant)| stored.add(*queue, *priority, *tenant));
        let free = runs.iter().filter(|(queue, _, tenant)| *queue != closed && *tenant != held).count();
        let (mut turns, mut order) = (Turns::default(), Vec::new());
        for room in rooms.iter().cycle().take(runs.len() + 1) {
            let chosen = stored.serve(&mut turns, *room);
            prop_assert_eq!(chosen.len(), (free - order.len()).min(*room));
            order.extend(chosen);
        }
        prop_assert!(order.is_sorted_by_key(|entry| Reverse(entry.priority)), "{order:?}");
        let mut last = HashMap::new();
        for entry in &order {
            let before = last.insert((&entry.queue, entry.priority, entry.tenant), &entry.key);
            prop_assert!(before < Some(&entry.key), "{order:?}");
        }
    }

    #[test]
    fn no_tenant_has_a_second_turn_while_another_waits_for_its_first(
        tenants in prop::collection::vec(tenant(), 1..100),
        rooms in prop::collection::vec(1..12_usize, 1..5),
    ) {
        let (mut stored, mut turns, mut served) = (Stored::default(), Turns::default(), HashMap::<u64, usize>::new());
        tenants.iter().for_each(|tenant| stored.add(0, 0, *tenant));
        for room in rooms.iter().cycle().take(tenants.len()) {
            stored.serve(&mut turns, *room).iter().for_each(|entry| *served.entry(entry.tenant).or_default() += 1);
            let most = served.values().max().copied().unwrap_or(0);
            prop_assert!(stored.rows.iter().all(|row| served.get(&row.2).unwrap_or(&0) + 1 >= most), "{served:?}");
        }
        prop_assert!(stored.rows.is_empty());
    }

    #[test]
    fn one_tenants_runs_go_by_their_release_time_whatever_their_handlers(
        queues in prop::collection::vec(0..5_usize, 1..80),
        tenant in tenant(),
        room in 1..9_usize,
    ) {
        let (mut stored, mut turns) = (Stored::default(), Turns::default());
        queues.iter().for_each(|queue| stored.add(*queue, 0, tenant));
        let order: Vec<Entry> = queues.iter().flat_map(|_| stored.serve(&mut turns, room)).collect();
        prop_assert!(order.len() == queues.len() && order.is_sorted_by_key(|entry| &entry.key));
    }
}

#[test]
fn a_tenant_with_many_handlers_has_one_turn_like_any_other() {
    let (mut stored, mut turns) = (Stored::default(), Turns::default());
    (0..1_000).for_each(|run| stored.add(1 + run % 10, 0, 1));
    (2..22).for_each(|tenant| stored.add(0, 0, tenant));
    let order: Vec<Entry> = (0..40).flat_map(|_| stored.serve(&mut turns, 1)).collect();
    assert_eq!(order.iter().filter(|entry| entry.tenant != 1).count(), 20);
}

#[test]
fn the_rows_read_for_a_release_do_not_grow_with_the_backlog() {
    for (queues, tenants) in [(1, 1), (100, 1), (1, 100), (1, usize::MAX), (10, 10)] {
        let [small, large] = [1_000, 100_000].map(|runs| {
            let (mut stored, mut turns) = (Stored::default(), Turns::default());
            (0..runs).for_each(|run| stored.add(run % queues, 0, 1 + (run / queues % tenants) as u64));
            assert_eq!((0..10).flat_map(|_| stored.serve(&mut turns, 40)).count(), 400);
            stored.rows_read
        });
        assert!(large <= 2 * small && large < 20 * 400, "{queues} queues, {tenants} tenants: {small} and {large}");
    }
}

#[test]
fn a_free_tenant_is_found_among_thousands_that_their_limits_hold_at_a_bounded_cost_each_time() {
    let (mut stored, mut turns) =
        (Stored { held_tenants: (1..=3_000).collect(), ..Stored::default() }, Turns::default());
    (0..9_000).for_each(|run| stored.add(0, 1, 1 + run % 3_000));
    stored.add(0, 1, 3_001);
    stored.add(0, 0, 3_002);
    assert_eq!(stored.serve(&mut turns, 8).pop().map(|entry| entry.tenant), Some(3_002), "a lower priority goes on");
    assert!(stored.rows_read < 1_000, "{}", stored.rows_read);
    assert_eq!(
        (0..31).flat_map(|_| stored.serve(&mut turns, 8)).map(|entry| entry.tenant).collect::<Vec<_>>(),
        [3_001]
    );
}

#[test]
fn a_held_tenant_with_runs_at_many_priorities_does_not_starve_what_is_below_them() {
    let (mut stored, mut turns) = (Stored { held_tenants: [1].into(), ..Stored::default() }, Turns::default());
    (1..=1_000).for_each(|priority| stored.add(0, priority, 1));
    stored.add(0, 0, 2);
    assert_eq!((0..12).flat_map(|_| stored.serve(&mut turns, 8)).map(|entry| entry.tenant).collect::<Vec<_>>(), [2]);
}
