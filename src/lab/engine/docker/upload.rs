//! Gets cached files into the engine: a root as an image, any other folder as a volume.
//! Both are named by content, and sent once.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, HostConfig, Mount, VolumeCreateRequest};
use bollard::query_parameters::{
    CreateImageOptions, RemoveVolumeOptions, UploadToContainerOptions,
};
use futures_util::TryStreamExt;
use tokio::sync::OnceCell;
use tokio_util::io::ReaderStream;

use super::content::Content;
use super::{Docker, container, found, unique};
use crate::lab::docker::{LABEL, labels};
use crate::lab::engine::Launch;
use crate::lab::image::Image;
use crate::model::{digest, layout};

pub const REPOSITORY: &str = "matrix-cell";
/// The value of an image's label, which containers and images made from it inherit.
pub const IMAGE_MARK: &str = "image";
/// The label by which a receipt names its volume.
pub const FILLED: &str = "dev.matrix.filled";

/// What this run knows the engine to have, and under which name.
pub type Uploads = Mutex<HashMap<String, Arc<OnceCell<String>>>>;

impl Docker {
    pub(super) async fn image(&self, image: &Image) -> Result<String> {
        let name = format!("{REPOSITORY}:{}", &image.digest[..32]);
        let import = async || {
            if found(self.client.inspect_image(&name).await)?.is_some() {
                return Ok(name.clone());
            }
            let options = CreateImageOptions {
                from_src: Some("-".to_owned()),
                // Podman ignores a tag that is given apart.
                repo: Some(name.clone()),
                changes: vec![format!("LABEL {LABEL}={IMAGE_MARK}")],
                ..Default::default()
            };
            let body = bollard::body_try_stream(self.archive(Content::of(&image.root, "/")).await?);
            self.client
                .create_image(Some(options), Some(body), None)
                .try_collect::<Vec<_>>()
                .await?;
            Ok(name.clone())
        };
        self.once(&name, &image.root, import).await
    }

    pub(super) async fn volumes(&self, launch: &Launch<'_>, image: &str) -> Result<Vec<Mount>> {
        let stage = launch.stage;
        // Docker blanks an image's /etc/hosts, so all of /etc comes as a volume. It needs the other
        // two files as mount points.
        let mut extra = launch.etc.clone();
        for name in ["hostname", "resolv.conf"] {
            extra.entry(name).or_default();
        }
        let extra = Vec::from_iter(extra);
        let etc_digest = digest::of_value(&(&stage.image.digest, &extra));
        let etc =
            (etc_digest, Content { extra, ..Content::of(&stage.image.root.join("etc"), "/etc") });
        let trees = stage
            .mounts
            .iter()
            .map(|(tree, place)| (tree.digest.clone(), Content::of(&tree.path, place)));
        // A volume is on the engine's own filesystem. Some storage drivers make imports several times slower.
        let usr = stage.image.root.join("usr");
        let usr = usr
            .symlink_metadata()
            .is_ok_and(|it| it.is_dir())
            .then(|| (stage.image.digest.clone(), Content::of(&usr, "/usr")));
        let mut mounts = Vec::new();
        for (digest, content) in trees.chain([etc]).chain(usr) {
            let name = format!("matrix-{}", &digest[..32]);
            let send = async || self.volume(&name, &content, image).await;
            let volume = self.once(&name, &content.folder, send).await?;
            mounts.push(container::volume_mount(&volume, content.place, true));
        }
        Ok(mounts)
    }

    /// A lock on the source folder keeps other processes from sending the same thing meanwhile.
    async fn once(
        &self,
        name: &str,
        source: &Path,
        send: impl AsyncFnOnce() -> Result<String>,
    ) -> Result<String> {
        let sent = self
            .uploads
            .lock()
            .expect("no holder panics")
            .entry(name.to_owned())
            .or_default()
            .clone();
        let locked_send = async || {
            let folder = File::open(source)?;
            let _lock =
                tokio::task::spawn_blocking(move || folder.lock().map(|()| folder)).await??;
            send().await
        };
        sent.get_or_try_init(locked_send).await.cloned()
    }

    /// A volume can't be made whole in one step. So each upload fills a new one, which no other
    /// upload writes to, and an empty volume, the receipt, names the first that was completed.
    async fn volume(&self, name: &str, content: &Content, image: &str) -> Result<String> {
        let receipt = format!("{name}-receipt");
        if let Some(mut existing) = found(self.client.inspect_volume(&receipt).await)? {
            if let Some(filled) = existing.labels.remove(FILLED)
                && let Some(volume) = found(self.client.inspect_volume(&filled).await)?
                // Asked to mount a removed volume, the engine makes an empty one with no label.
                && volume.labels.contains_key(LABEL)
            {
                return Ok(filled);
            }
            self.remove_volume(&receipt).await?;
        }
        let own = unique(name);
        if let Err(error) = self.fill(&own, content, image).await {
            _ = self.remove_volume(&own).await;
            return Err(error);
        }
        // Creating a volume that exists leaves its labels as they are.
        self.create_volume(&receipt, Some(&own)).await?;
        let mut labels = self.client.inspect_volume(&receipt).await?.labels;
        let first = labels.remove(FILLED).context("the engine dropped a volume's label")?;
        if first != own {
            self.remove_volume(&own).await?;
        }
        Ok(first)
    }

    async fn create_volume(&self, name: &str, filled: Option<&str>) -> Result<()> {
        let mut labels = labels();
        labels.get_or_insert_default().extend(filled.map(|it| (FILLED.to_owned(), it.to_owned())));
        let request =
            VolumeCreateRequest { name: Some(name.to_owned()), labels, ..Default::default() };
        self.client.create_volume(request).await?;
        Ok(())
    }

    async fn remove_volume(&self, name: &str) -> Result<()> {
        found(self.client.remove_volume(name, None::<RemoveVolumeOptions>).await).map(drop)
    }

    async fn fill(&self, name: &str, content: &Content, image: &str) -> Result<()> {
        self.create_volume(name, None).await?;
        let mounts = Some(vec![container::volume_mount(name, layout::CELL, false)]);
        let never_started = ContainerCreateBody {
            image: Some(image.to_owned()),
            cmd: Some(vec!["none".to_owned()]),
            labels: labels(),
            network_disabled: Some(true),
            host_config: Some(HostConfig { mounts, ..Default::default() }),
            ..Default::default()
        };
        let body = bollard::body_try_stream(self.archive(content.clone()).await?);
        let target =
            UploadToContainerOptions { path: layout::CELL.to_owned(), ..Default::default() };
        self.with_container("matrix-upload", never_started, async |id| {
            Ok(self.client.upload_to_container(id, Some(target), body).await?)
        })
        .await
    }

    async fn archive(&self, content: Content) -> Result<ReaderStream<tokio::fs::File>> {
        let spool = tempfile::tempfile_in(self.cache.root())?;
        let pack = move || -> io::Result<File> {
            let mut archive = tar::Builder::new(io::BufWriter::new(spool));
            content.pack(&mut archive)?;
            let mut spool = archive.into_inner()?.into_inner()?;
            spool.rewind()?;
            Ok(spool)
        };
        let spool = tokio::task::spawn_blocking(pack).await??;
        Ok(ReaderStream::with_capacity(spool.into(), 1 << 20))
    }
}
