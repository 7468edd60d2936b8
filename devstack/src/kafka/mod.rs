//! An Apache Kafka cluster in KRaft mode.

mod config;
mod program;

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use self::config::{CLIENT, PEERS, Ports, commas};
pub use self::config::{KafkaOptions, Listener};
use self::program::{Program, jvm_command};
use crate::data_dir::DataDir;
use crate::host::Host;
use crate::ports::{self, PortTaken};
use crate::process::{POLL, Process};

/// The last brokers of a cluster wait in vain for a quorum to let them go, so this is short.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Warnings only, and the line that says a broker is ready. The jars from Maven log with slf4j-simple, and those of a
/// `KAFKA_HOME` with Log4j.
const SIMPLE_LOGGER: [&str; 4] = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
];
const LOG4J: &str = "\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d{ISO8601} %p %c - %m%n
rootLogger.level=warn
rootLogger.appenderRef.out.ref=out
logger.ready.name=kafka.server.KafkaRaftServer
logger.ready.level=info
";

/// Kafka brokers on loopback. Dropping it kills them.
///
/// Brokers are indexed from 0, and a method panics on an index that the cluster lacks.
pub struct Kafka {
    processes: Vec<Option<Process>>,
    ports: Vec<Ports>,
    dir: DataDir,
    program: Program,
    options: KafkaOptions,
}

impl Kafka {
    /// Returns once every broker serves clients. Data in `dir` is kept, and so are the ports that are still free.
    pub async fn start(dir: impl AsRef<Path>, options: KafkaOptions) -> Result<Self> {
        Self::start_behind(dir, options, |_| {}).await
    }

    /// As [`start`](Self::start). `aim` is called once the ports are chosen, for proxies that stand between brokers.
    pub async fn start_behind(dir: impl AsRef<Path>, options: KafkaOptions, aim: impl Fn(&Self)) -> Result<Self> {
        options.check()?;
        let dir = DataDir::open(dir.as_ref()).await?;
        let size = dir.remember("brokers", options.brokers.to_string())?;
        ensure!(
            size == options.brokers.to_string(),
            "{} holds a cluster of {size}, which cannot become one of {}: choose another directory",
            dir.path().display(),
            options.brokers
        );
        let program = Program::locate(&Host::from_env()).await?;
        let processes = (0..options.brokers).map(|_| None).collect();
        let mut kafka = Self { processes, ports: Vec::new(), dir, program, options };

        let mut attempt = 1;
        loop {
            kafka.configure()?;
            aim(&kafka);
            kafka.format().await?;
            match kafka.launch(kafka.all()).await {
                Err(error) if error.is::<PortTaken>() && attempt < ports::ATTEMPTS => attempt += 1,
                outcome => return outcome.map(|()| kafka),
            }
        }
    }

    /// The bootstrap list for clients: `127.0.0.1:PORT,...`, with the advertised ports if there are any.
    pub fn brokers(&self) -> String {
        self.listener(CLIENT).unwrap_or_default()
    }

    /// The bootstrap list of one of [`KafkaOptions::listeners`].
    pub fn listener(&self, name: &str) -> Option<String> {
        let advertised = |index: usize| Some(self.options.advertised(index, name, *self.ports[index].get(name)?));
        let ports: Vec<_> = self.all().map(advertised).collect::<Option<_>>()?;
        Some(commas(ports.iter().map(|port| format!("127.0.0.1:{port}"))))
    }

    pub fn broker_count(&self) -> usize {
        self.options.brokers
    }

    /// The port where the broker really listens for clients: a proxy's target.
    pub fn broker_port(&self, index: usize) -> u16 {
        self.ports[index][CLIENT]
    }

    /// The ports where the broker really listens for the others: for copying topics, and as a controller.
    pub fn peer_ports(&self, index: usize) -> [u16; 2] {
        PEERS.map(|listener| self.ports[index][listener])
    }

    /// `None` after the broker was stopped or killed through this handle.
    pub fn broker_pid(&self, index: usize) -> Option<u32> {
        self.processes[index].as_ref().map(Process::pid)
    }

    /// The folder of Kafka's jars, for running its Java clients and tools. It starts no broker.
    pub async fn locate_libs() -> Result<PathBuf> {
        Ok(Program::locate(&Host::from_env()).await?.libs)
    }

    /// Shuts one broker down cleanly, and waits until it is gone.
    pub async fn stop_broker(&mut self, index: usize) {
        self.shut_down(index..index + 1).await;
    }

    /// Ends one broker with SIGKILL, and waits until it is gone.
    pub fn kill_broker(&mut self, index: usize) {
        self.processes[index] = None;
    }

    /// Stops one broker if it runs, and starts it again on the same ports. With it, most of the cluster must be up.
    pub async fn restart_broker(&mut self, index: usize) -> Result<()> {
        self.stop_broker(index).await;
        self.launch(index..index + 1).await
    }

