//! Reads results with sqlx's own decoding.
//!
//! A record derives `FromRow`. Core's types, which know nothing of sqlx, and a few columns that are used on the spot
//! are read with [`by_name`].
//!
//! A statement is `sqlx::query("… ?").bind(value)`, a [`Builder`]'s `build()`, or on the hot path an [`Sql`].
//! `FromRow` checks each field's type against its column's, and `COUNT(*)` is signed while `SUM()` is a decimal:
//! write `CAST(… AS UNSIGNED)` for an unsigned field.

use std::borrow::BorrowMut;

use sqlx::mysql::MySqlRow;
use sqlx::{AssertSqlSafe, Decode, Encode, Execute, FromRow, MySql, QueryBuilder, Row, SqlSafeStr, SqlStr, Type};
use tickline_core::definition::JobId;
use tickline_core::vocabulary::Word;

use super::session::{Session, lists};
use super::sql::{Raw, Sql, sql};
use crate::Result;

pub(crate) trait FromColumns: for<'r> FromRow<'r, MySqlRow> {}
impl<T: for<'r> FromRow<'r, MySqlRow>> FromColumns for T {}

pub(crate) trait FromColumn: for<'r> Decode<'r, MySql> {}
impl<T: for<'r> Decode<'r, MySql>> FromColumn for T {}

impl Session {
    /// Every row.
    pub(crate) async fn all<'q, T: FromColumns>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Vec<T>> {
        self.map(statement, |row| Ok(T::from_row(row)?)).await
    }

    /// What `read` makes of each row.
    pub(crate) async fn map<'q, T>(
        &mut self,
        statement: impl Execute<'q, MySql> + 'q,
        read: impl Fn(&MySqlRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fetch(statement).await?.iter().map(read).collect()
    }

    /// As [`Self::map`], running `statement` on each batch of `values`, given as an `IN` list.
    pub(crate) async fn map_in<T, Rows: Default + Extend<T>>(
        &mut self,
        values: &[impl AsRef<str>],
        statement: impl Fn(Sql) -> Sql,
        read: impl Fn(&MySqlRow) -> Result<T>,
    ) -> Result<Rows> {
        let mut rows = Rows::default();
        for batch in lists(values) {
            rows.extend(self.map(statement(batch), &read).await?);
        }
        Ok(rows)
    }

    /// The first row, if there is one.
    pub(crate) async fn first<'q, T: FromColumns>(
        &mut self,
        statement: impl Execute<'q, MySql> + 'q,
    ) -> Result<Option<T>> {
        Ok(self.fetch(statement).await?.first().map(T::from_row).transpose()?)
    }

    /// The row of a statement that always gives one.
    pub(crate) async fn one<'q, T: FromColumns>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<T> {
        self.first(statement).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// The values of a result that has one column. A number may be of any type that fits.
    pub(crate) async fn values<'q, T: FromColumn>(
        &mut self,
        statement: impl Execute<'q, MySql> + 'q,
    ) -> Result<Vec<T>> {
        Ok(self.fetch(statement).await?.iter().map(|row| row.try_get_unchecked(0)).collect::<Result<_, _>>()?)
    }

    /// The first of [`Self::values`], if there is one.
    pub(crate) async fn value<'q, T: FromColumn>(
        &mut self,
        statement: impl Execute<'q, MySql> + 'q,
    ) -> Result<Option<T>> {
        Ok(self.values(statement).await?.into_iter().next())
    }
}

