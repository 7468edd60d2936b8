//! `serve` with a certificate.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::site::{client, make_certificate};
use crate::operate::address;
use crate::rig::Rig;

#[tokio::test(flavor = "multi_thread")]
async fn a_renewed_certificate_is_used_half_of_one_is_not_and_stalled_handshakes_block_nobody() {
    let rig = Rig::new().await;
    let (old, new) = (rig.dir.path(), &rig.dir.path().join("new"));
    std::fs::create_dir(new).unwrap();
    make_certificate(old);
    make_certificate(new);
    let server = rig.serve(&["--role", "admin,scanner", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let address = address(&server).await;
    let answers = async |trusting: &std::path::Path, scheme: &str| {
        let answer = client(trusting).get(format!("{scheme}://{address}/")).send().await;
        answer.is_ok_and(|answer| answer.status().is_success())
    };

    // Served in turn, at 10 s each, they would outlast any patience.
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let mut connection = TcpStream::connect(&address).await.unwrap();
        connection.write_all(&[0x16, 3, 1]).await.unwrap();
        stalled.push(connection);
    }
    assert!(tokio::time::timeout(crate::rig::PATIENCE, answers(old, "https")).await.unwrap());
    assert!(!answers(old, "http").await && !answers(new, "https").await);

    // As an editor on Windows would save them.
    let renew = |file: &str| {
        let text = std::fs::read_to_string(new.join(file)).unwrap().replace('\n', "\r\n");
        std::fs::write(old.join(file), format!("\u{feff}{text}")).unwrap();
    };
    renew("cert.pem");
    server.says("keeping the old TLS certificate").await;
    assert!(answers(old, "https").await);
    renew("key.pem");
    server.says("now using the renewed TLS certificate").await;
    assert!(answers(new, "https").await && !answers(old, "https").await);
    server.stop().await;
}
