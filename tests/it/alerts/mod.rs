//! Alerts, against loopback stand-ins for their receivers.

mod channels;
mod on_call;
pub(crate) mod receivers;
mod watching;
