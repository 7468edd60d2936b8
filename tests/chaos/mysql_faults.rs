//! How each fault on MySQL is done and undone.

use anyhow::{Context, Result, ensure};

use crate::database::Database;
use crate::faults::Hit;
use crate::fleet::Fleet;
use crate::job::{Millis, now, sleep};
use crate::schedule::{Fault, Kind};
use crate::servers::Servers;

pub(crate) async fn restart(servers: &Servers, fleet: &Fleet, fault: Fault) -> Result<Hit> {
    let mut mysql = servers.mysql.lock().await;
    let began = now();
    if matches!(fault.kind, Kind::ServerCrash(_)) {
        mysql.source.kill();
    }
    let outage = async {
        sleep(fault.lasts).await;
        mysql.source.restart().await
    };
    fleet.during_outage(outage).await.context("cannot restart MySQL")?;
    Ok(Hit::on(began, ""))
}

/// It ends when the address leads to the new source, which gets a replica of its own afterwards.
pub(crate) async fn fail_over(servers: &Servers, fleet: &Fleet, unnoticed: Millis) -> Result<Hit> {
    let mut mysql = servers.mysql.lock().await;
    mysql.ensure_semi_synchronous().await?;
    let began = now();
    mysql.source.kill();
    let outage = async {
        sleep(unnoticed).await;
        mysql.promote().await
    };
    fleet.during_outage(outage).await.context("cannot promote the replica")?;
    servers.aim_at_mysql(mysql.source.port());
    let hit = Hit::on(began, "");
    mysql.add_replica().await.context("cannot make a new replica")?;
    Ok(hit)
}

/// It ends when MySQL commits again, which may be well after there is room.
pub(crate) async fn fill_disk(servers: &Servers, fleet: &Fleet, lasts: Millis) -> Result<Hit> {
    let mut mysql = servers.mysql.lock().await;
    let (host, began) = (mysql.host()?, now());
    let outage = async {
        let refusals = host.fill(lasts).await?;
        let after = if mysql.revive().await? { "it was restarted" } else { "it went on by itself" };
        Ok(Hit::on(began, format!("{refusals} writes were refused, and {after}")))
    };
    fleet.during_outage(outage).await
}

/// Steps the clock by `step`, and after a while back to the true time.
pub(crate) async fn step_clock(servers: &Servers, step: Millis, lasts: Millis) -> Result<Hit> {
    let mysql = servers.mysql.lock().await;
    let began = now();
    set_clock(&mysql, step).await?;
    sleep(lasts).await;
    // Runs may start from the very moment of the step, so the fault must have ended by then.
    let hit = Hit::on(began, "");
    set_clock(&mysql, 0).await?;
    Ok(hit)
}

async fn set_clock(mysql: &Database, ahead: Millis) -> Result<()> {
    mysql.host()?.set_clock(ahead)?;
    let (asked, shown) = (now(), mysql.time().await?);
    ensure!((asked - 1..=now() + 1).contains(&(shown - ahead)), "MySQL's clock is not {ahead} ms ahead");
    Ok(())
}
