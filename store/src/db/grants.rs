//! The accounts and rights that a DBA is asked for, as SQL. The tables come from the migrations themselves.

use tickline_migrations::ALL;
use xxhash_rust::xxh3::xxh3_64;

const BOOKKEEPING: &str = "tickline_migrations";
const READ_WRITE: &str = "SELECT, INSERT, UPDATE, DELETE";
/// Without `id`, whose whole range a team could use up for every line, and without `also_lines`.
const ASK: &str = "SELECT, INSERT (line, name, action, run_key, from_at, to_at, requested_by, latest, payload, note, \
    fire_at, whole_workflow)";
/// What a team sees of its line, and what it may do there.
const TEAM_VIEWS: [(&str, &str); 6] = [
    ("jobs", READ_WRITE),
    ("requests", ASK),
    ("run_history", "SELECT"),
    ("attempt_history", "SELECT"),
    ("job_versions", "SELECT"),
    ("workers", "SELECT"),
];
/// The tables behind those.
const BEHIND_TEAM_VIEWS: [&str; 5] = ["runs", "attempts", "logs", "versions", "heartbeats"];
const USER_CHARS: usize = 32;
/// What a view's name leaves for the line.
const LINE_CHARS_IN_VIEW: usize = 34;

/// Writes scripts that are safe to run twice. Every name is quoted.
pub struct Grants<'a> {
    pub database: &'a str,
    /// Starts the name of every account; at most 16 characters.
    pub user_prefix: &'a str,
    /// Where the accounts may connect from, as MySQL writes it.
    pub host: &'a str,
}

impl Grants<'_> {
    /// For `tickline migrate`. It can be run before any table exists.
    pub fn migrate(&self) -> String {
        let user = self.account("migrate");
        let tables = tables().map(|table| self.grant(&format!("CREATE, ALTER, INDEX, {READ_WRITE}"), table, &user));
        let views = views().map(|view| self.grant("CREATE, CREATE VIEW, DROP, SELECT", view, &user));
        login("For `tickline migrate`.", &user) + &tables.chain(views).collect::<String>()
    }

    /// For `tickline serve`, and the commands that read or change jobs.
    pub fn services(&self) -> String {
        let user = self.account("service");
        let rights = |table| if table == BOOKKEEPING { "SELECT" } else { READ_WRITE };
        let tables = tables().map(|table| self.grant(rights(table), table, &user));
        let views = views().map(|view| self.grant("SELECT", view, &user));
        login("For `tickline serve`. The tables must exist.", &user) + &tables.chain(views).collect::<String>()
    }

    /// An account with no right on any table, and views that show it one line. `line` must be a line's name.
    pub fn team(&self, line: &str) -> String {
        let word = line.replace('-', "_");
        let (user, owner) = (self.account(&format!("team_{word}")), self.account("views"));
        let mut script = format!(
            "-- The teams' views run with this account's rights. It never logs in; keep it as long as they exist.\n\
             CREATE USER IF NOT EXISTS {owner} ACCOUNT LOCK;\n"
        );
        for (source, rights) in TEAM_VIEWS.into_iter().chain(BEHIND_TEAM_VIEWS.map(|table| (table, "SELECT"))) {
            let rights = if rights == ASK { "SELECT, INSERT" } else { rights };
            script += &self.grant(rights, &format!("tickline_{source}"), &owner);
        }
        script += &format!("\n{}", login(&format!("For the team of the line {line}."), &user));
        for (source, rights) in TEAM_VIEWS {
            let view = format!("tickline_team_{}_{source}", fit(&word, LINE_CHARS_IN_VIEW));
            script += &format!(
                "CREATE OR REPLACE DEFINER = {owner} SQL SECURITY DEFINER VIEW {} AS\n  \
                 SELECT * FROM {} WHERE line = '{line}'{};\n{}",
                self.table(&view),
                self.table(&format!("tickline_{source}")),
                if rights == "SELECT" { "" } else { " WITH CHECK OPTION" },
                self.grant(rights, &view, &user)
            );
        }
        script
    }

    fn account(&self, role: &str) -> String {
        format!("{}@{}", quoted(&fit(&format!("{}_{role}", self.user_prefix), USER_CHARS)), quoted(self.host))
    }

    fn table(&self, name: &str) -> String {
        format!("{}.{}", quoted(self.database), quoted(name))
    }

    fn grant(&self, rights: &str, table: &str, account: &str) -> String {
        format!("GRANT {rights} ON {} TO {account};\n", self.table(table))
    }
}

fn login(purpose: &str, account: &str) -> String {
    format!(
        "-- {purpose} A new account is locked until you run:\n\
         --   ALTER USER {account} IDENTIFIED BY '...' REQUIRE SSL ACCOUNT UNLOCK;\n\
         CREATE USER IF NOT EXISTS {account} ACCOUNT LOCK;\n"
    )
}

fn tables() -> impl Iterator<Item = &'static str> {
    std::iter::once(BOOKKEEPING).chain(super::checks::tables().map(|(table, _)| table))
}

fn views() -> impl Iterator<Item = &'static str> {
    let heads = ALL.iter().flat_map(|migration| migration.sql.lines()).filter(|line| line.starts_with("CREATE "));
    heads.filter_map(|head| head.split_once(" VIEW ")?.1.split_whitespace().next())
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// `name`, or its start and a hash. The `$` is in no line's name, so no line can be named to match another's.
fn fit(name: &str, chars: usize) -> String {
    if name.chars().count() <= chars {
        return name.to_owned();
    }
    format!("{}${:010x}", name.chars().take(chars - 11).collect::<String>(), xxh3_64(name.as_bytes()) >> 24)
}
