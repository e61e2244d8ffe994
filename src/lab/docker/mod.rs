//! The connection to a Docker Engine, shared by the engine and by recipes that start from its images.

mod context;
mod owner;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::Docker;

pub use self::owner::{Owner, owner_of};

/// Marks every container, image and volume that `matrix` makes, so that `clean` removes no other.
pub const LABEL: &str = "dev.matrix.made";

/// They say which process made it, so that a run's containers can be told from another's.
pub fn labels() -> Option<HashMap<String, String>> {
    let pid = (LABEL.to_owned(), std::process::id().to_string());
    Some([pid].into_iter().chain(owner::label()).collect())
}

/// Finds the engine as the `docker` command does, and settles on an API version that the engine speaks.
pub async fn connect() -> Result<Docker> {
    let client = match context::host(|name| std::env::var(name).ok())? {
        Some(host) => Docker::connect_with_host(&host).with_context(|| host)?,
        None => Docker::connect_with_socket_defaults()?,
    };
    let negotiation = client.negotiate_version();
    let docker = tokio::time::timeout(Duration::from_secs(10), negotiation)
        .await
        .context("no answer in 10 seconds")??;
    // An import answers only when it is complete.
    Ok(docker.with_timeout(Duration::from_secs(600)))
}
