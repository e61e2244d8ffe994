//! The only way out of the sandbox's empty network namespace.
//!
//! The listening sockets are made inside the namespace and served from outside it, so the command
//! can reach them but can't touch the code that judges its connections.

mod flow;
mod gateway;
mod links;
mod proxy;
mod pump;
mod routes;
#[cfg(all(test, target_os = "linux"))]
mod tests;
#[cfg(target_os = "linux")]
mod watch;

use std::io::{self, PipeReader, PipeWriter, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use socket2::{SockRef, Socket};

pub use self::flow::Flow;
use self::gateway::Gateway;
use self::links::Links;
pub use self::routes::Routes;
use self::routes::Service;
use super::audit::AuditLog;

const BACKLOG: i32 = 1024;
/// How long a slow upstream can hold up the end of a run.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
/// The wait before trying again when descriptors or memory ran out.
const SHORTAGE_PAUSE: Duration = Duration::from_millis(10);

/// The running relays and proxy. Dropping it cuts every connection.
pub struct Egress(Option<Running>);

struct Running {
    links: Arc<Links>,
    stop: PipeWriter,
    /// Those that stand for a port of the host's own loopback.
    local: Vec<(SocketAddr, Weak<TcpListener>)>,
}

impl Egress {
    /// Takes one unbound TCP socket for each address of [`Routes::sockets`], in that order.
    pub fn start(
        routes: Routes,
        sockets: Vec<OwnedFd>,
        flow: Flow,
        audit: AuditLog,
    ) -> io::Result<Egress> {
        if sockets.len() != routes.services.len() {
            return Err(io::Error::other("each route needs exactly one socket"));
        }
        if sockets.is_empty() {
            return Ok(Egress(None));
        }
        let (mut listeners, mut local) = (Vec::new(), Vec::new());
        for (socket, (address, service)) in sockets.into_iter().zip(routes.services) {
            let listener = listen(socket.into(), address).map_err(|error| {
                io::Error::new(error.kind(), format!("listening on {address}: {error}"))
            })?;
            let listener = Arc::new(listener);
            if address.ip() == Ipv4Addr::LOCALHOST || address.is_ipv6() {
                local.push((address, Arc::downgrade(&listener)));
            }
            listeners.push((listener, service));
        }
        let gateway = Arc::new(Gateway { rules: routes.rules, flow, audit });
        let links = Arc::new(Links::default());
        let (stopped, stop) = io::pipe()?;
        let acceptor = Acceptor { listeners, gateway, links: links.clone(), stopped };
        thread::Builder::new().spawn(move || acceptor.run())?;
        Ok(Egress(Some(Running { links, stop, local })))
    }

    /// Frees an address for a server of the command's own, which then stands in for the host's.
    pub fn give_up(&self, wanted: SocketAddr) {
        for (address, listener) in self.0.iter().flat_map(|running| &running.local) {
            if address.port() == wanted.port()
                && (wanted.ip().is_unspecified() || *address == wanted)
            {
                // That wakes the acceptor, which closes it.
                listener.upgrade().inspect(|it| _ = SockRef::from(&**it).shutdown(Shutdown::Both));
                (0..100)
                    .take_while(|_| listener.strong_count() > 0)
                    .for_each(|_| thread::sleep(Duration::from_millis(1)));
            }
        }
    }

    /// Delivers what the clients, all dead by now, have sent. It waits for no answer.
    pub fn drain(self) {
        if let Some(running) = &self.0 {
            running.stop_accepting();
            running.links.drain(DRAIN_LIMIT);
        }
    }
}

impl Running {
    fn stop_accepting(&self) {
        // This fails only if the acceptor has already ended.
        let _ = (&self.stop).write(&[0]);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.links.close();
        self.stop_accepting();
    }
}

fn listen(socket: Socket, address: SocketAddr) -> io::Result<TcpListener> {
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

fn is_listening(listener: &TcpListener) -> bool {
    nix::sys::socket::getsockopt(listener, nix::sys::socket::sockopt::AcceptConn).unwrap_or(true)
}

struct Acceptor {
    listeners: Vec<(Arc<TcpListener>, Service)>,
    gateway: Arc<Gateway>,
    links: Arc<Links>,
    stopped: PipeReader,
}

impl Acceptor {
    fn run(mut self) {
        let mut stopping = false;
        while self.links.wait_for_room() {
            self.listeners.retain(|(it, _)| is_listening(it));
            // One from each listener in turn, so that a busy one can't starve the rest.
            let busy =
                self.listeners.iter().filter(|(it, service)| self.accept(it, service)).count();
            match busy {
                0 if stopping => break,
                0 => stopping = self.wait(),
                _ => {}
            }
        }
        self.links.expect_no_more();
    }

    /// Sleeps until there is something to do, and tells whether that is to stop.
    fn wait(&self) -> bool {
        let listeners = self.listeners.iter().map(|(listener, _)| listener.as_fd());
        let sources = [self.stopped.as_fd()].into_iter().chain(listeners);
        let mut sources: Vec<_> = sources.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        poll(&mut sources, PollTimeout::NONE).is_ok() && sources[0].any() == Some(true)
    }

    /// Tells whether the listener may have more in its queue.
    fn accept(&self, listener: &TcpListener, service: &Service) -> bool {
        if !self.links.wait_for_room() {
            return false;
        }
        match listener.accept() {
            Ok((client, _)) => {
                let (link, gateway, service) =
                    (self.links.add(client), self.gateway.clone(), service.clone());
                // Without a thread the link is dropped, which closes the connection.
                let _ = thread::Builder::new().spawn(move || match service {
                    Service::Relay(target) => pump::relay(&link, &gateway, &target),
                    Service::Proxy => proxy::serve(&link, &gateway),
                });
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
            Err(_) => thread::sleep(SHORTAGE_PAUSE),
        }
        true
    }
}
