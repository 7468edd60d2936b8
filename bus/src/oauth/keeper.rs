//! One thread for each login, which gets its tokens and gives them to all of its clients.

use std::ffi::{CStr, CString};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::bindings as sys;
use tokio::runtime::{Builder, Runtime};

use super::Login;
use super::source::COMMAND_TIMEOUT;
use crate::diagnostics::emit;
use crate::{Error, lock, spawn_thread};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A token that Kafka refuses is replaced at this age, as it may have been revoked or its key withdrawn.
const REPLACE_REFUSED_AFTER: Duration = Duration::from_secs(10);
/// What librdkafka is told of each token's end, in milliseconds since 1970. It uses that only to ask for the next, by
/// an event that would pile up in a client that is never polled.
const NEVER: i64 = 1 << 45;

/// A keeper's thread takes it out of this list, and ends, once nothing else refers to it.
static KEEPERS: Mutex<Vec<Keeper>> = Mutex::new(Vec::new());

/// Keeps a login's token fresh for as long as a clone exists.
#[derive(Clone)]
pub(crate) struct Keeper(Arc<Shared>);

struct Shared {
    login: Login,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// With its end.
    token: Option<(CString, Instant)>,
    /// Why the last try gave no token.
    failure: Option<Error>,
    is_refused: bool,
    clients: Vec<Client>,
}

/// Alive for as long as it is among a keeper's clients.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Client(*mut sys::rd_kafka_t);

// SAFETY: librdkafka's handles may be used from any thread.
unsafe impl Send for Client {}
// SAFETY: as above.
unsafe impl Sync for Client {}

/// A client gets tokens until this is dropped.
pub(crate) struct Supply(Keeper, Client);

impl Drop for Supply {
    fn drop(&mut self) {
        lock(&self.0.0.state).clients.retain(|client| *client != self.1);
    }
}

impl Keeper {
    /// Does not wait for a token.
    pub(crate) fn of(login: Login) -> Result<Self, Error> {
        let mut keepers = lock(&KEEPERS);
        if let Some(keeper) = keepers.iter().find(|keeper| keeper.0.login == login) {
            return Ok(keeper.clone());
        }
        let keeper = Self(Arc::new(Shared { login, state: Mutex::default(), changed: Condvar::new() }));
        let own = keeper.clone();
        spawn_thread("kafka-tokens", move || own.keep())?;
        keepers.push(keeper.clone());
        Ok(keeper)
    }

    /// # Safety
    /// `client` outlives the result.
    pub(crate) unsafe fn supply(self, client: *mut sys::rd_kafka_t) -> Supply {
        let (mut state, client) = (lock(&self.0.state), Client(client));
        state.clients.push(client);
        if let Some((token, _)) = &state.token {
            self.give(client, token);
        }
        drop(state);
        Supply(self, client)
    }

    /// Blocks until the source has been tried once.
    pub(crate) fn wait_for_token(&self) -> Result<(), Error> {
        let is_untried = |state: &mut State| state.token.is_none() && state.failure.is_none();
        let patience = COMMAND_TIMEOUT + Duration::from_secs(2);
        let waited = self.0.changed.wait_timeout_while(lock(&self.0.state), patience, is_untried);
        if waited.unwrap_or_else(PoisonError::into_inner).1.timed_out() {
            return Err(Error::transient("cannot get a token for Kafka: its source does not answer"));
        }
        self.lack().map_or(Ok(()), Err)
    }

    /// Why there is no token that is still good.
    pub(crate) fn lack(&self) -> Option<Error> {
        let state = lock(&self.0.state);
        state.failure.clone().filter(|_| state.token.as_ref().is_none_or(|(_, end)| *end <= Instant::now()))
    }

    pub(crate) fn note_refusal(&self) {
        lock(&self.0.state).is_refused = true;
        self.0.changed.notify_all();
    }

    fn keep(self) {
        let (mut runtime, mut retry) = (None, FIRST_RETRY);
        loop {
            let wait = match self.renew(&mut runtime) {
                Ok(wait) => {
                    retry = FIRST_RETRY;
                    wait
                }
                Err(error) => {
                    let mut state = lock(&self.0.state);
                    // Before the first token, whoever waits for it reports the error.
                    emit(state.token.is_some() || state.failure.is_some(), "TOKEN", &format!("{error}; trying again"));
                    state.failure = Some(error);
                    let next = (retry * 2).min(LONGEST_RETRY);
                    std::mem::replace(&mut retry, next)
                }
            };
            self.0.changed.notify_all();
            self.sleep(wait);
            let mut keepers = lock(&KEEPERS);
            // The list's and this thread's.
            if Arc::strong_count(&self.0) <= 2 {
                keepers.retain(|keeper| !Arc::ptr_eq(&keeper.0, &self.0));
                break;
            }
        }
        runtime.into_iter().for_each(Runtime::shutdown_background);
    }

    /// Tells how long to wait until the next time.
    fn renew(&self, runtime: &mut Option<Runtime>) -> Result<Duration, Error> {
        let runtime = match runtime {
            Some(runtime) => runtime,
            none => {
                let built = Builder::new_current_thread().enable_all().build();
                none.insert(built.map_err(|error| Error::transient(format!("cannot get a token for Kafka: {error}")))?)
            }
        };
        let (token, wait) = runtime.block_on(self.0.login.source.fetch())?;
        let mut state = lock(&self.0.state);
        if state.token.as_ref().is_none_or(|(last, _)| *last != token.value) {
            state.clients.iter().for_each(|client| self.give(*client, &token.value));
        }
        (state.token, state.is_refused) = (Some((token.value, Instant::now() + token.life)), false);
        if state.failure.take().is_some() {
            tracing::info!("got a token for Kafka again");
        }
        Ok(wait)
    }

    fn sleep(&self, wait: Duration) {
        let least = wait.min(REPLACE_REFUSED_AFTER);
        std::thread::sleep(least);
        drop(self.0.changed.wait_timeout_while(lock(&self.0.state), wait - least, |state| !state.is_refused));
    }

    /// The state must be locked, with `client` in it.
    fn give(&self, client: Client, token: &CStr) {
        let mut extensions: Vec<_> = self.0.login.extensions.iter().map(|text| text.as_ptr()).collect();
        // Its reason for refusing would quote the token, so it gets no room for one.
        let mut why = [0; 1];
        // SAFETY: the client is alive, since its `Supply` cannot take it out meanwhile. librdkafka copies the strings.
        let code = unsafe {
            sys::rd_kafka_oauthbearer_set_token(
                client.0,
                token.as_ptr(),
                NEVER,
                c"tickline".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                why.as_mut_ptr(),
                why.len(),
            )
        };
        if code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
            emit(true, "TOKEN", &format!("the Kafka client did not take its token: {code:?}"));
        }
    }
}
