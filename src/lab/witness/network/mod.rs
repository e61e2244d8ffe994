//! A cell that looks like a host on a network, and still has no route out.

mod addresses;
mod authority;
mod name_server;
mod privileges;

use std::net::UdpSocket;
use std::path::Path;

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};

pub use self::authority::Authority;
pub use self::name_server::NameServer;
use crate::model::job::{Job, Work};
use crate::model::layout;

/// What only a privileged witness could make.
pub struct Network {
    name_socket: UdpSocket,
}

impl Network {
    /// `None` if its cell has only loopback. Either way the witness has no capability afterwards.
    pub fn for_job(job: &Job) -> Result<Option<Self>> {
        if !matches!(&job.work, Work::Case { case, .. } if case.fixture.has_network()) {
            return Ok(None);
        }
        // The embedded engine can't do this for a witness that has capabilities.
        if !Path::new("/dev/pts/ptmx").exists() {
            let (kind, flags) = (Some("devpts"), MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC);
            mount(kind, "/dev/pts", kind, flags, Some("newinstance,ptmxmode=0666,mode=620"))
                .context("mounting /dev/pts")?;
        }
        addresses::claim().context("adding addresses (is IPv6 switched off in this kernel?)")?;
        let name_socket = UdpSocket::bind((layout::NAME_SERVER, 53)).context("binding port 53")?;
        name_socket.set_nonblocking(true)?;
        privileges::drop_all().context("dropping capabilities")?;
        Ok(Some(Network { name_socket }))
    }
}
