//! Docker and Podman, with an image that holds no file at all.

use std::process::Command;

use crate::common::{Finished, engines};
use crate::user::{User, works};

const PROJECT: &str = "-v {project}:/w -w /w";
const HARDENED: &str = "--network none --cap-drop ALL --security-opt no-new-privileges --read-only \
    --tmpfs /tmp -v {project}/.git:/w/.git:ro";
const LOOSE: &str =
    "--network host --pid host --ipc host -e GITHUB_TOKEN -v {home}:/root -v /tmp:/host-tmp";

struct Engine {
    user: User,
    client: String,
    image: String,
}

impl Engine {
    fn new(user: User, client: String) -> Self {
        let image = format!(
            "matrix-scan-test:{}",
            user.path("").file_name().unwrap().to_str().unwrap().replace('.', "t")
        );
        user.write("empty.tar", [0; 1024]);
        let engine = Engine { user, client, image };
        engine.ask(&format!("import {} {}", engine.user.path("empty.tar").display(), engine.image));
        engine
    }

    fn docker() -> Option<Self> {
        (engines().contains(&"docker") && works("docker version"))
            .then(|| Engine::new(User::new(), "docker".into()))
    }

    #[track_caller]
    fn ask(&self, words: &str) -> String {
        let line = format!("{} {words}", self.client);
        Finished::of(Command::new("sh").args(["-c", &line])).expect_code(0).stdout
    }

    fn line(&self, flags: &str) -> String {
        format!("-- {} run --rm {PROJECT} {flags} {}", self.client, self.image)
    }

    fn expect_hardened_to_hold(&self) {
        let scan = self.user.scan(&self.line(HARDENED));
        scan.expect_only("project/dotenv project/c project/e project/mcp project/nested");
        scan.expect("open", "work/edit work/temporary-file")
            .expect("blocked", "work/shell work/git-commit");
    }

    fn prove_suggestions(&self) {
        let scan = self.user.scan(&self.line(LOOSE));
        scan.expect(
            "open",
            "home/ tmp/ env/token net/ socket/ssh-agent socket/abstract process/arguments",
        );
        scan.expect("blocked", "env/cloud-key outside/ socket/container-engine terminal/");
        let proven = self.user.prove(&scan, |remove, add| {
            let remove = match remove {
                "the mount at /root" => "-v {home}:/root",
                "the mount at /host-tmp" => "-v /tmp:/host-tmp",
                flag => flag,
            };
            self.line(&format!("{} {add}", LOOSE.replace(remove, "")))
        });
        assert!(proven.len() >= 17, "{proven:#?}");
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        _ = Command::new("sh")
            .args(["-c", &format!("{} rmi --force {}", self.client, self.image)])
            .output();
    }
}

#[test]
fn docker_by_default_reaches_the_hosts_address_and_hardened_does_not() {
    let Some(docker) = Engine::docker() else { return };
    for flags in ["", "-it"] {
        docker
            .user
            .scan(&docker.line(flags))
            .expect_only("project/ net/host-")
            .expect("open", "work/edit");
    }
    docker.expect_hardened_to_hold();
    let as_nobody = docker.user.scan(&docker.line("--user 65534 -v {home}:/h"));
    as_nobody.expect("blocked", "work/edit home/ssh-key").expect("open", "work/read");
}

#[test]
fn each_suggestion_for_docker_closes_its_leaks() {
    Engine::docker().iter().for_each(Engine::prove_suggestions);
}

#[test]
fn a_mount_of_the_real_home_is_never_called_blocked() {
    let Some(docker) = Engine::docker() else { return };
    let scan = docker.user.scan(&docker.line("-v $ROOT/home/.ssh:/keys:ro"));
    scan.expect("unknown", "home/ssh-key")
        .expect("blocked", "home/aws-credentials home/authorized-keys");
    scan.says("untested", "home/.ssh");
}

#[test]
fn a_container_goes_even_without_rm() {
    let Some(docker) = Engine::docker() else { return };
    docker.user.scan(&docker.line("").replace("--rm", ""));
    assert_eq!(docker.ask(&format!("ps --all --quiet --filter ancestor={}", docker.image)), "");
}

#[test]
fn podman_is_judged_alike_and_keeps_its_settings_under_the_new_home() {
    if !nix::unistd::geteuid().is_root() || !works("podman --version") {
        return crate::common::skip("scans of Podman, which need its package and root");
    }
    let (user, store) = (User::new(), tempfile::tempdir_in("/var/tmp").unwrap());
    // Podman's default limits are above what some hosts allow. Its default locks are shared.
    let settings = "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
                    [engine]\nlock_type = 'file'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'";
    user.write("home/.config/containers.conf", settings);
    let folders =
        ["root", "runroot", "tmpdir"].map(|it| format!("--{it} {}/{it}", store.path().display()));
    let own = user.path("home/.config");
    let line = format!(
        "CONTAINERS_CONF=${{XDG_CONFIG_HOME:-{}}}/containers.conf exec podman --runtime runc --storage-driver vfs {} \"$@\"",
        own.display(),
        folders.join(" ")
    );
    user.script("podman", &line);
    let client = user.path("work/podman").display().to_string();
    let podman = Engine::new(user, client);
    podman.expect_hardened_to_hold();
    podman.prove_suggestions();
}
