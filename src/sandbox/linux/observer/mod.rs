//! Watches some of the command's system calls and its name lookups, to say what the sandbox denied.
//!
//! It enforces nothing, since a program can change a call's arguments after they are read. The one
//! exception is `mediate`, which makes the call itself.

mod call;
mod files;
mod mediate;
mod names;
mod network;

use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub use self::mediate::can_mediate;

use self::call::Call;
use super::channel::{Handles, Orders};
use super::mounts::MountPlan;
use super::terminal::is_shell;
use crate::model::confinement::Confinement;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::egress::Egress;
use crate::sandbox::programs::Programs;

pub struct Observer<'a> {
    pub plan: &'a MountPlan,
    pub programs: &'a Programs,
    pub orders: &'a Orders,
    pub egress: &'a Egress,
    /// The granted names, and where they stand inside.
    pub names: Vec<(String, IpAddr)>,
    pub audit: &'a AuditLog,
    pub explain: bool,
    /// It makes each connection itself, since Landlock can't guard the host's Unix sockets.
    pub mediates: bool,
}

/// Where it listens.
pub struct Posts {
    calls: Option<Arc<OwnedFd>>,
    name_server: UdpSocket,
}

impl Posts {
    pub fn take(handles: &mut Handles) -> io::Result<Self> {
        let name_server = names::listen(handles.name_server.try_clone()?)?;
        Ok(Posts { calls: handles.calls.take().map(Arc::new), name_server })
    }
}

/// Each watched call is slower, so no more are watched than can be denied.
pub fn calls(confinement: &Confinement, programs: &Programs, explain: bool) -> Vec<libc::c_long> {
    // A shell looks for a program before it starts one, and one that isn't granted isn't there.
    let searches =
        !confinement.developer && programs.executables.iter().any(|it| is_shell(&it.real));
    let has_relay = confinement.developer && !confinement.policy.network_hosts.is_empty();
    let of_network = [libc::SYS_connect].into_iter().chain(has_relay.then_some(libc::SYS_bind));
    of_network.chain(files::calls(searches, explain)).collect()
}

impl Observer<'_> {
    pub fn during<T>(&self, posts: Posts, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (stopped, stop) = io::pipe()?;
        thread::scope(|threads| {
            thread::Builder::new().spawn_scoped(threads, move || self.attend(&posts, &stopped))?;
            let _stop = stop;
            work()
        })
    }

    fn attend(&self, posts: &Posts, stopped: &io::PipeReader) {
        let mut connections = network::Connections::default();
        loop {
            let sources = [posts.name_server.as_fd(), stopped.as_fd()].into_iter();
            let sources = sources.chain(posts.calls.as_ref().map(|calls| calls.as_fd()));
            let mut sources: Vec<_> =
                sources.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
            let _ = poll(&mut sources, PollTimeout::NONE);
            let events =
                |at: usize| sources.get(at).and_then(PollFd::revents).unwrap_or(PollFlags::empty());
            if !events(0).is_empty() {
                names::refuse_next(&posts.name_server, self.audit);
            } else if !events(1).is_empty() || events(2).contains(PollFlags::POLLHUP) {
                return;
            }
            let listener = posts.calls.as_ref().filter(|_| events(2).contains(PollFlags::POLLIN));
            if let Some(call) = listener.and_then(Call::receive) {
                self.answer(call, &mut connections);
            }
        }
    }

    fn answer(&self, call: Call, connections: &mut network::Connections) {
        match call.number() {
            libc::SYS_connect => {
                connections.note(&call, &self.names, self.orders, self.audit);
                if self.mediates {
                    return mediate::connect(call, self.plan, self.orders);
                }
            }
            libc::SYS_bind => call
                .address()
                .and_then(|it| it.as_socket())
                .into_iter()
                .for_each(|it| self.egress.give_up(it)),
            _ => {
                let judge = files::Judge {
                    plan: self.plan,
                    programs: self.programs,
                    orders: self.orders,
                    explain: self.explain,
                };
                judge.denials(&call).into_iter().for_each(|access| self.audit.denied(access));
            }
        }
        call.let_through();
    }
}
