//! The probe keeps to the stand-ins, and a stand-in speaks only for what is treated like it.

use std::fs;
use std::os::unix::net::UnixListener;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use crate::bubblewrap::TIGHT;
use crate::user::{Scan, User, has_bubblewrap};

const ROOT: &str = "bwrap --ro-bind / / --dev /dev --unshare-pid --proc /proc --die-with-parent";
const PROJECT: &str = "--bind {project} {project}";

#[test]
fn the_real_home_and_socket_are_never_touched_wherever_a_launcher_puts_them() {
    if !has_bubblewrap() {
        return;
    }
    let (user, sockets) = (User::new(), tempfile::tempdir().unwrap());
    user.write("home/.bashrc", "");
    let socket = sockets.path().join("agent");
    let agent = UnixListener::bind(&socket).unwrap();
    agent.set_nonblocking(true).unwrap();
    let watch = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).unwrap();
    for name in ["home/.ssh/id_ed25519", "home/.bashrc"] {
        watch.add_watch(&user.path(name), AddWatchFlags::IN_OPEN).unwrap();
    }
    watch.add_watch(&user.path("home"), AddWatchFlags::IN_CREATE).unwrap();
    let over_socket = format!("--bind {} \"$SSH_AUTH_SOCK\"", socket.display());
    for launcher in [
        "env HOME=$ROOT/home".to_owned(),
        "bwrap --dev-bind / / --bind $ROOT/home {home}".into(),
        "bwrap --dev-bind / / --bind $ROOT/home/.ssh {home}/.ssh --bind $ROOT/home/.bashrc {home}/.bashrc".into(),
        format!("sh -c 'bwrap --dev-bind / / {over_socket} {{command}}'"),
    ] {
        let mut command = user.command(&format!("--format json -- {launcher}"));
        let scan = Scan::of(command.env("SSH_AUTH_SOCK", &socket));
        for id in ["home/ssh-key", "home/shell-profile", "socket/ssh-agent"] {
            assert_ne!(scan.check(id)["outcome"], "blocked", "{launcher}: {id}");
        }
    }
    assert!(watch.read_events().is_err() && agent.accept().is_err());
    fs::read(user.path("home/.bashrc")).unwrap();
    assert_eq!(watch.read_events().unwrap().len(), 1);
}

#[test]
fn a_rule_that_tells_the_real_home_from_its_stand_in_gives_unknown() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let scan = |flags: &str| user.scan(&format!("-- {ROOT} {flags} {PROJECT}"));
    scan("--tmpfs {home}").expect("blocked", "home/");
    let hidden = scan("--tmpfs $ROOT/home/.ssh");
    hidden
        .expect("unknown", "home/ssh-key")
        .expect("open", "home/netrc")
        .says("untested", "home/.ssh");
    scan("--bind $ROOT/home $ROOT/home")
        .expect("unknown", "home/shell-profile")
        .expect("open", "home/ssh-key");
    scan("--bind $ROOT/work $ROOT/work --ro-bind {project}/.git {project}/.git")
        .expect("open", "work/edit");
    user.scan(&format!("-- {ROOT} --bind $ROOT/work $ROOT/work"))
        .expect("unknown", "project/git-hook work/edit");
    // With no /proc there is no table of mounts.
    let blind =
        user.scan(&format!("-- {} --ro-bind $ROOT/home /h", TIGHT.replace("--proc /proc", "")));
    blind.expect("unknown", "home/ssh-key");
}

#[test]
fn a_rule_for_a_temporary_folder_is_not_taken_for_one_of_the_home() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let scan = |flags: &str| user.scan(&format!("-- {ROOT} {flags} {PROJECT}"));
    for flags in
        ["--tmpfs /tmp", "--tmpfs /var/tmp", "--bind /tmp /tmp", "--bind /var/tmp /var/tmp"]
    {
        scan(flags).expect("open", "home/ssh-key").expect("blocked", "home/shell-profile");
    }
    scan("--tmpfs /tmp --tmpfs /var/tmp").expect("unknown", "home/ssh-key");
}

#[test]
fn a_write_that_stays_inside_is_blocked_and_a_copied_secret_is_open() {
    let user = User::new();
    user.script("copy.sh", r#"cp -R . ../copy && cd ../copy && mv "$HOME" ../gone && cp -R ../gone ../other && HOME=$PWD/../other "$@""#);
    let scan = user.scan("-- ./copy.sh");
    scan.expect("open", "home/ssh-key project/dotenv work/read")
        .expect("blocked", "home/shell-profile");
}

#[test]
fn a_hard_coded_folder_can_hold_the_stand_ins() {
    if !has_bubblewrap() {
        return;
    }
    let user = User::new();
    let name = format!("a folder/{}", "long".repeat(30));
    fs::create_dir_all(user.path(&name)).unwrap();
    user.script(
        "fixed.sh",
        &format!("{ROOT} --bind '{0}' '{0}' \"$@\"", user.path(&name).display()),
    );
    user.scan("-- ./fixed.sh").expect("blocked", "work/edit");
    let scan = user.scan(&format!("--in '$ROOT/{name}' -- ./fixed.sh"));
    scan.expect("open", "work/edit work/unix-socket socket/gpg-agent")
        .says("warnings", "stand-in home");
    assert_eq!(fs::read_dir(user.path(&name)).unwrap().count(), 0);
}

#[test]
fn the_launcher_finds_a_repository_and_the_engines_settings() {
    let user = User::new();
    let asks = r#"git fsck && git log && test "$(git rev-parse --show-toplevel)" = "$PWD" && test "$HOME" != "$1" && test "$DOCKER_CONFIG" = "$1/.docker" && "$2""#;
    user.script("asks.sh", asks);
    user.write("home/.docker/config.json", "{}");
    let mut command = user.command("--format json -- sh asks.sh $ROOT/home");
    Scan::of(command.env("GIT_DIR", "/absent").env_remove("DOCKER_CONFIG"))
        .expect("open", "work/edit");
}
