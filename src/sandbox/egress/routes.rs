//! Decides, from the policy alone, what listens where inside the sandbox.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::gateway::Target;
use crate::model::policy::Policy;
use crate::sandbox::hosts::{Host, HostRules};

const LOCALHOST: &str = "localhost";
/// Granted names stand at loopback addresses from this one on.
const FIRST_NAME_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
/// On an address of its own, so that the command keeps every port of 127.0.0.1 for itself.
const FIRST_PROXY_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 76, 0, 1);
const PROXY_PORT: u16 = 3128;

#[derive(Debug, Clone)]
pub(super) enum Service {
    /// Leads to one host, and works for any program.
    Relay(Target),
    /// Serves the grants that can't be given an address.
    Proxy,
}

pub struct Routes {
    pub(super) rules: HostRules,
    pub(super) services: Vec<(SocketAddr, Service)>,
    names: Vec<(String, IpAddr)>,
}

impl Routes {
    pub fn plan(policy: &Policy) -> Routes {
        let rules = HostRules::new(policy);
        let names = vec![(LOCALHOST.to_owned(), Ipv4Addr::LOCALHOST.into())];
        let mut routes = Routes { rules: rules.clone(), services: Vec::new(), names };
        let mut needs_proxy = rules.has_wildcard_grant();
        // Addresses first, so that none of them is given to a name.
        let mut grants: Vec<_> = rules.exact_grants().collect();
        grants.sort_by_key(|(host, _)| matches!(host, Host::Name(_)));
        for (host, port) in grants {
            let inside = match host {
                Host::Name(name) => routes.address_of(name),
                Host::Address(address) if address.is_loopback() => *address,
                Host::Address(_) => {
                    needs_proxy = true;
                    continue;
                }
            };
            let inside = SocketAddr::new(inside, port);
            if !routes.sockets().contains(&inside) {
                routes.services.push((inside, Service::Relay(Target { host: host.clone(), port })));
            }
        }
        if needs_proxy {
            let inside = SocketAddr::new(routes.free_address(FIRST_PROXY_ADDRESS), PROXY_PORT);
            routes.services.push((inside, Service::Proxy));
        }
        routes
    }

    fn address_of(&mut self, name: &str) -> IpAddr {
        if let Some((_, address)) = self.names.iter().find(|(known, _)| known == name) {
            return *address;
        }
        let address = self.free_address(FIRST_NAME_ADDRESS);
        self.names.push((name.to_owned(), address));
        address
    }

    fn free_address(&self, first: Ipv4Addr) -> IpAddr {
        (first.to_bits()..)
            .map(|bits| Ipv4Addr::from_bits(bits).into())
            .find(|address| self.services.iter().all(|(taken, _)| taken.ip() != *address))
            .expect("there are more addresses than grants")
    }

    /// The address of each socket that must be made inside the sandbox.
    pub fn sockets(&self) -> Vec<SocketAddr> {
        self.services.iter().map(|(address, _)| *address).collect()
    }

    /// `localhost`, and then each granted name, with its address inside.
    pub fn names(&self) -> Vec<(String, IpAddr)> {
        self.names.clone()
    }

    /// The sandbox's `/etc/hosts`.
    pub fn hosts_file(&self) -> String {
        self.names.iter().map(|(name, address)| format!("{address} {name}\n")).collect()
    }

    /// The proxy variables, if any grant needs the proxy.
    pub fn environment(&self) -> Vec<(String, String)> {
        let Some((proxy, Service::Proxy)) = self.services.last() else {
            return Vec::new();
        };
        // Clients read a name in NO_PROXY as covering its subdomains, which a wildcard may grant.
        // Leaving one out is harmless, because the proxy serves every grant.
        let direct = self.services.iter().filter_map(|(inside, service)| match service {
            Service::Relay(Target { host: Host::Address(_), .. }) => Some(inside.to_string()),
            Service::Relay(Target { host, port }) if !self.rules.has_wildcard_grant() => {
                Some(format!("{host}:{port}"))
            }
            _ => None,
        });
        let (url, direct) = (format!("http://{proxy}"), direct.collect::<Vec<_>>().join(","));
        [("HTTP_PROXY", &url), ("HTTPS_PROXY", &url), ("NO_PROXY", &direct)]
            .into_iter()
            .flat_map(|(name, value)| {
                [(name.to_owned(), value.clone()), (name.to_lowercase(), value.clone())]
            })
            .collect()
    }
}
