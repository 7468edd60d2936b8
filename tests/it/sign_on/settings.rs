//! Settings that `serve` refuses at its start.

use super::site::{expect, make_certificate};
use crate::rig::Rig;

const GOOD: &str = "public_url = 'https://127.0.0.1:1'\ntls_cert = 'cert.pem'\ntls_key = 'key.pem'\n\
    [oidc]\nissuer = 'https://localhost:1'\nclient_id = 't'\nclient_secret = '8675309'\n\
    grants = [{ group = 'g', role = 'viewer' }]\n";

#[tokio::test]
async fn a_wrong_setting_is_named_and_no_secret_is_shown() {
    let rig = Rig::new().await;
    make_certificate(rig.dir.path());
    for (from, to, words) in [
        ("public_url = 'https://127.0.0.1:1'", "", "public_url must say"),
        ("https://127.0.0.1:1", "http://tickline.test", "only on loopback"),
        ("https://localhost:1", "ftp://localhost:1", "issuer must start with https://"),
        ("localhost:1", "localhost:1/.well-known/openid-configuration", "must end before /.well-known/"),
        ("client_id", "client-id", "unknown field `client-id`"),
        ("'8675309'", "8675309", "client_secret must be in quotes"),
        ("[oidc]", "[oidc]\nsession_lifetime = '1s'", "1m to 30d"),
        ("[oidc]", "[oidc]\nca_file = 'key.pem'", "holds no certificate"),
        ("{ group = 'g', role = 'viewer' }", "", "nobody could sign in"),
        ("'viewer'", "'root'", "expected one of `viewer`, `operator`, `admin`"),
        ("'viewer'", "'viewer', line = ['a']", "unknown field `line`"),
        ("'viewer'", "'viewer', lines = []", "the grant for `g`: lines names 1 to 500"),
        ("'viewer'", "'viewer', lines = ['*']", "`*`: a line is"),
        ("'viewer'", "'viewer', create_tokens = true", "only with the admin role"),
        ("tls_key = 'key.pem'", "", "both --tls-cert and --tls-key"),
        ("'cert.pem'", "'absent.pem'", "cannot read --tls-cert absent.pem"),
        ("'cert.pem'", "'key.pem'", "holds no certificate"),
        ("'key.pem'", "'cert.pem'", "holds no key"),
        ("'key.pem'", "'ca.key'", "is not the key of the first certificate"),
        ("'key.pem'", "'-----BEGIN PRIVATE KEY----- 8675309'", "take paths"),
    ] {
        std::fs::write(rig.dir.path().join("t.toml"), GOOD.replace(from, to)).unwrap();
        let mut server = rig.serve(&["--role", "admin", "--config", "t.toml"]);
        let code = server.exit().await.code().unwrap();
        assert!(!server.output().contains("8675309"), "{}", server.output());
        expect((code, server.output()), 1, words);
    }
}
