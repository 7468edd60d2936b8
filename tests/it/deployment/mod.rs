//! What a DBA and Kafka's owner are given, tried on servers of the tests' own.

mod authority;
mod bundle;
mod files;
mod grants;
mod oauth;
mod owner;
mod provider;
mod restore;
mod secured;
mod site;
mod topics;
