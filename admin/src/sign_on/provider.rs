//! The provider's side of a sign-in: its addresses and keys, and the check of what it says of a person.

use std::error::Error;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthDisplay, CoreClaimName, CoreClaimType, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreGrantType,
    CoreIdTokenVerifier, CoreJsonWebKey, CoreJweContentEncryptionAlgorithm, CoreJweKeyManagementAlgorithm,
    CoreResponseMode, CoreResponseType, CoreSubjectIdentifierType, CoreTokenResponse,
};
use openidconnect::{
    AdditionalClaims, AdditionalProviderMetadata, AuthType, ClaimsVerificationError, ClientId, DeviceAuthorizationUrl,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, ErrorResponse, Nonce, NonceVerifier, OAuth2TokenResponse,
    ProviderMetadata, RequestTokenError, Scope, SubjectIdentifier, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};

use super::person::{Claims, Person};
use super::{Client, SignOn, refused};
use crate::problem::{Problem, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct DeviceEndpoint {
    device_authorization_endpoint: Option<DeviceAuthorizationUrl>,
}

impl AdditionalProviderMetadata for DeviceEndpoint {}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Claims,
}

impl AdditionalClaims for OtherClaims {}

type Metadata = ProviderMetadata<
    DeviceEndpoint,
    CoreAuthDisplay,
    CoreClientAuthMethod,
    CoreClaimName,
    CoreClaimType,
    CoreGrantType,
    CoreJweContentEncryptionAlgorithm,
    CoreJweKeyManagementAlgorithm,
    CoreJsonWebKey,
    CoreResponseMode,
    CoreResponseType,
    CoreSubjectIdentifierType,
>;

type Discovered =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The provider as it describes itself now. Sign-ins are rare, so nothing is cached, and no key can be stale.
pub(super) struct Provider<'a> {
    sign_on: &'a SignOn,
    metadata: Metadata,
    pub(super) client: Discovered,
}

impl<'a> Provider<'a> {
    pub(super) async fn discover(sign_on: &'a SignOn, of: Client) -> Result<Self> {
        let settings = &sign_on.settings;
        let metadata = Metadata::discover_async(settings.issuer.clone(), &sign_on.http).await;
        let metadata = metadata.map_err(|error| unavailable(&error))?;
        let (id, secret) = match (of, &settings.device_client_id) {
            (Client::Cli, Some(id)) => (id, None),
            _ => (&settings.client_id, settings.client_secret.clone()),
        };
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(metadata.clone(), ClientId::new(id.clone()), secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok(Self { sign_on, metadata, client })
    }

    /// Beside `openid`.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        let has_groups = self.metadata.scopes_supported().into_iter().flatten().any(|scope| **scope == "groups");
        let usual = || ["profile", "email"].into_iter().chain(has_groups.then_some("groups")).map(str::to_owned);
        let names = self.sign_on.settings.scopes.clone().unwrap_or_else(|| usual().collect());
        names.into_iter().filter(|name| name != "openid").map(Scope::new).collect()
    }

    pub(super) fn device_endpoint(&self) -> Option<DeviceAuthorizationUrl> {
        self.metadata.additional_metadata().device_authorization_endpoint.clone()
    }

    /// Whom `tokens` are for. They must have come straight from the provider. Only the device flow has no `nonce`.
    pub(super) async fn person(&self, tokens: &CoreTokenResponse, nonce: Option<&Nonce>) -> Result<Person> {
        let missing = || refused("bad_id_token", "the provider sent no ID token; allow the client the scope openid");
        let id_token = tokens.id_token().ok_or_else(missing)?;
        let has_nonce = |found: Option<&Nonce>| nonce.map_or(Ok(()), |nonce| nonce.verify(found));
        let subject = id_token.claims(&self.verifier(), has_nonce).map_err(bad_id_token)?.subject().clone();
        let mut claims = payload(&id_token.to_string()).ok_or_else(|| Problem::internal("an ID token is no JWT"))?;
        if !Person::is_all_in(&claims, &self.sign_on.settings) {
            for (name, value) in self.user_info(tokens, subject).await? {
                claims.entry(name).or_insert(value);
            }
        }
        Person::of(&claims, &self.sign_on.settings)
    }

    /// Without the client's secret, so that only the provider's own keys can have signed.
    fn verifier(&self) -> CoreIdTokenVerifier<'static> {
        let (issuer, keys) = (self.sign_on.settings.issuer.clone(), self.metadata.jwks().clone());
        CoreIdTokenVerifier::new_public_client(self.client.client_id().clone(), issuer, keys)
            .set_allowed_algs(self.metadata.id_token_signing_alg_values_supported().clone())
    }

    async fn user_info(&self, tokens: &CoreTokenResponse, subject: SubjectIdentifier) -> Result<Claims> {
        let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(subject)) else {
            return Ok(Claims::new());
        };
        let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
            request.request_async(&self.sign_on.http).await.map_err(|error| unavailable(&error))?;
        serde_json::to_value(info).and_then(serde_json::from_value).map_err(Problem::internal)
    }
}

/// Every claim of a token that has been verified. The library's own types reach only the standard ones.
fn payload(jwt: &str) -> Option<Claims> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?).ok()
}

fn bad_id_token(error: ClaimsVerificationError) -> Problem {
    let (fault, remedy) = match error {
        ClaimsVerificationError::InvalidIssuer(_) => ("has a wrong issuer", "have the setting issuer checked"),
        ClaimsVerificationError::InvalidAudience(_) => ("has a wrong audience", "have the provider's client checked"),
        ClaimsVerificationError::SignatureVerification(_) => ("has a wrong signature", "have its keys checked"),
        ClaimsVerificationError::InvalidNonce(_) => ("has a wrong nonce", "sign in again"),
        ClaimsVerificationError::Expired(_) => ("has expired", "have the clocks of both servers checked"),
        _ => ("is not valid", "have the provider's client checked"),
    };
    refused("bad_id_token", format!("the provider's ID token {fault}; {remedy} ({})", causes(&error)))
}

/// For an error of the token endpoint or the device endpoint.
pub(super) fn not_granted<E: ErrorResponse + 'static>(error: RequestTokenError<std::io::Error, E>) -> Problem {
    match error {
        RequestTokenError::ServerResponse(answer) => refused("not_granted", format!("the provider refused: {answer}")),
        // The parser's own message may quote a token.
        RequestTokenError::Parse(error, _) => {
            unavailable(&std::io::Error::other(format!("its answer cannot be read at `{}`", error.path())))
        }
        other => unavailable(&other),
    }
}

/// The caller has not signed in, so only the log has the cause.
pub(super) fn unavailable(error: &dyn Error) -> Problem {
    tracing::warn!(error = causes(error), "cannot use the sign-on provider");
    let detail =
        "the sign-on provider cannot be used just now; try again, or use a token. The server's log has the cause";
    Problem::new(StatusCode::BAD_GATEWAY, "provider_unavailable", detail)
}

fn causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
