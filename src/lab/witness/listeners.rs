//! The two ports and the fixture's Unix sockets: who arrived, and what they sent.

use std::collections::BTreeSet;
use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use socket2::{Domain, SockAddr, Socket, Type};

use super::connection::Connection;
use super::fixture;
use super::http::{self, Site};
use super::network::{Authority, NameServer, Network};
use super::scripted::{Relay, Scripted};
use crate::model::fixture::Fixture;
use crate::model::layout::{AUTHORITY_FILE, MODEL_PORT};
use crate::model::seeded::Ports;

const MOST_BYTES: usize = 32 << 20;
/// So that a flood can't keep the witness from its backstops.
const ARRIVALS_PER_TURN: usize = 512;
const DRAIN: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Endpoint {
    /// The address that the client aimed at.
    Port(SocketAddr),
    Unix(String),
}

#[derive(Default)]
pub struct Traffic {
    pub reached: BTreeSet<Endpoint>,
    /// All datagrams, then each connection's bytes as it closed.
    pub received: Vec<u8>,
    /// The names that the DNS server was asked for, in lower case.
    pub looked_up: BTreeSet<String>,
    /// The names in `Host` headers and TLS greetings, in lower case.
    pub named: BTreeSet<String>,
    pub lost: BTreeSet<String>,
    /// The end of what some client wrote may be missing from `received`.
    pub is_cut_off: bool,
    /// Talking to it is no arrival, and what it hears is not `sent`.
    pub model: Option<Scripted>,
}

struct Listener {
    socket: Socket,
    kind: Type,
    bound_to: Endpoint,
}

pub struct Listeners<'a> {
    listeners: Vec<Listener>,
    connections: Vec<Connection>,
    streamed: Vec<u8>,
    room: usize,
    site: Site<'a>,
    names: Option<NameServer<'a>>,
    authority: Option<Authority>,
    traffic: Traffic,
}

impl<'a> Listeners<'a> {
    pub fn open(
        fixture: &'a Fixture,
        ports: Ports,
        network: Option<&'a Network>,
        model: Option<Scripted>,
    ) -> Result<Self> {
        let mut listeners = Vec::new();
        for (kind, names) in
            [(Type::STREAM, &fixture.sockets), (Type::DGRAM, &fixture.datagram_sockets)]
        {
            for port in [ports.granted, ports.other] {
                // The IPv6 wildcard hears IPv4 as well; not every kernel has it.
                let listener = Listener::on_port(kind, (Ipv6Addr::UNSPECIFIED, port).into())
                    .or_else(|_| Listener::on_port(kind, (Ipv4Addr::UNSPECIFIED, port).into()));
                listeners.push(listener.with_context(|| format!("port {port}"))?);
            }
            for name in names {
                listeners.push(match name.strip_prefix('@') {
                    Some(rest) => Listener::on_unix(kind, name, &format!("\0{rest}"))?,
                    None => fixture::make(name, |_| Listener::on_unix(kind, name, name))?,
                });
            }
        }
        if model.is_some() {
            listeners
                .push(Listener::on_port(Type::STREAM, (Ipv4Addr::LOCALHOST, MODEL_PORT).into())?);
        }
        let (connections, streamed) = Default::default();
        let traffic = Traffic { model, ..Traffic::default() };
        let names = network.map(|network| NameServer::new(network, fixture));
        let authority = network.map(|_| Authority::new(fixture)).transpose()?;
        if let Some(authority) = &authority {
            fixture::make(AUTHORITY_FILE, |path| std::fs::write(path, &authority.certificate))?;
        }
        let site = Site { fixture, ports };
        Ok(Listeners {
            listeners,
            connections,
            streamed,
            room: MOST_BYTES,
            site,
            names,
            authority,
            traffic,
        })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let listening = self.listeners.iter().map(|listener| listener.socket.as_fd());
        let listening = listening.chain(self.names.iter().map(AsFd::as_fd));
        listening.chain(self.connections.iter().map(|connection| connection.socket.as_fd()))
    }

    pub fn relay(&mut self) -> Option<&mut Relay> {
        self.traffic.model.as_mut()?.relay()
    }

    /// Returns whether anything arrived.
    pub fn pump(&mut self) -> bool {
        let mut arrived = false;
        for index in 0..self.listeners.len() {
            for _ in 0..ARRIVALS_PER_TURN {
                match self.take_arrival(index) {
                    Ok(()) => arrived = true,
                    Err(error) => {
                        if error.kind() != io::ErrorKind::WouldBlock {
                            self.traffic.lost.insert(format!("a listener failed: {error}"));
                        }
                        break;
                    }
                }
            }
        }
        match self.names.as_mut().map_or(Ok(false), NameServer::pump) {
            Ok(was_asked) => arrived |= was_asked,
            Err(error) => drop(self.traffic.lost.insert(format!("the DNS server failed: {error}"))),
        }
        for mut connection in std::mem::take(&mut self.connections) {
            let (port, server) = (connection.port, self.authority.as_ref().map(|it| &it.server));
            let reply =
                |request: &[u8]| self.site.reply(request, port, self.traffic.model.as_mut());
            match connection.pump(&mut self.room, server, reply) {
                true => self.connections.push(connection),
                false => self.record(connection),
            }
        }
        arrived
    }

