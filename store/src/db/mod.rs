//! Connections, sessions, statements and migrating.

mod authority;
pub(crate) mod checks;
pub(crate) mod clock;
pub(crate) mod connect;
pub(crate) mod error;
pub(crate) mod grants;
pub(crate) mod migrate;
pub(crate) mod pools;
mod rows;
mod session;
pub(crate) mod signals;
mod sql;

pub(crate) use rows::*;
pub(crate) use session::*;
pub(crate) use sql::*;
