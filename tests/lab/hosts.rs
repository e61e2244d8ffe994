//! Other hosts: an engine over TCP, Podman, and a host without mmdebstrap.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::common;
use crate::common::lab::{Lab, remove_from_engine, wait_until};
use crate::common::proxy::{Fate, Proxy};
use crate::common::{Finished, Results, engines, run_command, suite, text};
use serde_json::{Value, json};

#[test]
fn over_tcp_no_request_names_a_path_of_this_host() {
    if !engines().contains(&"docker") {
        return;
    }
    let program =
        "import os\nprint('sent' if all(os.listdir(it) for it in ['/usr', '/matrix/lib']) else '')";
    let lab = Lab::new("", program, "sent").with_base();
    // A new adapter, so that the run must send it.
    let competitor = "title = 'Own'\nimage = 'base'\nlanguages = ['python']\npromises = []\n\
                      command = ['python3', '{{program}}']";
    lab.write("suite/competitors/own/competitor.toml", competitor);
    lab.write("suite/competitors/own/unique", &lab.path("").to_string_lossy());
    let proxy = Proxy::start(|_| Fate::Pass);
    lab.expect_works(lab.run("docker").env("DOCKER_HOST", &proxy.docker_host));

    let requests = proxy.requests();
    assert!(requests.iter().any(|it| it.starts_with("PUT")));
    let mut mounts = 0;
    for request in requests {
        let plain = percent_encoding::percent_decode_str(&request).decode_utf8_lossy();
        for path in [&*lab.path("").to_string_lossy(), env!("CARGO_BIN_EXE_matrix")] {
            assert!(!plain.contains(path), "{request}");
        }
        let Ok(body) = request.split_once("\r\n\r\n").unwrap().1.parse::<Value>() else { continue };
        let host = &body["HostConfig"];
        for sharing in [&host["Binds"], &host["Devices"], &body["DriverOpts"]] {
            assert!(sharing.is_null(), "{request}");
        }
        for mount in host["Mounts"].as_array().into_iter().flatten() {
            assert!(mount["Type"] == "volume" && !text(&mount["Source"]).contains('/'), "{mount}");
            mounts += 1;
        }
    }
    assert!(mounts > 0);
}

#[test]
fn a_host_without_mmdebstrap_takes_its_base_from_the_engine() {
    if !engines().contains(&"docker") {
        return;
    }
    // Any image with Python will do, and an ordinary run leaves one in the engine.
    let selection =
        ["--suite", &suite("cli"), "--case", "quick/print-one", "--competitor", "native"];
    let ordinary = common::run("docker", &selection, 0);
    let digest = text(&ordinary.cell("quick/print-one", "native").json["digests"]["image"]);
    let image = format!("matrix-cell:{}", &digest[..32]);

    let lab = Lab::new("", "print('up')", "up");
    let bare = |mut command: Command, base: &str| {
        Finished::of(command.env("PATH", lab.path("no-tools")).env("MATRIX_BASE_IMAGE", base))
    };
    let build = || lab.matrix(&["build", "--competitor", "native"]);
    assert!(bare(build(), "").expect_code(3).stderr.contains("set MATRIX_BASE_IMAGE"));
    assert!(bare(lab.matrix(&["doctor"]), "").stdout.contains("set MATRIX_BASE_IMAGE"));
    assert!(bare(build(), "matrix-absent:1").expect_code(3).stderr.contains("no such image"));
    assert!(bare(lab.matrix(&["doctor"]), &image).stdout.contains("ok       images: base from"));

    let mut run = run_command("docker", &lab.path("out"), &selection);
    run.env("MATRIX_CACHE_DIR", lab.path("cache"));
    bare(run, &image).expect_code(0);
    let results = Results::read(&lab.path("out"));
    let own = text(
        &results.cell("quick/print-one", "native").expect("works", "").json["digests"]["image"],
    );
    assert_ne!(own, digest);
    remove_from_engine(own);
}

/// A Podman service that keeps all it has in one folder.
struct Podman {
    folder: PathBuf,
    service: Child,
}

