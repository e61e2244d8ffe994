//! Makes every address of the cell's two ranges its own, on the loopback interface.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Result, bail};
use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::route::{RouteAttribute, RouteMessage, RouteScope, RouteType};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use socket2::{Domain, Socket, Type};

use crate::model::layout::{IPV4_RANGE, IPV6_RANGE};

const LOOPBACK: u32 = 1;

pub fn claim() -> Result<()> {
    let ((v4, v4_length), (v6, v6_length)) = (IPV4_RANGE, IPV6_RANGE);
    let first_v4 = Ipv4Addr::from_bits(v4.to_bits() + 1);
    let first_v6 = Ipv6Addr::from_bits(v6.to_bits() + 1);
    claim_range(AddressFamily::Inet, (v4.into(), v4_length), (first_v4.into(), 32))?;
    claim_range(AddressFamily::Inet6, (v6.into(), v6_length), (first_v6.into(), 128))
}

/// Only one address goes on the interface. Proxies refuse those, and so take the rest for remote.
fn claim_range(family: AddressFamily, range: (IpAddr, u8), own: (IpAddr, u8)) -> Result<()> {
    let mut address = AddressMessage::default();
    (address.header.family, address.header.index) = (family, LOOPBACK);
    (address.header.prefix_len, address.header.flags) = (own.1, AddressHeaderFlags::Nodad);
    address.attributes.push(AddressAttribute::Local(own.0));
    request(RouteNetlinkMessage::NewAddress(address))?;

    let mut route = RouteMessage::default();
    (route.header.address_family, route.header.destination_prefix_length) = (family, range.1);
    (route.header.kind, route.header.scope) = (RouteType::Local, RouteScope::Host);
    route.header.table = libc::RT_TABLE_LOCAL;
    route.attributes =
        vec![RouteAttribute::Destination(range.0.into()), RouteAttribute::Oif(LOOPBACK)];
    request(RouteNetlinkMessage::NewRoute(route))
}

fn request(change: RouteNetlinkMessage) -> Result<()> {
    let mut message = NetlinkMessage::from(change);
    message.header.flags = NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK;
    message.finalize();
    let mut bytes = vec![0; 4096];
    message.serialize(&mut bytes[..message.buffer_len()]);
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, None)?;
    kernel.send(&bytes[..message.buffer_len()])?;
    let length = kernel.read(&mut bytes)?;
    match NetlinkMessage::<RouteNetlinkMessage>::deserialize(&bytes[..length])?.payload {
        NetlinkPayload::Error(error) if error.code.is_some() => bail!(io::Error::from(error)),
        _ => Ok(()),
    }
}
