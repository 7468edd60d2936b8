//! TLS for a process's HTTP server, with a certificate that may be renewed while it runs.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use openssl::asn1::Asn1Time;
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslContext, SslMethod};
use openssl::x509::X509;
use tls_listener::TlsListener;
use tls_listener::openssl::SslStream;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

const LOOK_FOR_RENEWAL_EVERY: Duration = Duration::from_secs(2);
const REST_AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// A certificate and its key, which have been found to fit.
pub(crate) struct Tls {
    files: Files,
    read: Pem,
    context: SslContext,
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq, Eq)]
struct Pem {
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Tls {
    /// `None` if neither file is named.
    pub(crate) async fn load(cert: Option<PathBuf>, key: Option<PathBuf>) -> Result<Option<Self>> {
        let files = match (cert, key) {
            (Some(cert), Some(key)) => Files { cert, key },
            (None, None) => return Ok(None),
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        };
        // The error about a missing file would quote the key.
        let is_pem = |path: &Path| path.to_string_lossy().contains("-----BEGIN");
        ensure!(!is_pem(&files.cert) && !is_pem(&files.key), "--tls-cert and --tls-key take paths, and not PEM itself");
        let read = files.read().await?;
        Ok(Some(Self { context: files.context(&read)?, files, read }))
    }

    pub(crate) fn over(self, listener: TcpListener) -> Listener {
        let (renewed, renewals) = mpsc::channel(1);
        tokio::spawn(self.files.watch(self.read, renewed));
        Listener { inner: TlsListener::new(self.context, listener), renewals }
    }
}

impl Files {
    async fn read(&self) -> Result<Pem> {
        let read = async |flag: &str, path: &Path| {
            tokio::fs::read(path).await.with_context(|| format!("cannot read {flag} {}", path.display()))
        };
        Ok(Pem { chain: read("--tls-cert", &self.cert).await?, key: read("--tls-key", &self.key).await? })
    }

    fn context(&self, pem: &Pem) -> Result<SslContext> {
        let (cert_file, key_file) = (self.cert.display(), self.key.display());
        let mut chain = X509::stack_from_pem(&pem.chain).unwrap_or_default().into_iter();
        let own =
            chain.next().with_context(|| format!("--tls-cert {cert_file} holds no certificate; it must be PEM"))?;
        // With no callback, OpenSSL would ask the terminal for a passphrase.
        let key = PKey::private_key_from_pem_callback(&pem.key, |_| Ok(0)).ok();
        let key =
            key.with_context(|| format!("--tls-key {key_file} holds no key; it must be PEM, with no passphrase"))?;
        ensure!(
            own.public_key()?.public_eq(&key),
            "--tls-key {key_file} is not the key of the first certificate in {cert_file}"
        );
        if own.not_after() < Asn1Time::days_from_now(0)? {
            tracing::warn!(file = %cert_file, expired = %own.not_after(), "the TLS certificate has expired");
        }
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
        acceptor.set_certificate(&own).with_context(|| format!("cannot use --tls-cert {cert_file}"))?;
        acceptor.set_private_key(&key)?;
        chain.try_for_each(|authority| acceptor.add_extra_chain_cert(authority))?;
        Ok(acceptor.build().into_context())
    }

    /// Goes by the contents, since Kubernetes renews a secret by swapping a link. Ends with the listener.
    async fn watch(self, first: Pem, renewed: mpsc::Sender<SslContext>) {
        let mut last = Some(first);
        while tokio::time::timeout(LOOK_FOR_RENEWAL_EVERY, renewed.closed()).await.is_err() {
            let read = self.read().await;
            if read.as_ref().ok() == last.as_ref() {
                continue;
            }
            last = None;
            match read.and_then(|pem| self.context(last.insert(pem))) {
                Ok(context) => {
                    let _listening = renewed.send(context).await;
                }
                Err(error) => tracing::warn!(error = format!("{error:#}"), "keeping the old TLS certificate"),
            }
        }
    }
}

/// Handshakes go on side by side, and each has 10 s.
pub(crate) struct Listener {
    inner: TlsListener<TcpListener, SslContext>,
    renewals: mpsc::Receiver<SslContext>,
}

impl axum::serve::Listener for Listener {
    type Io = SslStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                Some(context) = self.renewals.recv() => {
                    self.inner.replace_acceptor(context);
                    tracing::info!("now using the renewed TLS certificate");
                }
                accepted = self.inner.accept() => match accepted {
                    Ok(connection) => return connection,
                    Err(tls_listener::Error::ListenerError(error)) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(REST_AFTER_A_FAILED_ACCEPT).await;
                    }
                    // Every load balancer's check of the port ends so.
                    Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
                },
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.inner.local_addr()
    }
}
