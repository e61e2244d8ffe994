//! Connections that nothing in the sandbox's network answers.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use super::call::Call;
use crate::model::audit::Access;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::linux::channel::Orders;

/// Resolvers connect to these only to find a route or a name server.
const NO_SERVICE: [u16; 3] = [0, 53, 65535];
const LISTENING: &str = "0A";

/// The addresses at which the command has a server of its own.
#[derive(Default)]
pub struct Connections(HashSet<SocketAddr>);

impl Connections {
    pub fn note(
        &mut self,
        call: &Call,
        names: &[(String, IpAddr)],
        orders: &Orders,
        audit: &AuditLog,
    ) {
        let Some(address) = call.address().and_then(|it| it.as_socket()) else { return };
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let is_relayed = orders.sockets.contains(&SocketAddr::new(ip, port));
        if is_relayed || NO_SERVICE.contains(&port) || self.0.contains(&address) || !is_tcp(call) {
            return;
        }
        // `localhost` is not named, since a grant of the address is the narrower one.
        let name = names.iter().skip(1).find(|it| it.1 == ip);
        let access = Access::Net { host: name.map_or(ip.to_string(), |it| it.0.clone()), port };
        if (ip.is_loopback() || ip.is_unspecified()) && has_listener(call, port) {
            self.0.insert(address);
            audit.retract_denial(&access);
            // A client that came before the server tried both addresses of `localhost`.
            for host in ["127.0.0.1", "::1"] {
                audit.retract_denial(&Access::Net { host: host.into(), port });
            }
        } else {
            audit.denied(access);
        }
    }
}

fn is_tcp(call: &Call) -> bool {
    let (socket, mut protocol) = (call.proc(&format!("fd/{}", call.argument(0) as i32)), [0; 16]);
    rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol[..]).is_ok()
        && protocol.starts_with(b"TCP")
}

fn has_listener(call: &Call, port: u16) -> bool {
    let is_it = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.ends_with(&format!(":{port:04X}")))
    };
    let table = |name| std::fs::read_to_string(call.proc(name)).unwrap_or_default();
    ["net/tcp", "net/tcp6"].into_iter().any(|name| table(name).lines().any(is_it))
}
