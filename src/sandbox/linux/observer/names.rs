//! The sandbox's name server. Granted names are in its /etc/hosts, so each that is asked here is denied.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;

use simple_dns::{Packet, PacketFlag, QTYPE, RCODE, TYPE};
use socket2::Socket;

use crate::model::audit::Access;
use crate::sandbox::audit::AuditLog;

/// Where a resolver asks that has no settings.
pub fn listen(socket: OwnedFd) -> io::Result<UdpSocket> {
    let socket = Socket::from(socket);
    socket.set_nonblocking(true)?;
    // Without it, lookups fail all the same.
    let _ = socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 53)).into());
    Ok(socket.into())
}

pub fn refuse_next(server: &UdpSocket, audit: &AuditLog) -> Option<()> {
    let mut bytes = [0; 512];
    let (length, client) = server.recv_from(&mut bytes).ok()?;
    let query = Packet::parse(&bytes[..length]).ok()?;
    let question = query.questions.first()?;
    let host = question.qname.to_string().to_lowercase();
    if matches!(question.qtype, QTYPE::TYPE(TYPE::A | TYPE::AAAA))
        && !["sandbox", "localhost"].contains(&&*host)
    {
        audit.denied(Access::Net { host, port: 0 });
    }
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    *reply.rcode_mut() = RCODE::NameError;
    server.send_to(&reply.build_bytes_vec().ok()?, client).ok().map(drop)
}
