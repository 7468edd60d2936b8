//! Which of a server, the database and a kept login a command uses.

use super::Site;

const SERVER: &str = "TICKLINE_SERVER";
const TOKEN: &str = "TICKLINE_TOKEN";
const DATABASE: &str = "TICKLINE_DATABASE_URL";

impl Site {
    /// Makes a change, and gives the name that it was recorded under, or `cli`, and the standard error.
    async fn acts_as(&self, variables: &[(&str, &str)], flags: &str) -> (String, String) {
        let ran = self.with(variables, format!("line update a --retention 1d {flags}").trim()).await;
        let said = ran.err.clone();
        ran.success();
        let by = self.rig.value("SELECT changed_by FROM tickline_changes ORDER BY id DESC LIMIT 1").await;
        (if by.starts_with("cli:") { "cli".to_owned() } else { by }, said)
    }

    fn keep_login(&self, token: &str) {
        let url = &self.url;
        self.write(".config/tickline/logins.toml", format!("last = '{url}/'\n[tokens]\n'{url}/' = '{token}'"));
    }
}

#[tokio::test]
async fn a_flag_beats_a_variable_beats_the_file_and_a_tie_goes_to_the_server() {
    let site = Site::new("admin").await;
    let (url, database, token) = (&*site.url, site.rig.database.url(), site.token("t").await);
    site.write("server.toml", format!("server = '{url}'\ntoken = '{}'", site.token("filed").await));
    site.write("database.toml", format!("database_url = '{database}'"));
    site.write("token", format!("{token}\n"));
    let all = [(SERVER, url), (TOKEN, &*token), (DATABASE, database)];
    let (server_flag, database_flag) = (format!("--server {url}"), format!("--database-url {database}"));
    for (variables, flags, who, note) in [
        (&all[..], "", "token:t", "the server is used"),
        (&all, &database_flag, "cli", ""),
        (&all[1..], &server_flag, "token:t", ""),
        (&all[1..], "", "cli", "TICKLINE_TOKEN needs TICKLINE_SERVER"),
        (&all[..2], "--config database.toml", "token:t", ""),
        (&all[2..], "--config server.toml", "cli", ""),
        (&[], "--config server.toml", "token:filed", ""),
        (&[], &format!("{server_flag}/api/v1/ --token {token}"), "token:t", ""),
        (&[], &format!("{server_flag}/#/jobs --token {token}"), "token:t", ""),
        (&[(SERVER, url), ("TICKLINE_TOKEN_FILE", "token")], "", "token:t", ""),
    ] {
        let (by, said) = site.acts_as(variables, flags).await;
        assert!(by == who && said.contains(note) && said.is_empty() == note.is_empty(), "{flags}: {by}, {said}");
    }
    let before_the_verb = format!("line {database_flag} update a --retention 2d");
    assert_eq!(site.with(&[(SERVER, url)], &before_the_verb).await.code, Some(0));
    site.with(&all[2..], &format!("job list --token {token}")).await.fails(2, "no server");
    site.with(&all[2..], "job list --server=").await.fails(2, "--server is empty");
    let elsewhere = format!("job list --config server.toml --server {}", url.replace("127.0.0.1", "localhost"));
    site.with(&[], &elsewhere).await.fails(7, "needs a token");
}

#[tokio::test]
async fn a_kept_login_serves_only_its_own_server_and_only_when_nothing_else_is_set() {
    let site = Site::new("admin").await;
    let (url, database, token) = (&*site.url, site.rig.database.url(), site.token("t").await);
    site.with(&[], "job list").await.fails(1, "no database is set");
    site.keep_login(&site.token("kept").await);
    site.write("database.toml", format!("database_url = '{database}'"));
    for (variables, flags, who) in [
        (&[][..], "", "token:kept"),
        (&[(SERVER, url)], "", "token:kept"),
        (&[(SERVER, url), (TOKEN, &token)], "", "token:t"),
        (&[(DATABASE, database)], "", "cli"),
        (&[], "--config database.toml", "cli"),
    ] {
        assert_eq!(site.acts_as(variables, flags).await, (who.to_owned(), String::new()), "{variables:?} {flags}");
    }
    let other_name = url.replace("127.0.0.1", "localhost");
    for (variables, code, words) in [
        (&[(DATABASE, "")][..], 1, "no database is set"),
        (&[(SERVER, "")], 1, "no database is set"),
        (&[(SERVER, url), (TOKEN, "")], 7, "is empty"),
        (&[(TOKEN, &token)], 2, "no server"),
        (&[(SERVER, &other_name)], 7, "needs a token"),
    ] {
        site.with(variables, "job list").await.fails(code, words);
    }
    site.local("token revoke kept").await.success();
    site.with(&[], "job list").await.fails(7, "tickline login");
    site.keep_login("tkl_secret'");
    let damaged = site.with(&[], "job list").await;
    assert!(!damaged.err.contains("tkl_secret"), "{}", damaged.err);
    damaged.fails(1, "logins.toml is damaged");
    site.local("job list").await.success();
}
