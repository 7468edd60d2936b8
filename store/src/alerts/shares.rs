//! Reads a bounded number of rows from several lines, so that one line's flood hides nothing of another's.

use sqlx::FromRow;
use sqlx::mysql::MySqlRow;

use crate::Result;
use crate::db::{Builder, Clauses, Session};

/// What a line gets, however many others have a flood.
const LEAST_SHARE: usize = 50;

/// Each line's rows, or its first.
#[derive(Debug)]
pub struct Shares<T> {
    pub rows: Vec<T>,
    /// The lines that may have more.
    pub cut_lines: Vec<String>,
}

impl<T> From<Vec<T>> for Shares<T> {
    fn from(rows: Vec<T>) -> Self {
        Self { rows, cut_lines: Vec::new() }
    }
}

impl Session {
    /// `select` must order by line, and gets its `LIMIT` here. The share halves each time that it is used up.
    pub(super) async fn in_shares<T: for<'r> FromRow<'r, MySqlRow>>(
        &mut self,
        lines: &[&str],
        mut share: usize,
        select: impl Fn(&[&str]) -> Builder,
        line_of: impl Fn(&T) -> &String,
    ) -> Result<Shares<T>> {
        let (mut left, mut shares) = (lines.to_vec(), Shares::from(Vec::new()));
        while !left.is_empty() {
            let mut select = select(&left);
            let mut rows: Vec<T> = self.all(select.bind(" LIMIT ", share as u64).build()).await?;
            match rows.get(share - 1).map(|last| line_of(last).clone()) {
                None => left.clear(),
                Some(last) if *line_of(&rows[0]) == last => {
                    left.retain(|line| **line > *last);
                    shares.cut_lines.push(last);
                }
                // The last line got only what the others left, so it is read again.
                Some(last) => {
                    left.retain(|line| **line >= *last);
                    rows.retain(|row| *line_of(row) != last);
                }
            }
            shares.rows.append(&mut rows);
            share = (share / 2).max(LEAST_SHARE);
        }
        Ok(shares)
    }
}
