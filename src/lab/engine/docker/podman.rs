//! What Podman's Docker API needs in order to build the same cell.

use bollard::models::{ContainerCreateBody, SystemVersion};

use crate::lab::engine::Launch;
use crate::model::layout::USER_ID;

/// Podman would mount a writable tmpfs on each, where the witness does not look.
const EXTRA_TMPFS: [&str; 2] = ["/run", "/var/tmp"];

pub fn answered(version: &SystemVersion) -> bool {
    version.components.iter().flatten().any(|part| part.name.starts_with("Podman"))
}

pub fn adapt(cell: &mut ContainerCreateBody, launch: &Launch) {
    let host = cell.host_config.get_or_insert_default();

    let security = host.security_opt.get_or_insert_default();
    // It takes a profile only as a file on its own host. The witness enforces the same list.
    security.retain(|option| !option.starts_with("seccomp="));
    security.push("seccomp=unconfined".to_owned());
    security.extend(launch.nested_namespaces.then(|| "unmask=ALL".to_owned()));

    let tmpfs = host.tmpfs.get_or_insert_default();
    for options in tmpfs.values_mut() {
        // `U` gives the mount to the container's user.
        *options = options.replace(&format!("uid={USER_ID},gid={USER_ID}"), "U,notmpcopyup");
        if launch.has_network {
            // There that user is root, until the witness has set the network up.
            *options = options.replace("mode=755", "mode=777");
        }
    }
    tmpfs.extend(EXTRA_TMPFS.map(|place| (place.to_owned(), "ro".to_owned())));

    // It lays an /etc/hosts of its own over ours, and puts these entries first.
    host.extra_hosts = Some(launch.etc["hosts"].lines().flat_map(host_entries).collect());
}

/// `ADDRESS NAME…` as `NAME:ADDRESS` for each name.
fn host_entries(line: &str) -> impl Iterator<Item = String> {
    let mut words = line.split_whitespace();
    let address = words.next().unwrap_or_default();
    words.map(move |name| format!("{name}:{address}"))
}
