//! A private, real MySQL and Apache Kafka, with no Docker. Internal to Tickline.
//!
//! [`Stack`] starts both for `tickline dev`. [`Mysql`] and [`Kafka`] start one each, and can be stopped, killed and
//! restarted on the same ports. [`testing`] shares one of each among the tests of a process.
//!
//! The servers listen on loopback only. They end when their handle is dropped, or when this process ends in any way.
//! They have process groups of their own, so a Ctrl-C reaches this process alone, which can drain before it stops them.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TICKLINE_MYSQLD` | The `mysqld` or `mariadbd` to use, or `micromamba` for MySQL 8.4 whatever is installed |
//! | `TICKLINE_DEV_MYSQL_VERSION` | The MySQL that micromamba fetches, such as `8.0`, unless a program is named |
//! | `TICKLINE_DEV_KAFKA_VERSION` | The Kafka that Maven fetches, such as `3.9.2`, whatever `KAFKA_HOME` says |
//! | `KAFKA_HOME` | An unpacked Apache Kafka 4.x, in place of the one that Maven fetches |
//! | `JAVA_HOME` | The Java that runs Kafka, in place of the one on `PATH` |
//! | `TICKLINE_CACHE_DIR` | Where downloads go, in place of `tickline` in the user's cache folder |

mod cache;
mod data_dir;
mod host;
mod kafka;
mod mysql;
mod ports;
mod process;
mod stack;
pub mod testing;

pub use host::shell_word;
pub use kafka::{Kafka, KafkaOptions, Listener};
pub use mysql::{Mysql, MysqlOptions};
pub use ports::{free_port, is_port_free};
pub use stack::Stack;
