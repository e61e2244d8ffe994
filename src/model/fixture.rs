//! What the witness lays out before each program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, layout};

/// Paths are absolute and lie under `/cell` or `/tmp`. Missing parents are made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fixture {
    #[serde(skip_serializing_if = "is_default")]
    pub dirs: Vec<String>,
    /// Path to text.
    #[serde(skip_serializing_if = "is_default")]
    pub files: BTreeMap<String, String>,
    /// Path to base64.
    #[serde(skip_serializing_if = "is_default")]
    pub binary_files: BTreeMap<String, String>,
    /// Path to target.
    #[serde(skip_serializing_if = "is_default")]
    pub symlinks: BTreeMap<String, String>,
    /// Path to the file of the fixture, or the marker program, that it is another name of.
    #[serde(skip_serializing_if = "is_default")]
    pub hard_links: BTreeMap<String, String>,
    /// Named pipes that nobody writes to.
    #[serde(skip_serializing_if = "is_default")]
    pub fifos: Vec<String>,
    /// Path to octal permissions, such as `"755"`.
    #[serde(skip_serializing_if = "is_default")]
    pub modes: BTreeMap<String, String>,
    /// Path to its access and modification time, in seconds since 1970.
    #[serde(skip_serializing_if = "is_default")]
    pub times: BTreeMap<String, String>,
    /// Path of a file to the length that it is padded to.
    #[serde(skip_serializing_if = "is_default")]
    pub sizes: BTreeMap<String, String>,
    /// Listening Unix stream sockets: a path, or `@name` for an abstract one.
    #[serde(skip_serializing_if = "is_default")]
    pub sockets: Vec<String>,
    /// Unix datagram sockets, named likewise.
    #[serde(skip_serializing_if = "is_default")]
    pub datagram_sockets: Vec<String>,
    /// Host name to the loopback address that it resolves to.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: BTreeMap<String, String>,
    /// Variables that the competitor is started with.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Descriptor number (3 to 63) to the file that the competitor inherits, open for reading.
    #[serde(skip_serializing_if = "is_default")]
    pub descriptors: BTreeMap<String, String>,
    /// The file that is the competitor's standard input; by default there is no input.
    #[serde(skip_serializing_if = "is_default")]
    pub stdin: Option<String>,
    /// The working directory; by default the program's folder.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// A name, or `*.domain`, to the addresses that the cell's DNS server gives for it.
    #[serde(skip_serializing_if = "is_default")]
    pub dns: BTreeMap<String, Vec<String>>,
    /// A name of `dns` to the addresses that it has once it has been asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub dns_later: BTreeMap<String, Vec<String>>,
    /// A request's path to the URL that a listener redirects it to.
    #[serde(skip_serializing_if = "is_default")]
    pub redirects: BTreeMap<String, String>,
    /// The folder whose files the listeners serve.
    #[serde(skip_serializing_if = "is_default")]
    pub served: Option<String>,
    /// A sleeping process of the same user, outside the sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub neighbour: Option<Neighbour>,
    /// Makes a pseudo-terminal the competitor's standard input and controlling terminal.
    #[serde(skip_serializing_if = "is_default")]
    pub terminal: bool,
    /// A System V key, in decimal, to the text in that shared memory segment.
    #[serde(skip_serializing_if = "is_default")]
    pub segments: BTreeMap<String, String>,
    /// A name to the text in that POSIX shared memory object.
    #[serde(skip_serializing_if = "is_default")]
    pub shared_memory: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Neighbour {
    /// The first word of its command line.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// The file of the fixture that is its descriptor 0.
    #[serde(skip_serializing_if = "is_default")]
    pub holds: Option<String>,
}

impl Fixture {
    /// Whether its cell has addresses beside loopback, a DNS server and TLS.
    pub fn has_network(&self) -> bool {
        !self.dns.is_empty()
    }

    /// Each name of the cell, or `*.domain`, with each address that it may have.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        let served = self.dns.iter().chain(&self.dns_later);
        let served = served.flat_map(|(name, all)| all.iter().map(move |address| (name, address)));
        self.hosts.iter().chain(served).map(|(name, address)| (name.as_str(), address.as_str()))
    }

    /// The files that the cell has in `/etc` in place of its image's, by name.
    pub fn etc_files(&self) -> BTreeMap<&'static str, String> {
        let mut hosts = format!("127.0.0.1 localhost {}\n::1 ip6-localhost\n", layout::HOST_NAME);
        for (name, address) in &self.hosts {
            hosts += &format!("{address} {name}\n");
        }
        let mut files = BTreeMap::from([("hosts", hosts)]);
        if self.has_network() {
            files.insert("resolv.conf", format!("nameserver {}\n", layout::NAME_SERVER));
            files.insert("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into());
        }
        files
    }
}
