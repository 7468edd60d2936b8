//! Reads results with sqlx's own decoding.
//!
//! A statement is `sqlx::query("… ?").bind(value)`, a [`Builder`]'s `build()`, or on the hot path an [`Sql`].
//! sqlx checks each field's type against its column's, and `COUNT(*)` is signed while `SUM()` is a decimal: write
//! `CAST(… AS UNSIGNED)` for an unsigned field.

use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlRow, MySqlTypeInfo, MySqlValueRef};
use sqlx::{AssertSqlSafe, Decode, Encode, Execute, FromRow, MySql, QueryBuilder, Row, SqlSafeStr, SqlStr, Type};
use tickline_core::vocabulary::{Action, JobState, Kind, Reason, Slot, Source, State, Word};

use crate::Result;
use crate::session::{Session, lists};
use crate::sql::Sql;

impl Session {
    /// Every row.
    pub(crate) async fn all<'q, T>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, MySqlRow>,
    {
        Ok(self.fetch(statement).await?.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Runs `statement` on each batch of `values`, given as an `IN` list.
    pub(crate) async fn all_in<T>(&mut self, values: &[&str], statement: impl Fn(Sql) -> Sql) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, MySqlRow>,
    {
        let mut rows = Vec::new();
        for batch in lists(values) {
            rows.append(&mut self.all(statement(batch)).await?);
        }
        Ok(rows)
    }

    /// The first row, if there is one.
    pub(crate) async fn first<'q, T>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Option<T>>
    where
        T: for<'r> FromRow<'r, MySqlRow>,
    {
        Ok(self.fetch(statement).await?.first().map(T::from_row).transpose()?)
    }

    /// The row of a statement that always gives one.
    pub(crate) async fn one<'q, T>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<T>
    where
        T: for<'r> FromRow<'r, MySqlRow>,
    {
        self.first(statement).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// The values of a result that has one column. A number may be of any type that fits.
    pub(crate) async fn values<'q, T>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Vec<T>>
    where
        T: for<'r> Decode<'r, MySql>,
    {
        Ok(self.fetch(statement).await?.iter().map(|row| row.try_get_unchecked(0)).collect::<Result<_, _>>()?)
    }

    /// The first of [`Self::values`], if there is one.
    pub(crate) async fn value<'q, T>(&mut self, statement: impl Execute<'q, MySql> + 'q) -> Result<Option<T>>
    where
        T: for<'r> Decode<'r, MySql>,
    {
        Ok(self.values(statement).await?.into_iter().next())
    }
}

/// A statement whose shape depends on its values.
pub(crate) type Builder = QueryBuilder<MySql>;

/// What can be bound.
pub(crate) trait Value<'v>: Encode<'v, MySql> + Type<MySql> {}
impl<'v, T: Encode<'v, MySql> + Type<MySql>> Value<'v> for T {}

/// Appends our own SQL together with the values that follow it.
pub(crate) trait Clauses {
    fn bind<'v>(&mut self, sql: &'static str, value: impl Value<'v>) -> &mut Self;

    /// Appends nothing for `None`.
    fn bind_some<'v>(&mut self, sql: &'static str, value: Option<impl Value<'v>>) -> &mut Self;

    /// The right side of `IN`. An empty list matches nothing.
    fn bind_list<'v>(&mut self, sql: &'static str, values: impl IntoIterator<Item: Value<'v>>) -> &mut Self;

    /// Keeps `column` to `lines`, unless that is all of them.
    fn among(&mut self, column: &'static str, lines: Option<&[String]>) -> &mut Self;

    /// Keeps the rows that sort after `position` by two columns.
    fn after(&mut self, columns: [&'static str; 2], position: Option<&(String, String)>) -> &mut Self;

    /// Reads one row more than a page holds, which tells whether another page follows.
    fn page(&mut self, order: &'static str, limit: usize) -> &mut Self;

    /// One `SELECT` for each of `items`, of which there must be some, joined by `UNION ALL`.
    fn union<T>(&mut self, items: &[T], select: impl Fn(&mut Self, &T)) -> &mut Self;
}

impl Clauses for Builder {
    fn bind<'v>(&mut self, sql: &'static str, value: impl Value<'v>) -> &mut Self {
        self.push(sql).push_bind(value)
    }

    fn bind_some<'v>(&mut self, sql: &'static str, value: Option<impl Value<'v>>) -> &mut Self {
        value.into_iter().fold(self, |this, value| this.bind(sql, value))
    }

    fn bind_list<'v>(&mut self, sql: &'static str, values: impl IntoIterator<Item: Value<'v>>) -> &mut Self {
        let mut values = values.into_iter();
        match values.next() {
            Some(first) => self.push(sql).bind("(", first),
            None => self.push(sql).push("(NULL"),
        };
        values.fold(self, |this, value| this.bind(",", value)).push(")")
    }

    fn among(&mut self, column: &'static str, lines: Option<&[String]>) -> &mut Self {
        lines.into_iter().fold(self, |this, lines| this.push(" AND ").push(column).bind_list(" IN ", lines))
    }

    fn after(&mut self, [first, second]: [&'static str; 2], position: Option<&(String, String)>) -> &mut Self {
        let Some((one, other)) = position else { return self };
        self.push(" AND (").push(first).bind(" > ", one).push(" OR ").push(first).bind(" = ", one);
        self.push(" AND ").push(second).bind(" > ", other).push(")")
    }

    fn page(&mut self, order: &'static str, limit: usize) -> &mut Self {
        self.push(" ORDER BY ").push(order).bind(" LIMIT ", limit as u64 + 1)
    }

    fn union<T>(&mut self, items: &[T], select: impl Fn(&mut Self, &T)) -> &mut Self {
        for (index, item) in items.iter().enumerate() {
            select(self.push(if index == 0 { "(" } else { " UNION ALL (" }), item);
            self.push(")");
        }
        self
    }
}

impl SqlSafeStr for Sql {
    fn into_sql_str(self) -> SqlStr {
        AssertSqlSafe(self.0).into_sql_str()
    }
}

/// Decodes a [`Word`], as in `#[sqlx(try_from = "Known<State>")] state: State`. An unknown word is an error.
pub(crate) struct Known<W>(pub(crate) W);

impl<W> Type<MySql> for Known<W> {
    fn type_info() -> MySqlTypeInfo {
        <str as Type<MySql>>::type_info()
    }

    fn compatible(column: &MySqlTypeInfo) -> bool {
        <str as Type<MySql>>::compatible(column)
    }
}

impl<W: Word> Decode<'_, MySql> for Known<W> {
    fn decode(value: MySqlValueRef<'_>) -> Result<Self, BoxDynError> {
        let text = <&str as Decode<MySql>>::decode(value)?;
        let unknown = || format!("this version of Tickline does not know the word {text:?}; upgrade it").into();
        W::parse(text.trim_end()).map(Self).ok_or_else(unknown)
    }
}

/// As [`Known`] for a column that may be NULL: `#[sqlx(try_from = "KnownOrNull<Reason>")] reason: Option<Reason>`.
pub(crate) struct KnownOrNull<W>(Option<Known<W>>);

impl<W> Type<MySql> for KnownOrNull<W> {
    fn type_info() -> MySqlTypeInfo {
        Known::<W>::type_info()
    }

    fn compatible(column: &MySqlTypeInfo) -> bool {
        Known::<W>::compatible(column)
    }
}

impl<W: Word> Decode<'_, MySql> for KnownOrNull<W> {
    fn decode(value: MySqlValueRef<'_>) -> Result<Self, BoxDynError> {
        Decode::<MySql>::decode(value).map(Self)
    }
}

impl<W> From<KnownOrNull<W>> for Option<W> {
    fn from(column: KnownOrNull<W>) -> Self {
        column.0.map(|known| known.0)
    }
}

macro_rules! from_known {
    ($($word:ty),+) => {
        $(impl From<Known<$word>> for $word {
            fn from(known: Known<$word>) -> Self {
                known.0
            }
        })+
    };
}
from_known!(Action, JobState, Kind, Reason, Slot, Source, State);
