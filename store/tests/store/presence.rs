//! Telling a dead process from a live one, and from one that has left.

use std::time::Duration;

use tickline_devstack::testing::eventually;
use tickline_store::{Death, Presence, Store};

use crate::world::World;

async fn process(w: &World, roles: &[&str]) -> Presence {
    let mut presence = Store::connect(w.database.url()).await.unwrap().presence().await.unwrap().unwrap();
    for role in roles {
        presence.announce(role).await.unwrap();
    }
    presence
}

#[tokio::test]
async fn only_a_process_that_went_without_leaving_is_dead_until_it_is_forgotten() {
    let mut w = World::new().await;
    process(&w, &["tracker"]).await.leave().await.unwrap();
    let killed = process(&w, &["dispatcher", "tracker"]).await.id().to_owned();
    let death = |role: &str| Death { id: killed.clone(), role: role.into() };
    let noticed = async || {
        let mut twin = process(&w, &["tracker"]).await;
        let deaths = twin.deaths().await.unwrap();
        twin.leave().await.unwrap();
        Some(deaths).filter(|deaths| !deaths.is_empty())
    };
    assert_eq!(
        eventually("the death", Duration::from_secs(60), noticed).await,
        [death("dispatcher"), death("tracker")]
    );

    process(&w, &[]).await.forget(&killed).await.unwrap();
    assert_eq!(w.one("SELECT COUNT(*) FROM tickline_processes").await, "0");
}