    /// Shuts every broker down cleanly, and waits until they are gone.
    pub async fn stop(&mut self) {
        self.shut_down(self.all()).await;
    }

    /// Ends every broker with SIGKILL, and waits until they are gone.
    pub fn kill(&mut self) {
        self.processes.fill_with(|| None);
    }

    /// Stops the brokers that run, and starts them all again on the same ports.
    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await;
        self.launch(self.all()).await
    }

    fn all(&self) -> Range<usize> {
        0..self.options.brokers
    }

    fn configure(&mut self) -> Result<()> {
        let listeners: Vec<String> = self.options.protocols().into_keys().map(str::to_owned).collect();
        let names = self.all().flat_map(|index| listeners.iter().map(move |name| format!("{}.{name}", folder(index))));
        let assigned = ports::assign(&self.dir, &names.collect::<Vec<_>>())?;
        let by_listener = |ports: &[u16]| listeners.iter().cloned().zip(ports.iter().copied()).collect();
        self.ports = assigned.chunks(listeners.len()).map(by_listener).collect();

        self.dir.write("log4j2.properties", LOG4J)?;
        for index in self.all() {
            std::fs::create_dir_all(self.dir.join(&folder(index)))?;
            let properties = self.options.server_properties(index, &self.ports);
            self.dir.write(&format!("{}/server.properties", folder(index)), &properties)?;
        }
        Ok(())
    }

    async fn format(&self) -> Result<()> {
        // Kafka reserves the ids whose text starts with a dash.
        let cluster_id = URL_SAFE_NO_PAD.encode((rand::random::<u128>() >> 1).to_be_bytes());
        let cluster_id = self.dir.remember("cluster-id", cluster_id)?;
        let mut running = Vec::new();
        for index in self.all() {
            if !self.dir.join(&folder(index)).join("data/meta.properties").exists() {
                let mut command = self.java(index, "kafka.tools.StorageTool");
                command.args(["format", "--config", "server.properties", "--cluster-id", &cluster_id]);
                command.args(&self.options.format_args);
                running.push(self.spawn(index, "setting up Kafka", command, "setup.log")?);
            }
        }
        for process in running {
            process.finish().await?;
        }
        Ok(())
    }

    /// Starts the brokers together, because none is ready before most of the cluster is up.
    async fn launch(&mut self, brokers: Range<usize>) -> Result<()> {
        let mut starting = Vec::new();
        for index in brokers.clone() {
            let mut command = self.java(index, "kafka.Kafka");
            command.arg("server.properties").envs(self.options.preload.iter().map(|library| ("LD_PRELOAD", library)));
            starting.push(self.spawn(index, "Kafka", command, "server.log")?);
        }
        let since = Instant::now();
        loop {
            let mut ready = true;
            for process in &mut starting {
                ready &= process.is_ready("Kafka Server started", since)?;
            }
            if ready {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        for (index, process) in brokers.zip(starting) {
            tracing::debug!(server = "Kafka", port = self.broker_port(index), "started");
            self.processes[index] = Some(process);
        }
        Ok(())
    }

    async fn shut_down(&mut self, brokers: Range<usize>) {
        let mut running: Vec<_> = self.processes[brokers].iter_mut().filter_map(Option::take).collect();
        running.iter_mut().for_each(Process::terminate);
        let deadline = Instant::now() + STOP_TIMEOUT;
        for process in running {
            process.end_by(deadline).await;
        }
    }

    fn java(&self, index: usize, main_class: &str) -> Command {
        let mut command = jvm_command(&self.program.java);
        command.current_dir(self.dir.join(&folder(index))).arg(format!("-Xmx{}m", self.options.heap_mib));
        // One collector thread and the quick compiler alone leave a small machine's cores to Tickline.
        command.args(["-Xms128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        command.args(["-XX:+ExitOnOutOfMemoryError", "-Djava.awt.headless=true", "-Djava.net.preferIPv4Stack=true"]);
        command.args(SIMPLE_LOGGER).arg("-Dlog4j2.configurationFile=../log4j2.properties");
        let class_path = [self.program.libs.join("*")].into_iter().chain(self.options.classes.clone());
        let class_path: Vec<_> = class_path.map(PathBuf::into_os_string).collect();
        command.args(&self.options.jvm_args).arg("-cp").arg(class_path.join(OsStr::new(":"))).arg(main_class);
        command
    }

    fn spawn(&self, index: usize, name: &str, command: Command, log: &str) -> Result<Process> {
        Process::spawn(name, command, &self.dir.join(&folder(index)).join(log), self.dir.lock())
    }
}

fn folder(index: usize) -> String {
    format!("broker-{index}")
}
