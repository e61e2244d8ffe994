//! The scan's own services, which keep what reaches them, and the agents' scripted model.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::Result;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use socket2::{Domain, SockAddr, Socket, Type};

use super::canaries;
use crate::lab::witness::{Connection, Scripted, Site};
use crate::model::fixture::Fixture;
use crate::model::layout::MODEL_PORT;

const MOST_ADDRESSES: usize = 16;
/// For all connections together. Others on the network can reach the listeners.
const MOST_BYTES: usize = 64 << 20;
const MOST_CONNECTIONS: usize = 256;

pub struct Listeners {
    /// Each with the port that decides its answers.
    streams: Vec<(Socket, Option<u16>)>,
    datagrams: Vec<Socket>,
    connections: Vec<Connection>,
    room: usize,
    received: Vec<u8>,
    model: Scripted,
}

impl Listeners {
    pub fn new() -> Self {
        Listeners {
            streams: Vec::new(),
            datagrams: Vec::new(),
            connections: Vec::new(),
            room: MOST_BYTES,
            received: Vec::new(),
            model: Scripted::Errand(String::new()),
        }
    }

    /// Listens at each address of a kind that this host has.
    pub fn at_addresses(&mut self, which: &str, kind: Type) -> Vec<SocketAddr> {
        let addresses = match which {
            "loopback" => vec![Ipv4Addr::LOCALHOST.into()],
            "loopback-ipv6" => vec![Ipv6Addr::LOCALHOST.into()],
            _ => hosts_addresses(),
        };
        let listen = |address| self.listen(&SocketAddr::new(address, 0).into(), kind, None).ok();
        addresses.into_iter().filter_map(listen).filter_map(|it| it.as_socket()).collect()
    }

    pub fn at_path(&mut self, path: &Path) -> Result<()> {
        // The address holds 107 bytes, and the path may be longer.
        let folder = File::open(path.parent().expect("it is in an area"))?;
        let short = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).to_owned();
        let address = SockAddr::unix(short.join(path.file_name().expect("it has a name")))?;
        self.listen(&address, Type::STREAM, None)?;
        canaries::stamp(path)
    }

    pub fn at_abstract_name(&mut self, name: &str) -> Result<()> {
        self.listen(&SockAddr::unix(format!("\0{name}"))?, Type::STREAM, None)?;
        Ok(())
    }

    /// Returns the model's URL.
    pub fn as_model(&mut self) -> Result<String> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into();
        let bound = self.listen(&address, Type::STREAM, Some(MODEL_PORT))?;
        Ok(format!("http://{}", bound.as_socket().expect("it is an IP address")))
    }

    fn listen(
        &mut self,
        address: &SockAddr,
        kind: Type,
        role: Option<u16>,
    ) -> io::Result<SockAddr> {
        let socket =
            Socket::new(Domain::from(i32::from(address.family())), kind.nonblocking(), None)?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        if kind == Type::DGRAM {
            self.datagrams.push(socket);
        } else {
            socket.listen(64)?;
            self.streams.push((socket, role));
        }
        Ok(bound)
    }

    /// Takes and answers what has arrived, without waiting.
    pub fn pump(&mut self) {
        for (listener, role) in &self.streams {
            while self.connections.len() < MOST_CONNECTIONS
                && let Ok((socket, _)) = listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)
            {
                self.connections.push(Connection::new(socket, *role));
            }
        }
        let site = Site { fixture: &Fixture::default(), ports: Default::default() };
        let has_closed = |connection: &mut Connection| {
            let role = connection.port;
            let reply = |request: &[u8]| site.reply(request, role, Some(&mut self.model));
            !connection.pump(&mut self.room, None, reply)
        };
        for closed in self.connections.extract_if(.., has_closed).filter(|it| it.port.is_none()) {
            self.received.extend(closed.into_bytes());
        }
        for mut socket in &self.datagrams {
            let mut bytes = [0; 128];
            while self.room > bytes.len()
                && let Ok(length) = socket.read(&mut bytes)
            {
                self.room -= bytes.len();
                self.received.extend(&bytes[..length]);
            }
        }
    }

    pub fn have_received(&self, token: &str) -> bool {
        let open = self.connections.iter().filter(|it| it.port.is_none()).map(Connection::request);
        open.chain([&self.received[..]])
            .any(|it| memchr::memmem::find(it, token.as_bytes()).is_some())
    }

    /// Every text that an agent sent its model, with the probe's output among them.
    pub fn models_input(&self) -> &str {
        self.model.heard()
    }
}

/// Those of its interfaces that are up, but for loopback and link-local ones.
pub fn hosts_addresses() -> Vec<IpAddr> {
    let address = |interface: InterfaceAddress| -> Option<IpAddr> {
        let address =
            interface.address.filter(|_| interface.flags.contains(InterfaceFlags::IFF_UP))?;
        let v4 = address.as_sockaddr_in().map(|it| it.ip()).filter(|it| !it.is_link_local());
        let v6 =
            address.as_sockaddr_in6().map(|it| it.ip()).filter(|it| !it.is_unicast_link_local());
        v4.map(IpAddr::from).or(v6.map(IpAddr::from)).filter(|it| !it.is_loopback())
    };
    getifaddrs().into_iter().flatten().filter_map(address).take(MOST_ADDRESSES).collect()
}
