//! The settings of a cell's container.

use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType, MountVolumeOptions,
};

use crate::lab::docker::labels;
use crate::lab::engine::Launch;
use crate::lab::syscalls::{self, Syscall};
use crate::model::layout;

/// Far above the witness's backstop, which is what decides.
const MOST_TASKS: i64 = 8192;

pub fn volume_mount(name: &str, place: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(name.to_owned()),
        target: Some(place.to_owned()),
        read_only: Some(read_only),
        volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
        ..Default::default()
    }
}

pub fn cell(image: String, volumes: Vec<Mount>, launch: &Launch) -> ContainerCreateBody {
    let (user, size) = (layout::USER_ID, layout::TMPFS_BYTES);
    let tmpfs = format!("rw,exec,nosuid,nodev,uid={user},gid={user},mode=755,size={size}");
    let nested = launch.nested_namespaces;
    let mut security =
        vec!["no-new-privileges".to_owned(), format!("seccomp={}", seccomp_profile(nested))];
    // Docker's AppArmor profile forbids mounts, and the kernel refuses a new /proc beside a masked one.
    security.extend(nested.then(|| "apparmor=unconfined".to_owned()));
    let mut host_config = HostConfig {
        readonly_rootfs: Some(true),
        network_mode: Some("none".to_owned()),
        ipc_mode: Some("none".to_owned()),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(security),
        masked_paths: nested.then(Vec::new),
        readonly_paths: nested.then(Vec::new),
        tmpfs: Some(
            layout::WRITABLE_MOUNTS
                .iter()
                .map(|mount| (mount.to_string(), tmpfs.clone()))
                .collect(),
        ),
        mounts: Some(volumes),
        pids_limit: Some(MOST_TASKS),
        init: Some(false),
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    };
    if launch.has_network {
        // Only root gets capabilities here. The witness drops both before any program runs.
        let capabilities = ["NET_ADMIN", "NET_BIND_SERVICE", "SETUID", "SETGID", "SETPCAP"];
        host_config.cap_add = Some(capabilities.map(String::from).into());
        host_config.sysctls = Some([("net.ipv6.conf.lo.disable_ipv6".into(), "0".into())].into());
    }
    let user = if launch.has_network { 0 } else { user };
    ContainerCreateBody {
        image: Some(image),
        cmd: Some(launch.stage.witness.clone()),
        user: Some(format!("{user}:{user}")),
        hostname: Some(layout::HOST_NAME.to_owned()),
        // Leaves a bare loopback, and saves the engine's network set-up.
        network_disabled: Some(true),
        // Closes stdin when the orchestrator goes away, which ends the witness.
        stdin_once: Some(true),
        open_stdin: Some(true),
        attach_stdin: Some(true),
        labels: labels(),
        host_config: Some(host_config),
        ..Default::default()
    }
}

/// The list that the witness enforces anyway. Docker's default differs between releases, and
/// would make the engines differ: some deny Landlock.
fn seccomp_profile(nested_namespaces: bool) -> serde_json::Value {
    let names: Vec<_> = syscalls::denied(nested_namespaces).map(Syscall::name).collect();
    serde_json::json!({
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{ "names": names, "action": "SCMP_ACT_ERRNO" }],
    })
}
