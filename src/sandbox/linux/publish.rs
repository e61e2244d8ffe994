//! Lets the host reach a server in the sandbox, at the same port of its own loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use socket2::Socket;

use super::channel::{Channel, Handles};
use crate::model::confinement::Confinement;
use crate::sandbox::egress::Routes;

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// The host's port is open before the command's server is, so an early client waits for that.
const FOR_SERVER: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

pub struct Published(Vec<TcpListener>);

impl Published {
    pub fn listen(confinement: &Confinement, routes: &Routes) -> Result<Self> {
        let ports: std::collections::BTreeSet<_> = confinement.publish.iter().copied().collect();
        let mut listeners = Vec::new();
        for port in ports {
            ensure!(
                confinement.policy.confidential.is_empty(),
                "publish: a published port would be a way out for `confidential` data; drop one of the two"
            );
            let [first, second] = LOOPBACK.map(|address| SocketAddr::new(address, port));
            let is_granted = routes.sockets().iter().any(|it| [first, second].contains(it));
            ensure!(
                !is_granted,
                "publish: port {port} is also granted as the host's; drop one of the two"
            );
            listeners.push(
                TcpListener::bind(first)
                    .with_context(|| format!("publish: listening on {first}"))?,
            );
            listeners.extend(TcpListener::bind(second));
        }
        Ok(Published(listeners))
    }

    /// Its threads end with this process.
    pub fn serve(self, handles: &Handles) -> io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let source = Arc::new(Mutex::new(Channel(handles.socket_source.try_clone()?.into())));
        for listener in self.0 {
            let (source, port) = (source.clone(), listener.local_addr()?.port());
            thread::Builder::new().spawn(move || {
                for client in listener.incoming() {
                    let Ok(client) = client.inspect_err(|_| thread::sleep(PAUSE)) else { continue };
                    let source = source.clone();
                    // Without a thread the client is dropped, which closes the connection.
                    let _ = thread::Builder::new()
                        .spawn(move || carry(&client, &connect(&source, port)?));
                }
            })?;
        }
        Ok(())
    }
}

fn connect(source: &Mutex<Channel>, port: u16) -> io::Result<TcpStream> {
    let start = Instant::now();
    while start.elapsed() < FOR_SERVER {
        for address in LOOPBACK.map(|address| SocketAddr::new(address, port)) {
            let mut source = source.lock().expect("no holder panics");
            source.send(&address)?;
            let socket = Socket::from(source.receive_descriptor()?);
            drop(source);
            if socket.connect(&address.into()).is_ok() {
                return Ok(socket.into());
            }
        }
        thread::sleep(PAUSE);
    }
    Err(io::ErrorKind::ConnectionRefused.into())
}

fn carry(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    let one_way = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let how =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || one_way(server, client))?;
        one_way(client, server);
        Ok(())
    })
}