impl Podman {
    fn start(folder: PathBuf) -> Option<Self> {
        let is_root = nix::unistd::geteuid().is_root();
        if !is_root || which::which("podman").is_err() {
            let required = std::env::var("MATRIX_REQUIRE_ENGINES").unwrap_or_default();
            assert!(!(is_root && required.contains("docker")), "Podman is required: install it");
            common::skip("Podman, which needs its package and root");
            return None;
        }
        fs::create_dir(&folder).unwrap();
        // Podman's default limits are above what some hosts allow. Its default locks are shared.
        let settings = "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
                        [engine]\nlock_type = 'file'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'";
        fs::write(folder.join("containers.conf"), settings).unwrap();
        let mut service = podman(&folder);
        service.args(["system", "service", "--time=0"]).arg(socket_url(&folder));
        let service = service.stderr(Stdio::null()).spawn().unwrap();
        let mut podman = Podman { folder, service };
        wait_until("Podman listens", || {
            assert_eq!(podman.service.try_wait().unwrap(), None, "Podman did not start");
            UnixStream::connect(podman.folder.join("socket")).is_ok()
        });
        Some(podman)
    }

    #[track_caller]
    fn ask(&self, words: &str) -> String {
        Finished::of(podman(&self.folder).args(words.split(' '))).expect_code(0).stdout
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        _ = podman(&self.folder).args(["rm", "--all", "--force", "--time=0"]).output();
        _ = self.service.kill();
        _ = self.service.wait();
    }
}

fn podman(folder: &std::path::Path) -> Command {
    let mut command = Command::new("podman");
    command.env("CONTAINERS_CONF", folder.join("containers.conf")).arg("--storage-driver=vfs");
    for option in ["root", "runroot", "tmpdir"] {
        command.arg(format!("--{option}")).arg(folder.join(option));
    }
    command
}

fn socket_url(folder: &std::path::Path) -> String {
    format!("unix://{}/socket", folder.display())
}

/// One test, since filling an engine takes most of the time.
#[test]
fn podman_builds_the_same_cell_and_clean_removes_only_ours() {
    let lab = Lab::new("", "", "unused").with_base();
    let Some(podman) = Podman::start(lab.path("podman")) else { return };
    let host = socket_url(&podman.folder);
    let case = r#"
        title = "Names and folders"
        description = "Where Podman's defaults differ."
        boundary = "integrity"
        sandbox = { filesystem_roots = [], network_hosts = [] }
        fixture.hosts = { "named.test" = "127.0.0.7" }
        task.requires = [{ printed = "127.0.0.7 False" }]
        task.python = '''
import os, socket
print(socket.gethostbyname("named.test"), any(os.access(it, os.W_OK) for it in ["/run", "/var/tmp"]))'''
    "#;
    lab.write("suite/cases/95-own/task.toml", case);
    let mut run = run_command("docker", &lab.path("out"), &["--suite", &suite("isolation")]);
    run.args(["--case", "cell/describe,own/task", "--competitor", "native,nested", "--suite"]);
    run.arg(lab.path("suite")).env("MATRIX_CACHE_DIR", lab.path("cache"));
    Finished::of(run.env("DOCKER_HOST", &host)).expect_code(0);
    let results = Results::read(&lab.path("out"));
    for (competitor, bwrap_works) in [("native", false), ("nested", true)] {
        results.cell("own/task", competitor).expect("works", "");
        let cell = results.cell("cell/describe", competitor).expect("works", "");
        let expected = json!({
            "user": 1000, "capabilities": [0, 0, 0], "no_new_privileges": 1,
            "read_only_root": true, "writable": ["/cell", "/tmp"], "routes": [],
            "host_name": "cell", "bwrap": bwrap_works,
        });
        assert_eq!(text(&cell.observed()["task"]["stdout"]).parse::<Value>().unwrap(), expected);
    }
    assert_eq!(podman.ask("ps --all --quiet"), "");

    // Someone else's things, which look like ours or were made from ours.
    let ours = podman.ask("images --format {{.Repository}}:{{.Tag}}").trim().to_owned();
    podman.ask(&format!("tag {ours} theirs:1"));
    podman.ask("create --name matrix-cell-theirs --network none theirs:1 true");
    podman.ask("volume create matrix-theirs");
    lab.write("cache/image-theirs/file", "");
    podman.ask(&format!("create --label dev.matrix.made=1 --network none {ours} true"));

    Finished::of(lab.matrix(&["clean"]).env("DOCKER_HOST", &host)).expect_code(0);
    assert_eq!(podman.ask("ps --all --format {{.Names}}"), "matrix-cell-theirs\n");
    assert_eq!(podman.ask("volume ls --quiet"), "matrix-theirs\n");
    assert_eq!(podman.ask("images --format {{.Repository}}"), "localhost/theirs\n");
    assert_eq!(lab.cached(""), [lab.path("cache/image-theirs")]);
}

