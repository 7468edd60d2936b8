//! How the provider is called.

use std::io::Error;
use std::pin::Pin;
use std::time::Duration;

use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use reqwest::{Certificate, redirect};

use super::settings::{SignOnSettings, is_loopback, is_private};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Http(reqwest::Client);

impl Http {
    /// It follows no redirect, which could lead the client's secret elsewhere.
    pub(super) fn new(settings: &SignOnSettings) -> Result<Self, String> {
        let mut client = reqwest::Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        if is_loopback(settings.issuer.url()) {
            client = client.no_proxy();
        }
        if let Some(path) = &settings.ca_file {
            let pem =
                std::fs::read(path).map_err(|error| format!("cannot read ca_file {}: {error}", path.display()))?;
            let authorities = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if authorities.is_empty() {
                return Err(format!("ca_file {} holds no certificate; it must be PEM", path.display()));
            }
            client = client.tls_certs_merge(authorities);
        }
        let client = client.user_agent(concat!("tickline/", env!("CARGO_PKG_VERSION"))).build();
        client.map(Self).map_err(|error| error.to_string())
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let request = reqwest::Request::try_from(request).map_err(Error::other)?;
        if !is_private(request.url()) {
            return Err(Error::other(format!("it names {}, which is not https", request.url())));
        }
        let mut answer = self.0.execute(request).await.map_err(Error::other)?;
        let mut response = HttpResponse::default();
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        while let Some(chunk) = answer.chunk().await.map_err(Error::other)? {
            response.body_mut().extend_from_slice(&chunk);
            if response.body().len() > MAX_ANSWER {
                return Err(Error::other("its answer has over 1 MiB"));
            }
        }
        Ok(response)
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, Error>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}
