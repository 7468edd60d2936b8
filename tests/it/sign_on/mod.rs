//! Sign-on against a real provider, and TLS in `serve`.

mod agent;
mod cli;
mod console;
mod keycloak;
mod refusals;
mod rights;
mod sessions;
mod settings;
mod site;
mod tls;