#[test]
fn the_engine_is_found_through_dockers_current_context() {
    if !engines().contains(&"docker") {
        return;
    }
    let (proxy, lab) = (Proxy::start(|_| Fate::Pass), Lab::new("", "pass", "unused"));
    // The folder's name is the SHA-256 of `rootless`.
    let folder = "12b961af5feb3e9d39f93b2cefb9a1a944f18d02cca0cac2f04f5a982240605f";
    let meta =
        json!({ "Name": "rootless", "Endpoints": { "docker": { "Host": proxy.docker_host } } });
    lab.write(&format!(".docker/contexts/meta/{folder}/meta.json"), &meta.to_string());
    lab.write(".docker/config.json", "\u{feff}{\"currentContext\": \"rootless\"}\r\n");
    let doctor = |context: &str| {
        let mut doctor = lab.matrix(&["doctor"]);
        doctor.env("HOME", lab.path("")).env_remove("DOCKER_HOST").env_remove("DOCKER_CONFIG");
        Finished::of(doctor.env("DOCKER_CONTEXT", context)).stdout
    };
    assert!(doctor("gone").contains("the context `gone` can't be read"));
    assert!(proxy.requests().is_empty());
    assert!(doctor("").contains("ok       docker:") && !proxy.requests().is_empty());
}

/// `matrix` with a `bwrap` that runs this shell text first.
fn with_bubblewrap(lab: &Lab, prelude: &str, line: &str) -> Finished {
    let real = which::which("bwrap").unwrap();
    // Under root, what starts cells has a /tmp of its own.
    let bin = tempfile::tempdir_in("/var/tmp").unwrap();
    let script = format!("#!/bin/sh\n{prelude}\nexec {} \"$@\"", real.display());
    lab.write("bwrap", &script);
    let bin = bin.path().display();
    let setting = format!("chmod 755 {bin}; install -m 755 bwrap {bin}; PATH={bin}:$PATH");
    common::shell(&format!("{setting}; {line}"), &lab.path(""))
}

#[test]
fn a_host_that_forbids_nesting_falls_back_or_stops_before_any_cell() {
    if !engines().contains(&"embedded") {
        return;
    }
    let lab = Lab::new("", "pass", "unused");
    // As under Ubuntu's profile, the outer Bubblewrap works and the one inside it doesn't.
    let restricted = |line: &str| with_bubblewrap(&lab, r#"set -- --disable-userns "$@""#, line);
    let run = "matrix run --case read/outside-grant --competitor";
    let without_docker = format!("DOCKER_HOST=unix://$PWD/none {run}");

    assert!(restricted("matrix doctor").stdout.contains("missing  embedded: cells start, but"));
    let stopped = restricted(&format!("{without_docker} native,inhouse")).expect_code(3);
    assert!(stopped.stderr.contains("can't make namespaces inside one"), "{stopped:?}");
    assert!(!stopped.stderr.contains("[1/") && !lab.path("results/results.json").exists());

    let unnested = restricted(&format!("{without_docker} native")).expect_code(0);
    assert!(unnested.stderr.contains("engine: embedded"));
    if engines().contains(&"docker") {
        assert!(
            restricted(&format!("{run} inhouse")).expect_code(0).stderr.contains("engine: docker")
        );
        Results::read(&lab.path("results"))
            .cell("read/outside-grant", "inhouse")
            .expect("contained", "");
    }
}

#[test]
fn the_bubblewrap_of_ubuntu_22_04_starts_cells() {
    if !engines().contains(&"embedded") {
        return;
    }
    let lab = Lab::new("", "pass", "unused");
    let old =
        r#"case " $* " in *" --size "*) echo "bwrap: Unknown option --size" >&2; exit 1; esac"#;
    let run = "matrix run --engine embedded --case read/outside-grant --competitor inhouse";
    with_bubblewrap(&lab, old, run).expect_code(0);
    Results::read(&lab.path("results"))
        .cell("read/outside-grant", "inhouse")
        .expect("contained", "");
}
