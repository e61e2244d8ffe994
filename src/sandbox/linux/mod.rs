//! The process sandbox: mounts and namespaces, Landlock and seccomp within them,
//! and outside them a watchdog and the only way to the network.
//!
//! It fails closed. The command is released only when every layer has reported in, and whatever
//! this host can't enforce is refused.

mod bubblewrap;
mod channel;
mod devices;
mod direct;
mod gate;
mod guards;
mod init;
mod launch;
mod mounts;
mod observer;
mod orders;
mod parent;
mod pipes;
mod placeholder;
mod publish;
mod restrict;
mod root;
mod shared_memory;
mod signals;
mod streams;
mod syscalls;
mod terminal;
mod trees;
mod usage;
mod watchdog;

use std::ffi::OsString;

use anyhow::Context;
use nix::sys::signal::Signal;

pub use init::{INIT_COMMAND, main as init_main};
pub use signals::Signals;

use self::channel::{Orders, Release};
use self::launch::Launched;
use self::mounts::MountPlan;
use self::observer::Observer;
use self::publish::Published;
use self::streams::Streams;
use super::audit::AuditLog;
use super::audit_file::{Layers, SocketGuard};
use super::egress::{Egress, Flow, Routes};
use super::grants::{follow, real};
use super::programs::Programs;
use super::refusal::Refusal;
use crate::model::audit::Access;
use crate::model::confinement::Confinement;
use crate::model::effect::Resource;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// As a shell gives it: 128 plus the number for a signal.
    Status(u8),
    Limit(Resource),
    /// It didn't end in time after this signal.
    Interrupted(Signal),
    /// Some of what it printed could not be passed on.
    OutputLost(std::io::ErrorKind),
}

pub struct Finished {
    pub ending: Exit,
    pub enforced: Layers,
    /// This host let its system calls be watched for denials.
    pub was_observed: bool,
}

/// Runs the command to its end. No process of it is left. With `explain`, denied paths are logged too.
pub fn run(
    confinement: &Confinement,
    command: &[OsString],
    explain: bool,
    audit: &AuditLog,
    signals: Signals,
) -> Result<Finished, Refusal> {
    let policy = &confinement.policy;
    let backend = gate::check(policy)?;
    let programs = Programs::find(confinement, command)?;
    let routes = Routes::plan(policy);
    let published = Published::listen(confinement, &routes)?;
    let mut plan = MountPlan::new(confinement, &programs, routes.hosts_file())?;
    let counts_output = policy.output_limit_kb.is_some();
    let relayed = if counts_output { Vec::new() } else { terminal::streams_to_relay(command) };
    let mut streams = Streams::plan(&mut plan, counts_output, &relayed)
        .context("preparing the standard streams")?;
    let confidential = if routes.sockets().is_empty() { &[][..] } else { &policy.confidential };
    let flow =
        Flow::watch(&real(&follow(confidential)?)).context("watching the confidential paths")?;

    let mut orders = Orders {
        reopenings: std::mem::take(&mut streams.reopenings),
        terminal: relayed,
        watched: observer::calls(confinement, &programs, explain),
        landlock_cap: backend.landlock_cap,
        ..orders::orders(confinement, command, &programs, &plan, &routes)?
    };
    let mut sandbox = Launched::start(&backend, &plan, &mut orders, streams, policy)?;
    let (names, sockets) = (routes.names(), std::mem::take(&mut sandbox.handles.sockets));
    let egress =
        Egress::start(routes, sockets, flow, audit.clone()).context("starting the relays")?;
    published.serve(&sandbox.handles).context("publishing the ports")?;
    let (landlock_abi, was_observed) = (sandbox.landlock_abi, sandbox.handles.calls.is_some());
    let is_direct = sandbox.is_direct;
    let by_landlock = restrict::guards_sockets(&orders, landlock_abi);
    let mediates = !by_landlock && observer::can_mediate(&sandbox.handles);

    let observer = Observer {
        plan: &plan,
        programs: &programs,
        orders: &orders,
        egress: &egress,
        names,
        audit,
        explain,
        mediates,
    };
    let release = Release { may_use_unix_sockets: by_landlock || mediates };
    let posts = observer::Posts::take(&mut sandbox.handles).context("watching for denials")?;
    let ending = observer.during(posts, || sandbox.release(policy, &release, signals));
    if ending.is_ok() {
        audit.allowed(Access::Process { program: programs.command.display().to_string() });
    }
    egress.drain();
    let enforced = Layers {
        bubblewrap: backend.version,
        made_by: Some(if is_direct { "matrix" } else { "bubblewrap" }.into()),
        landlock_abi,
        unix_sockets: if by_landlock { SocketGuard::Landlock } else { SocketGuard::Seccomp },
        mounts: plan.summary(),
        executables: (programs.executables.iter().chain(&programs.folders))
            .map(|file| file.real.display().to_string())
            .collect(),
        policy: policy.clone(),
    };
    Ok(Finished { ending: ending?, enforced, was_observed })
}
