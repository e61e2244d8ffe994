//! Tells whether the process that made something in the engine still runs.

use std::collections::HashMap;
use std::fs;
use std::sync::LazyLock;

const OWNER: &str = "dev.matrix.owner";

/// This boot and PID namespace: only within them does a PID mean anything.
static HERE: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}/{}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
});

#[derive(PartialEq)]
pub enum Owner {
    Running,
    Gone,
    /// It is of another host or boot, or of the first release.
    Unknown,
}

pub fn label() -> Option<(String, String)> {
    let pid = std::process::id().to_string();
    Some((OWNER.to_owned(), format!("{} {pid} {}", HERE.as_ref()?, start_of(&pid)?)))
}

pub fn owner_of(labels: &HashMap<String, String>) -> Owner {
    let words: Vec<_> = labels.get(OWNER).iter().flat_map(|it| it.split(' ')).collect();
    match words[..] {
        [place, pid, start] if HERE.as_deref() == Some(place) => {
            // A /proc that hides other users' processes doesn't hide them from a signal.
            let probe =
                pid.parse().map(|it| nix::sys::signal::kill(nix::unistd::Pid::from_raw(it), None));
            match start_of(pid).as_deref() == Some(start) || probe == Ok(Err(nix::Error::EPERM)) {
                true => Owner::Running,
                false => Owner::Gone,
            }
        }
        _ => Owner::Unknown,
    }
}

/// It tells a process from a later one with the same PID. A zombie has none.
fn start_of(pid: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18).map(str::to_owned)
}
