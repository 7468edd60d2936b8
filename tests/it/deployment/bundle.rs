//! A MySQL that is set up as managed ones are, behind a bundle of certificate authorities.

use tickline_devstack::MysqlOptions;

use super::authority::{Identity, file};
use super::site::{PASSWORD, Site, printed, run, tickline};
use crate::rig::{Notes, Rig, Running};

#[tokio::test]
async fn the_needed_ca_is_found_in_a_bundle_and_again_when_the_server_gets_another() {
    let mut rig = Rig::new().await;
    let dir = rig.dir.path().to_owned();
    let roots: Vec<_> = (0..120).map(|number| Identity::root(&format!("Root CA {number}"))).collect();
    let bundle_of = |roots: &[Identity]| roots.iter().map(Identity::pem).collect::<String>();
    let bundle = file(&dir, "bundle.pem", bundle_of(&roots));
    let install = |issuer: &Identity, address: &str, chain: &str| {
        let server = issuer.server(address);
        (file(&dir, "cert.pem", server.pem() + chain), file(&dir, "key.pem", server.key_pem()))
    };
    let regional = roots[77].intermediate("Regional CA");
    let (cert, key) = install(&regional, "127.0.0.1", &regional.pem());
    let with_regional = file(&dir, "with-regional.pem", bundle_of(&roots) + &regional.pem());
    let strict = ["--require-secure-transport=ON", "--loose-sql-require-primary-key=ON"];
    let gtids = ["--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON"];
    let tls = [format!("--ssl-cert={cert}"), format!("--ssl-key={key}"), format!("--ssl-ca={with_regional}")];
    let args = strict.iter().chain(&gtids).map(|arg| arg.to_string()).chain(tls).collect();
    let site = Site::start(&dir, MysqlOptions { args, program: None }).await;
    let reload =
        || site.dba(if site.mysql.version().starts_with("MySQL") { "ALTER INSTANCE RELOAD TLS" } else { "FLUSH SSL" });

    site.dba(&printed("grants --only migrate"));
    let migrator = site.unlock("tickline_migrate");
    let migrate =
        |options: &str| run(tickline("migrate").env("TICKLINE_DATABASE_URL", format!("{migrator}?{options}")), "");
    let verified = |ca: &str| format!("ssl-mode=verify_identity&ssl-ca={ca}");
    let is_refused = |options: &str, cause: &str| {
        let error = migrate(options).unwrap_err();
        assert!(error.contains(cause) && !error.contains(PASSWORD), "{options}: {error}");
    };
    migrate(&verified(&bundle)).unwrap();
    let from_windows = format!("\u{feff}{}", bundle_of(&roots[77..]).replace('\n', "\r\n"));
    migrate(&verified(&file(&dir, "windows.pem", from_windows))).unwrap();
    // The last of these has the right name, and another key.
    let others = file(&dir, "others.pem", bundle_of(&roots[..77]) + &Identity::root("Root CA 77").pem());
    is_refused(&verified(&others), "certificate verify failed");
    is_refused(&format!("ssl-ca={others}"), "check ssl-mode and ssl-ca");
    is_refused(&verified(&file(&dir, "cut.pem", &bundle_of(&roots)[..1000])), "whole certificates in PEM form");
    is_refused(
        &verified(&format!("{bundle}.absent")),
        "bundle.pem.absent, the ssl-ca of the database URL: No such file",
    );

    install(&regional, "127.0.0.2", &regional.pem());
    reload();
    is_refused(&verified(&bundle), "IP address mismatch");
    migrate(&format!("ssl-mode=verify_ca&ssl-ca={bundle}")).unwrap();

    // With no chain at all, the server would make one from its own `ssl-ca`.
    install(&regional, "127.0.0.1", &roots[77].pem());
    reload();
    is_refused(&verified(&with_regional), "does not send its intermediate certificate");
    let mut remedy = tickline("migrate");
    remedy
        .env("TICKLINE_DATABASE_URL", format!("{migrator}?ssl-mode=verify_identity"))
        .env("SSL_CERT_FILE", with_regional);
    run(&mut remedy, "").unwrap();

    install(&roots[5], "127.0.0.1", "");
    reload();
    site.dba(&printed("grants"));
    rig.pool = site.root_pool().await;
    let mut serve = rig.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.env("TICKLINE_DATABASE_URL", format!("{}?{}", site.unlock("tickline_service"), verified(&bundle)));
    let (serving, _worker) = (rig.spawn(serve), Running::start(Notes::default().on(rig.worker("a"))));
    rig.warm_up("a", 1).await;

    install(&roots[119], "127.0.0.1", "");
    reload();
    // As at the restart that comes with a new certificate. A connection may have ended by itself meanwhile.
    let kills = "SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist WHERE user = 'tickline_service'";
    run(site.tool(site.mysql.client().unwrap()).arg("--force"), &site.dba(kills)).ok();
    rig.warm_up("a", 1).await;
    serving.stop().await;
}
