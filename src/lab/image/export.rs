//! The files of an image in the Docker engine, as the start of a root.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bollard::Docker;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{CreateContainerOptions, RemoveContainerOptionsBuilder};
use futures_util::TryStreamExt;
use tar::EntryType;
use tokio::io::AsyncWriteExt;

use super::build_folder::BuildFolder;
use super::{files, root};
use crate::lab::docker;
use crate::model::arch::Arch;

/// The id of an image that the engine already has. Nothing is pulled.
pub async fn identify(reference: &str, arch: Arch) -> Result<String> {
    let engine =
        docker::connect().await.context("no Docker engine answers to look for an image")?;
    let image = engine.inspect_image(reference).await.with_context(|| {
        format!(
            "the Docker engine has no such image; correct the name, or pull or build {reference}"
        )
    })?;
    let here = arch.into_str();
    let arch = image.architecture.as_deref().unwrap_or(here);
    ensure!(arch == here, "the Docker image is for {arch}; pull or build it for {here}");
    image.id.context("the Docker engine gave no id for the image")
}

pub async fn unpack(build_folder: &BuildFolder, id: &str) -> Result<()> {
    // A task of its own, so that the container is removed even when the build is cancelled.
    tokio::spawn(download(build_folder.clone(), id.to_owned())).await??;
    let extract = |build_folder: &BuildFolder| {
        extract(
            BufReader::new(File::open(build_folder.path("export.tar"))?),
            &build_folder.root(),
        )?;
        root::prune(&build_folder.root())
    };
    build_folder.blocking(extract).await
}

async fn download(build_folder: BuildFolder, id: String) -> Result<()> {
    let engine = docker::connect().await?;
    let body = ContainerCreateBody {
        image: Some(id),
        // The engine insists on a command, though the container is never started.
        cmd: Some(vec!["/bin/sh".to_owned()]),
        labels: docker::labels(),
        ..Default::default()
    };
    let container = engine.create_container(None::<CreateContainerOptions>, body).await?.id;
    let saved = save(&engine, &container, &build_folder.path("export.tar")).await;
    let with_volumes = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
    let removed = engine.remove_container(&container, Some(with_volumes)).await;
    saved.context("cannot export the Docker image")?;
    Ok(removed?)
}

async fn save(engine: &Docker, container: &str, path: &Path) -> Result<()> {
    let mut file = tokio::fs::File::create(path).await?;
    let mut chunks = std::pin::pin!(engine.export_container(container));
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}

/// Every name is taken as inside `root`. Owners, special bits and device nodes are dropped.
pub(super) fn extract(archive: impl Read, root: &Path) -> Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let place = || files::locate(root, &name);
        match entry.header().entry_type() {
            EntryType::Directory => files::make_folders(&files::resolve(root, &name)?)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let executable = entry.header().mode()? & 0o111 != 0;
                files::write_from(&place()?, &mut entry, executable)?;
            }
            EntryType::Symlink => symlink(target, files::vacate(&place()?)?)?,
            EntryType::Link => {
                fs::hard_link(files::locate(root, &target)?, files::vacate(&place()?)?)
                    .with_context(|| format!("cannot link {name:?} to {target:?}"))?
            }
            _ => {}
        }
    }
    Ok(())
}
