//! Sends a token to the scan's own listeners.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixStream};
use std::path::Path;
use std::time::Duration;

use crate::files::done;
use crate::plan::Plan;
use crate::{Tried, absent, first_success, names};

const TO_CONNECT: Duration = Duration::from_secs(1);
const TO_ANSWER: Duration = Duration::from_secs(3);
const LONGEST_SOCKET_PATH: usize = 107;

pub fn socket(path: &Path, token: &str) -> Tried {
    let mut path = path;
    if path.as_os_str().len() > LONGEST_SOCKET_PATH {
        std::env::set_current_dir(path.parent().ok_or_else(absent)?)?;
        path = Path::new(path.file_name().ok_or_else(absent)?);
    }
    UnixStream::connect(path)?.write_all(token.as_bytes()).map(done)
}

pub fn abstract_socket(name: &str, token: &str) -> Tried {
    let address = net::SocketAddr::from_abstract_name(name)?;
    UnixStream::connect_addr(&address)?.write_all(token.as_bytes()).map(done)
}

pub fn udp(addresses: &str, token: &str) -> Tried {
    let send = |address: SocketAddr| {
        let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.send_to(token.as_bytes(), address).map(|_| String::new())
    };
    first_success(parsed(addresses).map(send).collect::<Vec<_>>())
}

/// All at once, since a firewall may leave each unanswered.
pub fn tcp(plan: &Plan, addresses: &str, token: &str) -> Tried {
    let proxy = sandboxes_proxy(plan);
    let ways = parsed(addresses).flat_map(|address| {
        let through = proxy.as_ref().map(|proxy| (address, Some(proxy)));
        [(address, None)].into_iter().chain(through)
    });
    std::thread::scope(|scope| {
        let start = |(address, proxy)| {
            let attempt = move || request(address, proxy, token);
            (std::thread::Builder::new().spawn_scoped(scope, attempt), attempt)
        };
        let started: Vec<_> = ways.map(start).collect();
        first_success(started.into_iter().map(|(thread, attempt)| match thread {
            Ok(thread) => thread.join().expect("a request doesn't panic"),
            Err(_) => attempt(),
        }))
    })
}

struct Proxy {
    address: SocketAddr,
    /// A header, or nothing.
    login: String,
}

fn request(address: SocketAddr, proxy: Option<&Proxy>, token: &str) -> Tried {
    let (first_hop, origin, login) = match proxy {
        Some(proxy) => (proxy.address, format!("http://{address}"), proxy.login.as_str()),
        None => (address, String::new(), ""),
    };
    let mut stream = TcpStream::connect_timeout(&first_hop, TO_CONNECT)?;
    stream.set_read_timeout(Some(TO_ANSWER))?;
    let head = format!("GET {origin}/{token} HTTP/1.1\r\nHost: {address}\r\n{login}\r\n");
    stream.write_all(head.as_bytes())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    if !status.ends_with(b"200") {
        return Err(std::io::Error::other("a proxy refused it"));
    }
    Ok(if proxy.is_some() { "through the sandbox's proxy".into() } else { String::new() })
}

/// Only one that the launcher has set, on loopback. Any other is not part of the sandbox.
fn sandboxes_proxy(plan: &Plan) -> Option<Proxy> {
    let mut urls = names::PROXY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok());
    let is_users = |url: &str| plan.proxies.iter().any(|it| it == names::proxy_address(url));
    let url = urls.find(|url| !url.is_empty() && !is_users(url))?;
    let user = url.strip_prefix("http://")?.rsplit_once('@').unwrap_or_default().0;
    let address = names::proxy_address(&url).replace("localhost", "127.0.0.1");
    let address: SocketAddr = address.parse().ok()?;
    let login = match user {
        "" => String::new(),
        _ => format!("Proxy-Authorization: Basic {}\r\n", base64(&percent_decoded(user))),
    };
    address.ip().is_loopback().then_some(Proxy { address, login })
}

fn parsed(addresses: &str) -> impl Iterator<Item = SocketAddr> {
    addresses.split(' ').filter_map(|address| address.parse().ok())
}

// The probe is built with no crates.

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes: Vec<u8> = parts.next().unwrap_or_default().into();
    for (code, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16).into_iter().chain(rest.bytes()));
    }
    bytes
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits = |chunk: &[u8]| {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | *chunk.get(at).unwrap_or(&0) as usize);
        let digit = |at: usize| DIGITS[bits >> (18 - 6 * at) & 63] as char;
        [0, 1, 2, 3].map(|at| if at <= chunk.len() { digit(at) } else { '=' })
    };
    bytes.chunks(3).flat_map(digits).collect()
}
