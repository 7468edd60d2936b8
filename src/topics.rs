//! `tickline topics`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use tickline_bus::{TopicSpec, bridge_topic, min_in_sync};
use tickline_devstack::shell_word;
use tickline_schemas::Topics;
use tickline_service::records::all_topics;

use crate::settings::{Connection, line_name};
use crate::stdout::print;

/// The default of `tickline_lines.partitions`.
const PARTITIONS: u32 = 12;
/// For a cluster that cannot be asked.
const REPLICAS: u32 = 3;
const ERRORS_SHOWN: usize = 10;
const HEAD: &str = "#!/bin/sh
# Tickline's topics and ACLs. Safe to run twice. Kafka's tools must be on PATH, and get this script's arguments:
#   sh topics.sh --bootstrap-server HOST:PORT --command-config admin.properties
set -eu
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Create nothing: print a script of topics, groups and ACLs for Kafka's own tools
    #[arg(long)]
    print: bool,
    /// A line, which need not exist yet; may be repeated [default: those in the database, if one is set]
    #[arg(long, value_parser = line_name)]
    line: Vec<String>,
    /// Add the topic of `tickline bridge xxl-job`, and the user PREFIX-bridge, which may work for all these lines
    #[arg(long)]
    bridge: bool,
    /// Copies of each topic [default: one on each broker, up to 3; 3 if no Kafka is set]
    #[arg(long, requires = "print", value_parser = clap::value_parser!(u32).range(1..=32))]
    replicas: Option<u32>,
    /// Starts the names of the Kafka users: PREFIX-service and PREFIX-worker-LINE [default: the topic prefix]
    #[arg(long, requires = "print", value_name = "PREFIX")]
    user_prefix: Option<String>,
    /// Leave out the ACL that lets the services create and grow topics
    #[arg(long, env = "TICKLINE_NO_CREATE_TOPICS", value_parser = clap::builder::FalseyValueParser::new())]
    no_create_topics: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let (connection, topics) = (&args.connection, args.connection.topics()?);
    let mut lines: BTreeMap<String, u32> = args.line.iter().map(|line| (line.clone(), PARTITIONS)).collect();
    if connection.database_url_if_set()?.is_some() {
        let known =
            connection.store().await.context("reading the lines; unset the database URL to go by --line alone")?;
        let wanted =
            known.lines().await?.into_iter().filter(|line| args.line.is_empty() || args.line.contains(&line.name));
        lines.extend(wanted.map(|line| (line.name, line.partitions)));
    }
    let mut specs = all_topics(&topics, &lines);
    specs.extend(args.bridge.then(|| bridge_topic(&topics)));
    if !args.print {
        let errors = connection.cluster().await?.provide(&specs).await?;
        let shown: String = errors.values().take(ERRORS_SHOWN).map(|error| format!("\n  {error}")).collect();
        let more = if errors.len() > ERRORS_SHOWN { "\n  ..." } else { "" };
        ensure!(errors.is_empty(), "all but {} of {} topics exist:{shown}{more}", errors.len(), specs.len());
        return print(&format!("All {} topics exist.\n", specs.len()));
    }
    let replicas = match args.replicas {
        Some(replicas) => replicas,
        None if !connection.has_kafka()? => REPLICAS,
        None => connection.cluster().await.context("counting brokers; --replicas does without")?.replicas().await?,
    };
    let users = args.user_prefix.as_deref().unwrap_or(topics.prefix());
    let mut script = format!("{HEAD}\n");
    script.extend(specs.iter().map(|spec| create(spec, replicas)));
    script += &service_acls(&topics, users, !args.no_create_topics && !connection.file()?.no_create_topics);
    script.extend(lines.keys().map(|line| worker_acls(&topics, users, line)));
    script.extend(args.bridge.then(|| bridge_acls(&topics, users, lines.keys())));
    print(&script)
}

/// Some clusters forbid small segments, so a topic that asks for them is tried again without.
fn create(spec: &TopicSpec, replicas: u32) -> String {
    let command = |left_out: &str| {
        let config = spec.config.iter().filter(|(name, _)| *name != left_out);
        let config: String = config.map(|(name, value)| format!(" --config {name}={value}")).collect();
        format!(
            "kafka-topics.sh \"$@\" --create --if-not-exists --topic {} --partitions {} --replication-factor {replicas} \\\n  \
             --config min.insync.replicas={}{config}",
            shell_word(&spec.name),
            spec.partitions,
            min_in_sync(replicas)
        )
    };
    let (whole, modest) = (command(""), command("segment.bytes"));
    if whole == modest { format!("{whole}\n") } else { format!("{whole} ||\n{modest}\n") }
}

fn service_acls(topics: &Topics, users: &str, creates: bool) -> String {
    let (user, delays, lines) = (format!("{users}-service"), topics.delay(""), format!("{}.line.", topics.prefix()));
    let all = [("topic", delays), ("topic", lines.clone())];
    let mut on_topics = vec!["Read", "Write", "DescribeConfigs"];
    on_topics.extend(["Create", "Alter"].into_iter().filter(|_| creates));
    let groups = [("group", topics.dispatcher_group()), ("group", topics.tracker_group())];
    [
        "\n# The services, for present and future lines. Read and Write imply Describe; DescribeConfigs is for `doctor`.\n".to_owned(),
        allow(&user, &on_topics, "prefixed", &all),
        allow(&user, &["Read"], "literal", &groups),
        "# The tracker finds lost runs by how far the workers' groups have read.\n".to_owned(),
        allow(&user, &["Describe"], "prefixed", &[("group", lines)]),
    ]
    .concat()
}

fn worker_acls(topics: &Topics, users: &str, line: &str) -> String {
    let head = format!(
        "\n# The workers of {line}. Their reader of the control topic names the same group, and never joins it.\n"
    );
    head + &allow_work(topics, &format!("{users}-worker-{line}"), line)
}

fn bridge_acls<'a>(topics: &Topics, users: &str, lines: impl Iterator<Item = &'a String>) -> String {
    let user = format!("{users}-bridge");
    let own = [
        "\n# The XXL-JOB bridges: their own topic, and all that the lines' workers may do.\n".to_owned(),
        allow(&user, &["Read"], "literal", &[("topic", topics.bridge()), ("group", topics.bridge())]),
        allow(&user, &["Write"], "literal", &[("topic", topics.bridge())]),
    ];
    own.into_iter().chain(lines.map(|line| allow_work(topics, &user, line))).collect()
}

fn allow_work(topics: &Topics, user: &str, line: &str) -> String {
    let reads = [("topic", topics.runs(line)), ("topic", topics.control(line)), ("group", topics.worker_group(line))];
    allow(user, &["Read"], "literal", &reads) + &allow(user, &["Write"], "literal", &[("topic", topics.events(line))])
}

fn allow(user: &str, operations: &[&str], pattern: &str, resources: &[(&str, String)]) -> String {
    let operations: String = operations.iter().map(|operation| format!(" --operation {operation}")).collect();
    let resources: String = resources.iter().map(|(kind, name)| format!(" --{kind} {}", shell_word(name))).collect();
    format!(
        "kafka-acls.sh \"$@\" --add --allow-principal {}{operations} \\\n  --resource-pattern-type {pattern}{resources}\n",
        shell_word(format!("User:{user}"))
    )
}
