//! What can go wrong in the store, and which of it heals by itself.

use sqlx::mysql::MySqlDatabaseError;
use tickline_core::definition::Definition;
use tickline_core::table::Table;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const DUPLICATE_KEY: u16 = 1062;
pub(crate) const NO_SUCH_TABLE: u16 = 1146;
pub(crate) const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
/// `read_only`, a binary log of statements, and `innodb_read_only` in two ways.
const SERVER_IS_UNFIT: [u16; 4] = [1290, 1665, 1836, 1874];

/// A failed operation. It changed nothing, unless the connection broke during its commit.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Names the cause and the remedy, and never the password.
    #[error("{0}")]
    Setup(String),
    #[error("MySQL: {0}")]
    Database(sqlx::Error),
    #[error("MySQL did not answer in time")]
    Timeout,
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl Error {
    /// Another transaction was in the way; trying again at once is right, and it is no news.
    pub fn is_conflict(&self) -> bool {
        matches!(self.number(), Some(DEADLOCK | LOCK_WAIT_TIMEOUT | DUPLICATE_KEY))
    }

    /// MySQL refused a value, and always will.
    pub fn is_bad_data(&self) -> bool {
        self.server().and_then(MySqlDatabaseError::code).is_some_and(|state| state.starts_with("22"))
    }

    /// A row with that key is there already.
    pub fn is_duplicate(&self) -> bool {
        self.number() == Some(DUPLICATE_KEY)
    }

    /// Why the server refused a value, for people. The name of a constraint is a sentence.
    pub fn refusal(&self) -> Option<String> {
        const CHECK_FAILED: [u16; 2] = [3819, 4025];
        let Self::Database(sqlx::Error::Database(error)) = self else { return None };
        if self.number().is_some_and(|number| CHECK_FAILED.contains(&number)) {
            let rule = error.message().split(['\'', '`']).find_map(|part| part.strip_prefix("tickline_"));
            // A constraint that the database's owner has added.
            let Some(rule) = rule else { return Some(error.message().to_owned()) };
            let others = ["from_at", "to_at", "fire_once", "catch_up", "run_key"];
            let words =
                Definition::COLUMNS.iter().chain(Table::Lines.columns()).map(|column| column.name).chain(others);
            return Some(words.fold(rule.replace('_', " "), |rule, word| rule.replace(&word.replace('_', " "), word)));
        }
        self.is_bad_data().then(|| error.message().trim_end_matches(" at row 1").to_owned())
    }

    /// The server takes none of Tickline's writes.
    pub(crate) fn is_from_unfit_server(&self) -> bool {
        self.number().is_some_and(|number| SERVER_IS_UNFIT.contains(&number))
    }

    pub(crate) fn number(&self) -> Option<u16> {
        self.server().map(MySqlDatabaseError::number)
    }

    fn server(&self) -> Option<&MySqlDatabaseError> {
        let Self::Database(sqlx::Error::Database(error)) = self else { return None };
        error.try_downcast_ref()
    }
}

/// Why a server that answers can run no job. The text gives the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("MySQL is read-only; point the database URL at the primary")]
    ReadOnly,
    #[error("MySQL has binlog_format=STATEMENT, and so refuses Tickline's writes; set binlog_format to ROW or MIXED")]
    StatementLog,
}
