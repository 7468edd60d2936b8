//! Finding the server's certificate authority in a bundle.
//!
//! The driver reads only the first certificate of `ssl-ca`, and RDS hands out over a hundred in one file. So one
//! handshake, which sends no login, shows which of them the driver must be given. The driver still does all checking.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use openssl::ssl::{Ssl, SslContext, SslMethod, SslStream};
use openssl::x509::{X509, X509VerifyResult};
use sqlx::mysql::MySqlConnectOptions;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(4);
/// The protocol's first byte of a greeting. A server that turns the client away sends another.
const GREETING: u8 = 10;
/// `CLIENT_PROTOCOL_41`, `CLIENT_SSL` and `CLIENT_SECURE_CONNECTION`.
const CAPABILITIES: u32 = 0x200 | 0x800 | 0x8000;
const UTF8MB4: u8 = 45;

/// `options` with the one certificate of the file at `path` that vouches for the server.
///
/// If none does, or the server is away, they keep the first one, and connecting with them says what is wrong.
pub(super) async fn choose(
    options: MySqlConnectOptions,
    path: &str,
    name: Option<String>,
) -> Result<MySqlConnectOptions> {
    let unusable = |why: String| Error::Setup(format!("cannot use {path}, the ssl-ca of the database URL: {why}"));
    let text = tokio::fs::read(path).await.map_err(|error| unusable(error.to_string()))?;
    let bundle = X509::stack_from_pem(&text).ok().filter(|bundle| !bundle.is_empty());
    let bundle = bundle.ok_or_else(|| unusable("it must hold whole certificates in PEM form".into()))?;
    if bundle.len() == 1 || options.get_socket().is_some() {
        return Ok(options);
    }
    let (host, port) = (options.get_host().trim_matches(['[', ']']).to_owned(), options.get_port());
    let asked = tokio::task::spawn_blocking(move || shake_hands(&host, port, name.as_ref().unwrap_or(&host), bundle));
    let Ok(Ok(Some(stream))) = tokio::time::timeout(TIMEOUT, asked).await else { return Ok(options) };
    let tls = stream.ssl();
    let chain: Vec<_> = tls.verified_chain().into_iter().flatten().collect();
    let Some((root, below)) = chain.split_last().filter(|_| tls.verify_result() == X509VerifyResult::OK) else {
        return Ok(options);
    };
    if !below.iter().all(|needed| tls.peer_cert_chain().into_iter().flatten().any(|sent| sent == *needed)) {
        return Err(unusable(
            "the server does not send its intermediate certificate, and the driver takes only a root; have the server \
             send its whole chain, or leave ssl-ca out and name the file in the variable SSL_CERT_FILE"
                .into(),
        ));
    }
    Ok(options.ssl_ca_from_pem(root.to_pem().map_err(|error| unusable(error.to_string()))?))
}

/// Ends well whoever signed the server's certificate. The stream tells what came of checking it against `bundle`.
fn shake_hands(host: &str, port: u16, name: &str, bundle: Vec<X509>) -> Option<SslStream<TcpStream>> {
    let mut addresses = (host, port).to_socket_addrs().ok()?;
    let mut socket = addresses.find_map(|address| TcpStream::connect_timeout(&address, TIMEOUT).ok())?;
    socket.set_read_timeout(Some(TIMEOUT)).ok()?;
    ask_for_tls(&mut socket)?;
    let mut context = SslContext::builder(SslMethod::tls_client()).ok()?;
    bundle.into_iter().try_for_each(|certificate| context.cert_store_mut().add_cert(certificate)).ok()?;
    let mut tls = Ssl::new(&context.build()).ok()?;
    if name.parse::<std::net::IpAddr>().is_err() {
        tls.set_hostname(name).ok()?;
    }
    tls.connect(socket).ok()
}

/// Reads the server's greeting, and answers with the protocol's `SSLRequest`.
fn ask_for_tls(socket: &mut TcpStream) -> Option<()> {
    let mut header = [0; 4];
    socket.read_exact(&mut header).ok()?;
    let mut greeting = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
    socket.read_exact(&mut greeting).ok().filter(|()| greeting.first() == Some(&GREETING))?;
    let (length_and_number, largest_packet) = ([32, 0, 0, 1], (1_u32 << 24).to_le_bytes());
    let request = [&length_and_number[..], &CAPABILITIES.to_le_bytes(), &largest_packet, &[UTF8MB4], &[0; 23]];
    socket.write_all(&request.concat()).ok()
}
