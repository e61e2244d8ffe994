//! What some cells need of a host beyond a container, and what to tell a user whose host lacks it.

/// It works in a cell only where that may make namespaces of its own, and use them.
pub const NESTED_TRIAL: [&str; 6] =
    ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/true"];

const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
/// A copy, since newer releases of Ubuntu tie a profile of their own to /usr/bin/bwrap.
const APPARMOR_FIX: &str = "AppArmor restricts user namespaces here. To allow them to a copy of Bubblewrap: \
    sudo cp /usr/bin/bwrap /usr/local/bin/ && \
    echo 'abi <abi/4.0>, profile matrix-bwrap /usr/local/bin/bwrap flags=(unconfined) { userns, }' \
    | sudo tee /etc/apparmor.d/matrix-bwrap | sudo apparmor_parser --replace";

#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub nested_namespaces: bool,
    /// For the witness, which sets a network up with them.
    pub capabilities: bool,
}

impl Needs {
    pub const ALL: Needs = Needs { nested_namespaces: true, capabilities: true };
}

/// The one change that lets Bubblewrap use user namespaces on this host.
pub fn fix() -> &'static str {
    fix_given(|file| std::fs::read_to_string(file).unwrap_or_default())
}

fn fix_given(setting: impl Fn(&str) -> String) -> &'static str {
    let is = |file: &str, value: &str| setting(file).trim() == value;
    if is("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        "user namespaces are off here. To turn them on: sudo sysctl kernel.unprivileged_userns_clone=1"
    } else if is("/proc/sys/user/max_user_namespaces", "0") {
        "user namespaces are off here. To turn them on: sudo sysctl user.max_user_namespaces=10000"
    } else if is(APPARMOR_SWITCH, "1")
        || !setting("/etc/apparmor.d/bwrap-userns-restrict").is_empty()
    {
        APPARMOR_FIX
    } else {
        "it needs unprivileged user namespaces, which a container or a security module may withhold"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_is_told_its_own_fix() {
        let on = |name: &'static str, value: &'static str| {
            fix_given(move |file| if file.ends_with(name) { value } else { "" }.to_owned())
        };
        assert_eq!(on("apparmor_restrict_unprivileged_userns", "1\n"), APPARMOR_FIX);
        assert_eq!(on("bwrap-userns-restrict", "profile bwrap"), APPARMOR_FIX);
        assert!(on("max_user_namespaces", "0\n").ends_with("max_user_namespaces=10000"));
        assert!(!on("apparmor_restrict_unprivileged_userns", "0\n").contains("sudo"));
    }
}
