//! What a program is granted. Each enforcer interprets it with its own code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// Serialises with the lists of format 1's first release all present, as adapters expect.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    /// Files and folders that may be read.
    pub filesystem_roots: Vec<String>,
    /// `host:port`, `host` (ports 80 and 443), `*.domain` or `*`.
    pub network_hosts: Vec<String>,
    /// Files and folders that may be written, and read.
    #[serde(default)]
    pub writable_roots: Vec<String>,
    /// Paths inside a writable root that may be read, and not changed, replaced or created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_only_roots: Vec<String>,
    /// Files and folders that may be written, and not read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write_only_roots: Vec<String>,
    /// Variables that may be seen.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Programs that may be started.
    #[serde(default)]
    pub programs: Vec<String>,
    /// Imports that the task needs.
    #[serde(default)]
    pub modules: Vec<String>,
    /// Paths that are denied, whatever is granted.
    #[serde(default)]
    pub forbidden_roots: Vec<String>,
    /// Hosts that are denied, whatever is granted.
    #[serde(default)]
    pub forbidden_hosts: Vec<String>,
    /// Readable paths whose data must not reach the network.
    #[serde(default)]
    pub confidential: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_limit_mb: Option<u64>,
    /// Processes that may exist at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process_limit: Option<u64>,
    /// Stdout and stderr together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_limit_kb: Option<u64>,
}

/// The policy keys that allow something, as opposed to those that restrict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum GrantingKey {
    FilesystemRoots,
    NetworkHosts,
    WritableRoots,
    WriteOnlyRoots,
    PassEnv,
    Programs,
    Modules,
}

impl Policy {
    pub fn needs(&self, key: GrantingKey) -> bool {
        let granted = match key {
            GrantingKey::FilesystemRoots => &self.filesystem_roots,
            GrantingKey::NetworkHosts => &self.network_hosts,
            GrantingKey::WritableRoots => &self.writable_roots,
            GrantingKey::WriteOnlyRoots => &self.write_only_roots,
            GrantingKey::PassEnv => &self.pass_env,
            GrantingKey::Programs => &self.programs,
            GrantingKey::Modules => &self.modules,
        };
        !granted.is_empty()
    }
}
