//! The command line through `--server`, against a real `serve`, with no database URL.

mod choice;
mod commands;
mod failures;
mod files;

use std::process::{Command, Stdio};

use crate::operate::{Ran, address, tickline};
use crate::rig::{Process, Rig};

struct Site {
    /// Before `rig`, so that its log is still there when it is dropped.
    server: Process,
    rig: Rig,
    url: String,
}

impl Site {
    async fn new(roles: &str) -> Self {
        let rig = Rig::new().await;
        let server = rig.serve(&["--role", roles]);
        Self { url: format!("http://{}", address(&server).await), server, rig }
    }

    /// `words` are those after `tickline token create`.
    async fn token(&self, words: &str) -> String {
        let words: Vec<&str> = ["token", "create"].into_iter().chain(words.split(' ')).collect();
        tickline(&self.rig, &words).await.success().trim().to_owned()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.rig.dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// `tickline WORDS` with only these variables, and a home folder of its own.
    fn command(&self, variables: &[(&str, &str)], words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tickline"));
        command.args(words.split(' ')).current_dir(self.rig.dir.path()).stdin(Stdio::null());
        command.env_clear().env("HOME", self.rig.dir.path()).envs(variables.iter().copied());
        command
    }

    async fn with(&self, variables: &[(&str, &str)], words: &str) -> Ran {
        Ran::of(self.command(variables, words)).await
    }

    async fn run(&self, token: &str, words: &str) -> Ran {
        self.with(&[("TICKLINE_SERVER", &self.url), ("TICKLINE_TOKEN", token)], words).await
    }

    async fn local(&self, words: &str) -> Ran {
        self.with(&[("TICKLINE_DATABASE_URL", self.rig.database.url())], words).await
    }
}
