//! The embedded engine: one Bubblewrap process per cell, and no daemon.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::needs::{self, Needs};
use super::{Launch, MOST_OUTPUT, Output, unprivileged};
use crate::lab::image::Cache;
use crate::model::competitor::{File, Files};
use crate::model::layout;
use crate::model::text::one_line;

pub struct Embedded {
    bwrap: PathBuf,
    cache: Cache,
    pub kernel: String,
    /// Bubblewrap before 0.7 can't. The witness's backstop on memory counts files too.
    bounds_tmpfs: bool,
}

impl Embedded {
    pub async fn open(cache: &Cache, needs: Needs) -> Result<Self> {
        let Ok(bwrap) = which::which("bwrap") else {
            bail!("embedded: bwrap is not on PATH; install the bubblewrap package");
        };
        let kernel = nix::sys::utsname::uname()?.release().to_string_lossy().into_owned();
        let mut engine = Embedded { bwrap, cache: cache.clone(), kernel, bounds_tmpfs: true };
        let lacks = |what: &'static str| {
            move |error: anyhow::Error| anyhow!("embedded: {what} ({error:#}); {}", needs::fix())
        };
        if engine.trial(&["--size", "4096", "--tmpfs", "/tmp", "/bin/true"]).await.is_err() {
            engine.bounds_tmpfs = false;
            engine.trial(&["/bin/true"]).await.map_err(lacks("Bubblewrap can't start a cell"))?;
        }
        if needs.nested_namespaces {
            let inner = engine.bwrap.to_string_lossy();
            let nested = engine.trial(&[&[&*inner], &needs::NESTED_TRIAL[..]].concat()).await;
            nested.map_err(lacks("cells start, but a sandbox can't make namespaces inside one"))?;
        }
        if needs.capabilities {
            let locked = ["--tmpfs", "/tmp", "--perms", "0000", "--dir", "/tmp/locked"];
            let entering = ["--cap-add", "CAP_DAC_OVERRIDE", "/bin/sh", "-c", "cd /tmp/locked"];
            let entered = engine.trial(&[&locked[..], &entering].concat()).await;
            entered.map_err(lacks("cells start, but get no capabilities for a network"))?;
        }
        Ok(engine)
    }

    /// Makes the namespaces of a cell around the host's own files. `rest` ends in a command.
    async fn trial(&self, rest: &[&str]) -> Result<()> {
        let (mut command, _) = self.command(&[self.cache.root()])?;
        let output =
            command.args(["--ro-bind", "/", "/", "--proc", "/proc"]).args(rest).output().await?;
        if !output.status.success() {
            bail!("{}", one_line(String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(())
    }

    /// Bubblewrap with every namespace of its own, and the paths by which it reaches `folders`.
    fn command(&self, folders: &[&Path]) -> Result<(Command, Vec<PathBuf>)> {
        let user = layout::USER_ID.to_string();
        let mut command = Command::new(&self.bwrap);
        command
            .args([
                "--unshare-all",
                "--unshare-user",
                "--uid",
                &user,
                "--gid",
                &user,
                "--cap-drop",
                "ALL",
            ])
            .args([
                "--hostname",
                layout::HOST_NAME,
                "--as-pid-1",
                "--die-with-parent",
                "--new-session",
            ])
            .env_clear()
            .current_dir("/")
            // Ctrl-C is the orchestrator's to handle.
            .process_group(0)
            .kill_on_drop(true);
        let paths = unprivileged::arrange(&mut command, folders)?;
        Ok((command, paths))
    }

    pub(super) async fn run(&self, launch: &Launch<'_>) -> Result<Output> {
        let mut child = self.start(launch).context("starting Bubblewrap")?;
        let output = launch.bounded(converse(&mut child, launch)).await;
        // Its stdin is closed by now, which ends the witness, and with it every process of the cell.
        if tokio::time::timeout(std::time::Duration::from_secs(5), child.wait()).await.is_err() {
            child.kill().await?;
        }
        output
    }

    fn start(&self, launch: &Launch) -> Result<Child> {
        let stage = launch.stage;
        let file = |(name, text): (&&str, &String)| {
            (name.to_string(), File { bytes: text.clone().into_bytes(), executable: false })
        };
        let etc = self.cache.store_files(&Files::from_iter(launch.etc.iter().map(file)))?;
        let mut folders = vec![stage.image.root.as_path(), &etc.path];
        folders.extend(stage.mounts.iter().map(|(tree, _)| tree.path.as_path()));

        let (mut command, paths) = self.command(&folders)?;
        command.arg("--ro-bind").arg(&paths[0]).arg("/");
        if launch.has_network {
            fit_for_network(&mut command, launch, &paths[0])?;
        } else {
            command.args(["--dev", "/dev"]);
        }
        for name in launch.etc.keys() {
            command.arg("--ro-bind").arg(paths[1].join(name)).arg(format!("/etc/{name}"));
        }
        command.args(launch.has_network.then_some(["--remount-ro", "/etc"]).into_iter().flatten());
        for (path, (_, place)) in paths[2..].iter().zip(&stage.mounts) {
            command.arg("--ro-bind").arg(path).arg(place);
        }
        command.args(["--proc", "/proc"]);
        for mount in layout::WRITABLE_MOUNTS {
            if self.bounds_tmpfs {
                command.args(["--size", &layout::TMPFS_BYTES.to_string()]);
            }
            command.args(["--tmpfs", mount]);
        }
        command.args(["--remount-ro", "/dev", "--chdir", "/", "--"]).args(&stage.witness);
        Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }
}

/// Adds the capabilities that the witness needs, and drops, before any program runs. `root` is the
/// path by which Bubblewrap reaches the image.
fn fit_for_network(command: &mut Command, launch: &Launch, root: &Path) -> Result<()> {
    for capability in ["NET_ADMIN", "NET_BIND_SERVICE", "SETPCAP", "SYS_ADMIN"] {
        command.args(["--cap-add", &format!("CAP_{capability}")]);
    }
    // `--dev` would start the witness in a second user namespace, which doesn't own the network.
    command.args(["--tmpfs", "/dev", "--dir", "/dev/pts", "--symlink", "pts/ptmx", "/dev/ptmx"]);
    for device in
        ["null", "zero", "full", "random", "urandom", "tty"].map(|it| format!("/dev/{it}"))
    {
        command.args(["--dev-bind", &device, &device]);
    }
    for (name, descriptor) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        command.args(["--symlink", &format!("/proc/self/fd{descriptor}"), &format!("/dev/{name}")]);
    }
    // An image has no `resolv.conf` to mount over, so `/etc` is put together entry by entry.
    command.args(["--tmpfs", "/etc"]);
    for entry in launch.stage.image.root.join("etc").read_dir()? {
        let entry = entry?;
        let place = Path::new("etc").join(entry.file_name());
        match entry.path().read_link() {
            _ if launch.etc.keys().any(|name| entry.file_name() == *name) => continue,
            Ok(target) => command.arg("--symlink").arg(target),
            Err(_) => command.arg("--ro-bind").arg(root.join(&place)),
        };
        command.arg(Path::new("/").join(place));
    }
    Ok(())
}

async fn converse(child: &mut Child, launch: &Launch<'_>) -> Result<Output> {
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        bail!("Bubblewrap has no pipes");
    };
    let mut output = Output::default();
    let (mut stdout, mut stderr) =
        (BufReader::new(stdout.take(MOST_OUTPUT as u64)), stderr.take(MOST_OUTPUT as u64));
    let dialogue = async {
        // A cell that fails to start takes no job, and says why on stderr.
        let _ = stdin.write_all(&launch.job_line).await;
        stdout.read_until(b'\n', &mut output.stdout).await?;
        while let Some(answer) = launch.answer(&output.stdout).await {
            let _ = stdin.write_all(&answer).await;
            output.stdout.clear();
            stdout.read_until(b'\n', &mut output.stdout).await?;
        }
        stdout.read_to_end(&mut output.stdout).await
    };
    let (read_stdout, read_stderr) = tokio::join!(dialogue, stderr.read_to_end(&mut output.stderr));
    read_stdout.and(read_stderr)?;
    Ok(output)
}