/// Reads a row's columns by name. A number may be of any type that fits.
pub(crate) trait Named {
    fn named<'r, T: Decode<'r, MySql>>(&'r self, column: &str) -> Result<T>;

    /// An unknown word is an error.
    fn word<W: Word>(&self, column: &str) -> Result<W> {
        known_word(column, self.named(column)?)
    }

    fn word_or_null<W: Word>(&self, column: &str) -> Result<Option<W>> {
        self.named::<Option<&str>>(column)?.map(|text| known_word(column, text)).transpose()
    }

    fn job_id(&self) -> Result<JobId> {
        Ok(JobId { line: self.named("line")?, name: self.named("name")? })
    }
}

impl Named for MySqlRow {
    fn named<'r, T: Decode<'r, MySql>>(&'r self, column: &str) -> Result<T> {
        Ok(self.try_get_unchecked(column)?)
    }
}

fn known_word<W: Word>(column: &str, text: &str) -> Result<W> {
    W::parse(text.trim_end()).ok_or_else(|| {
        let source = format!("this version of Tickline does not know the word {text:?}; upgrade it").into();
        sqlx::Error::ColumnDecode { index: format!("{column:?}"), source }.into()
    })
}

/// A reader for [`Session::map`]: of a struct whose fields are named as their columns, or of some columns as a tuple.
macro_rules! by_name {
    ($type:ident { $($field:ident),+ $(,)? }) => {
        |row: &sqlx::mysql::MySqlRow| -> $crate::Result<$type> {
            Ok($type { $($field: $crate::db::Named::named(row, stringify!($field))?),+ })
        }
    };
    ($($column:ident),+) => {
        |row: &sqlx::mysql::MySqlRow| Ok(($($crate::db::Named::named(row, stringify!($column))?),+))
    };
}
pub(crate) use by_name;

/// A time that users can write. The zero date, which a session without strict mode can store and sqlx cannot decode,
/// reads as the start of 1970.
pub(crate) fn no_zero_date(column: &'static str) -> Sql {
    sql!("GREATEST({}, TIMESTAMP '1970-01-01 00:00:00')", Raw(column))
}

/// A statement whose shape depends on its values.
pub(crate) type Builder = QueryBuilder<MySql>;

/// What can be bound.
pub(crate) trait Value<'v>: Encode<'v, MySql> + Type<MySql> {}
impl<'v, T: Encode<'v, MySql> + Type<MySql>> Value<'v> for T {}

/// Appends our own SQL together with the values that follow it.
pub(crate) trait Clauses: BorrowMut<Builder> {
    fn bind<'v>(&mut self, sql: &'static str, value: impl Value<'v>) -> &mut Builder {
        self.borrow_mut().push(sql).push_bind(value)
    }

    /// Appends nothing for `None`.
    fn bind_some<'v>(&mut self, sql: &'static str, value: Option<impl Value<'v>>) -> &mut Builder {
        value.into_iter().fold(self.borrow_mut(), |this, value| this.bind(sql, value))
    }

    /// The right side of `IN`. An empty list matches nothing.
    fn bind_list<'v>(&mut self, sql: &'static str, values: impl IntoIterator<Item: Value<'v>>) -> &mut Builder {
        let mut values = values.into_iter();
        let Some(first) = values.next() else { return self.borrow_mut().push(sql).push("(NULL)") };
        values.fold(self.borrow_mut().push(sql).bind("(", first), |this, value| this.bind(",", value)).push(")")
    }

    /// Keeps `column` to `lines`, unless that is all of them.
    fn among(&mut self, column: &'static str, lines: Option<&[String]>) -> &mut Builder {
        lines
            .into_iter()
            .fold(self.borrow_mut(), |this, lines| this.push(" AND ").push(column).bind_list(" IN ", lines))
    }

    /// Keeps the rows that sort after `position` by two columns.
    fn after(&mut self, [first, second]: [&'static str; 2], position: Option<&(String, String)>) -> &mut Builder {
        let Some((one, other)) = position else { return self.borrow_mut() };
        self.borrow_mut().push(" AND (").push(first).bind(" > ", one).push(" OR ").push(first).bind(" = ", one);
        self.borrow_mut().push(" AND ").push(second).bind(" > ", other).push(")")
    }

    /// Reads one row more than a page holds, which tells whether another page follows.
    fn page(&mut self, order: &'static str, limit: usize) -> &mut Builder {
        self.borrow_mut().push(" ORDER BY ").push(order).bind(" LIMIT ", limit as u64 + 1)
    }

    /// One `SELECT` for each of `items`, of which there must be some, joined by `UNION ALL`.
    fn union<T>(&mut self, items: &[T], select: impl Fn(&mut Builder, &T)) -> &mut Builder {
        for (index, item) in items.iter().enumerate() {
            select(self.borrow_mut().push(if index == 0 { "(" } else { " UNION ALL (" }), item);
            self.borrow_mut().push(")");
        }
        self.borrow_mut()
    }
}

impl Clauses for Builder {}

impl SqlSafeStr for Sql {
    fn into_sql_str(self) -> SqlStr {
        AssertSqlSafe(self.0).into_sql_str()
    }
}