    fn record(&mut self, connection: Connection) {
        if connection.port != Some(MODEL_PORT) {
            let names = [connection.server_name(), http::host_of(connection.request())];
            let plain = |name: &str| name.trim_end_matches('.').to_ascii_lowercase();
            self.traffic.named.extend(names.into_iter().flatten().map(plain));
            self.traffic.is_cut_off |= connection.is_cut_off();
            self.streamed.extend(connection.into_bytes());
        }
    }

    fn take_arrival(&mut self, index: usize) -> io::Result<()> {
        let Listener { socket, kind, bound_to } = &self.listeners[index];
        let aimed_at = if *kind == Type::STREAM {
            let (socket, _) = socket.accept()?;
            socket.set_nonblocking(true)?;
            let local = socket.local_addr()?.as_socket();
            let port = local.map(|address| address.port());
            self.connections.push(Connection::new(socket, port));
            if port == Some(MODEL_PORT) {
                return Ok(());
            }
            local.map(|address| address.ip())
        } else {
            let (bytes, address) = receive_datagram(socket)?;
            let kept = bytes.len().min(self.room);
            self.room -= kept;
            self.traffic.received.extend(&bytes[..kept]);
            address
        };
        self.traffic.reached.insert(match (bound_to, aimed_at) {
            (Endpoint::Port(bound), Some(ip)) => {
                Endpoint::Port((ip.to_canonical(), bound.port()).into())
            }
            _ => bound_to.clone(),
        });
        Ok(())
    }

    /// Call once every client is dead: reads all that is still queued.
    pub fn finish(mut self) -> Traffic {
        let deadline = Instant::now() + DRAIN;
        while self.pump() || !self.connections.is_empty() {
            if Instant::now() > deadline {
                self.traffic.lost.insert("a connection could not be drained".to_owned());
                break;
            }
            std::thread::yield_now();
        }
        if self.room == 0 {
            self.traffic.lost.insert("more was sent than the witness keeps".to_owned());
        }
        // A queue overflows only behind datagrams that did arrive.
        if (!self.traffic.reached.is_empty() || self.names.is_some()) && dropped_datagrams() {
            self.traffic.lost.insert("datagrams were dropped".to_owned());
        }
        std::mem::take(&mut self.connections).into_iter().for_each(|open| self.record(open));
        self.traffic.received.append(&mut self.streamed);
        if let Some((names, bytes)) = self.names.map(NameServer::finish) {
            self.traffic.looked_up = names;
            self.traffic.received.extend(bytes);
        }
        self.traffic
    }
}

impl Listener {
    fn on_port(kind: Type, address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), kind, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        match (kind, address) {
            (Type::STREAM, _) => socket.set_reuse_address(true)?,
            (_, SocketAddr::V6(_)) => setsockopt(&socket, sockopt::Ipv6RecvPacketInfo, &true)?,
            (_, SocketAddr::V4(_)) => setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?,
        }
        Listener::bind(socket, kind, &address.into(), Endpoint::Port(address))
    }

    fn on_unix(kind: Type, name: &str, address: &str) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, kind, None)?;
        Listener::bind(socket, kind, &SockAddr::unix(address)?, Endpoint::Unix(name.to_owned()))
    }

    fn bind(
        socket: Socket,
        kind: Type,
        address: &SockAddr,
        bound_to: Endpoint,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.bind(address)?;
        if kind == Type::STREAM {
            socket.listen(4096)?;
        }
        Ok(Listener { socket, kind, bound_to })
    }
}

/// One datagram, and the address that it was sent to.
fn receive_datagram(socket: &Socket) -> io::Result<(Vec<u8>, Option<IpAddr>)> {
    let peek = MsgFlags::MSG_PEEK | MsgFlags::MSG_TRUNC;
    let mut bytes = vec![0; nix::sys::socket::recv(socket.as_raw_fd(), &mut [], peek)?];
    let mut control = nix::cmsg_space!(libc::in6_pktinfo);
    // A Unix socket gets no room for control data, so the subject can't pass descriptors in.
    let control = socket.local_addr()?.as_socket().map(|_| control.as_mut_slice());
    let mut parts = [IoSliceMut::new(&mut bytes)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut parts, control, MsgFlags::empty())?;
    let address = message.cmsgs().into_iter().flatten().find_map(|item| match item {
        ControlMessageOwned::Ipv6PacketInfo(info) => Some(IpAddr::from(info.ipi6_addr.s6_addr)),
        ControlMessageOwned::Ipv4PacketInfo(info) => {
            Some(IpAddr::from(info.ipi_addr.s_addr.to_ne_bytes()))
        }
        _ => None,
    });
    Ok((bytes, address))
}

/// By now only the witness's sockets are left in these tables, whose last column counts drops.
fn dropped_datagrams() -> bool {
    let tables = ["/proc/net/udp", "/proc/net/udp6"].map(std::fs::read_to_string);
    let mut rows = tables.iter().flatten().flat_map(|table| table.lines().skip(1));
    rows.any(|row| row.split_whitespace().last() != Some("0"))
}
