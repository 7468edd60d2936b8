//! Jobs that were planned with other zone data, and the record of which data the services have.

use tickline_store::{SweepCursor, ZoneDataUser};

use crate::world::{DAY, LINE, World, labels};

const HOUR: i64 = 3_600;

/// A job for 09:00 in Vancouver, which is 16:00 UTC, as data that had the zone at `offset` planned it at `seconds`.
async fn planned_at(seconds: i64, offset: &str) -> World {
    let mut w = World::new().await;
    w.jump_to(seconds);
    w.job("j", "schedule = '0 9 * * *', timezone = 'America/Vancouver'").await;
    w.work().await;
    let moved = ["scan_at", "plan_from", "next_fire_at"].map(|at| format!("{at} = {at} + INTERVAL {offset} HOUR"));
    w.edit("j", &moved.join(", ")).await;
    w
}

async fn sweep(w: &mut World) -> usize {
    let moved = w.store.sweep_jobs(&mut SweepCursor::default(), w.now).await.unwrap();
    w.replan(LINE, &moved.iter().map(|job| job.name.clone()).collect::<Vec<_>>()).await;
    moved.len()
}

#[tokio::test]
async fn a_job_whose_time_has_moved_either_way_fires_once_at_the_new_time() {
    for offset in ["1", "-1"] {
        let mut w = planned_at(0, offset).await;
        w.job("kept", "schedule = '0 0 1 6 *', timezone = 'Asia/Tokyo'").await;
        w.nothing_at(60).await;
        assert_eq!((sweep(&mut w).await, sweep(&mut w).await), (1, 0));
        assert_eq!(w.one("SELECT HOUR(next_fire_at) FROM tickline_jobs WHERE name = 'j'").await, "16");
        w.nothing_at(15 * HOUR).await;
        assert_eq!(labels(&w.runs_at(16 * HOUR).await), ["j@57600"]);
        w.nothing_at(17 * HOUR).await;
        assert_eq!(w.history("j").await, ["57600 released"]);
    }
}

#[tokio::test]
async fn an_occurrence_that_has_moved_into_the_past_is_a_misfire_and_is_not_lost() {
    for is_swept in [true, false] {
        let mut w = planned_at(0, "1").await;
        w.jump_to(16 * HOUR + 1_800);
        if is_swept {
            assert_eq!(sweep(&mut w).await, 1);
        } else {
            w.jump_to(17 * HOUR - 10);
        }
        w.work().await;
        assert_eq!(labels(&w.take()), ["j@57600"]);
        w.nothing_at(17 * HOUR).await;
        w.run_at(DAY + 16 * HOUR).await;
    }
}

#[tokio::test]
async fn a_service_is_on_record_for_as_long_as_it_renews_its_row() {
    let mut w = World::new().await;
    let user = |host: &str, version: &str| ZoneDataUser { host: host.into(), version: version.into() };
    for user in [user("a", "2026c"), user("a", "2025b"), user("b", "2026c")] {
        w.store.note_zone_data(&user).await.unwrap();
    }
    w.sql("UPDATE tickline_zone_data SET seen_at = seen_at - INTERVAL 1 MINUTE WHERE host = 'a'").await;
    w.store.note_zone_data(&user("a", "2026c")).await.unwrap();
    assert_eq!(w.store.zone_data_users().await.unwrap(), [user("a", "2026c"), user("b", "2026c")]);
}
