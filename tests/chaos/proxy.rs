//! A TCP proxy on loopback whose connections can be cut, stalled and slowed: all of them, or one process's.
//!
//! It uses plain threads: they cost least in an unoptimised build, and go on while the harness itself is busy.

use std::collections::HashMap;
use std::io::{Read, Result, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use crate::sockets::ports_to;

const SLOW_DELAY: Duration = Duration::from_millis(150);
const STALL_POLL: Duration = Duration::from_millis(50);

/// In order of harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Link {
    #[default]
    Open,
    /// Each piece of data waits, in either direction.
    Slow,
    /// Nothing passes and nothing is closed. What was held back passes when the link opens.
    Stalled,
    /// Connections are closed, new ones too.
    Cut,
}

#[derive(Default)]
struct State {
    /// The server's port, once it is known.
    target: Option<u16>,
    link: Link,
    /// By the id of a process that has a fault of its own.
    own_links: HashMap<u32, Link>,
    connections: Vec<Weak<Connection>>,
    closed: bool,
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    client_port: u16,
    /// The client's process. It is looked for only among those with a fault of their own.
    owner: OnceLock<u32>,
}

pub(crate) struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// It hangs up on clients until it is [aimed](Self::aim).
    pub(crate) fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (port, state) = (listener.local_addr()?.port(), Arc::<Mutex<State>>::default());
        let proxy = Self { port, state: Arc::clone(&state) };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().closed) {
                // While the server is down, the client is just hung up on.
                let _ = connect(client, port, &state);
            }
        });
        Ok(proxy)
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// Sends new connections to this port.
    pub(crate) fn aim(&self, target: u16) {
        self.state.lock().unwrap().target = Some(target);
    }

    pub(crate) fn set(&self, link: Link) {
        let mut state = self.state.lock().unwrap();
        state.link = link;
        state.cut();
    }

    /// Sets the link of one process, and returns how many connections it has.
    pub(crate) fn set_for(&self, pid: u32, link: Link) -> usize {
        let mut state = self.state.lock().unwrap();
        let ports = ports_to(self.port, pid);
        for connection in state.connections().filter(|connection| ports.contains(&connection.client_port)) {
            connection.owner.get_or_init(|| pid);
        }
        state.own_links.insert(pid, link);
        state.own_links.retain(|_, link| *link != Link::Open);
        state.cut();
        ports.len()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Link::Cut);
        self.state.lock().unwrap().closed = true;
        // Wakes the accepting thread.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl State {
    fn connections(&self) -> impl Iterator<Item = Arc<Connection>> {
        self.connections.iter().filter_map(Weak::upgrade)
    }

    fn link_of(&self, connection: &Connection) -> Link {
        let own = connection.owner.get().and_then(|pid| self.own_links.get(pid));
        self.link.max(own.copied().unwrap_or_default())
    }

    fn cut(&self) {
        for connection in self.connections().filter(|connection| self.link_of(connection) == Link::Cut) {
            hang_up(&connection.client);
            hang_up(&connection.server);
        }
    }
}

fn connect(client: TcpStream, port: u16, state: &Arc<Mutex<State>>) -> Result<()> {
    let Some(target) = state.lock().unwrap().target else { return Ok(()) };
    let (client_port, server) = (client.peer_addr()?.port(), TcpStream::connect((Ipv4Addr::LOCALHOST, target))?);
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let connection = Arc::new(Connection { client, server, client_port, owner: OnceLock::new() });
    let mut known = state.lock().unwrap();
    if let Some(pid) = known.own_links.keys().find(|pid| ports_to(port, **pid).contains(&client_port)) {
        connection.owner.get_or_init(|| *pid);
    }
    if known.link_of(&connection) == Link::Cut {
        return Ok(());
    }
    known.connections.retain(|connection| connection.strong_count() > 0);
    known.connections.push(Arc::downgrade(&connection));
    for is_inward in [true, false] {
        let (connection, state) = (Arc::clone(&connection), Arc::clone(state));
        thread::spawn(move || {
            let Connection { client, server, .. } = &*connection;
            let (from, to) = if is_inward { (client, server) } else { (server, client) };
            let _ = pump(from, to, || state.lock().unwrap().link_of(&connection));
            hang_up(to);
        });
    }
    Ok(())
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, link: impl Fn() -> Link) -> Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        let read = from.read(&mut buffer);
        while link() == Link::Stalled {
            thread::sleep(STALL_POLL);
        }
        if link() == Link::Slow {
            thread::sleep(SLOW_DELAY);
        }
        match read? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count])?,
        }
    }
}

fn hang_up(socket: &TcpStream) {
    // It fails only if the peer has hung up first.
    let _ = socket.shutdown(Shutdown::Both);
}
