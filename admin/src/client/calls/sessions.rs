//! The sessions of people who have signed in.

use tickline_store::admin::PersonSession;

use super::*;

calls! {
    sessions() -> Page<PersonSession> = GET ["sessions"];
    end_sessions(name: &str) -> () = DELETE ["sessions", name];
}
