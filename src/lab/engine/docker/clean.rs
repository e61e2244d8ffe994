//! Removes what `matrix` made in the engine, known by its label.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bollard::errors::Error;
use bollard::models::{ContainerSummary, ContainerSummaryStateEnum, ImageSummary, Volume};
use bollard::query_parameters::{
    ListContainersOptions, ListImagesOptions, ListVolumesOptions, RemoveImageOptions,
    RemoveVolumeOptions,
};

use super::Docker;
use super::upload::{FILLED, IMAGE_MARK, REPOSITORY};
use crate::lab::docker::{LABEL, Owner, owner_of};

/// No run keeps a container that is not running for this long.
const ABANDONED_AFTER_SECONDS: i64 = 3600;

#[derive(Default)]
pub struct Removed {
    pub containers: usize,
    pub volumes: usize,
    pub images: usize,
}

impl Docker {
    pub async fn clean(&self) -> Result<Removed> {
        let containers = self.remove_containers(|_| true).await?;
        let mut removed = Removed { containers, ..Removed::default() };
        for volume in self.own_volumes().await? {
            let answer = self.client.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
            removed.volumes += count(answer)?;
        }
        let listing = ListImagesOptions { filters: ours(), ..Default::default() };
        for name in self.client.list_images(Some(listing)).await?.iter().flat_map(own_names) {
            let answer = self.client.remove_image(name, None::<RemoveImageOptions>, None).await;
            removed.images += count(answer)?;
        }
        Ok(removed)
    }

    /// Removes what killed runs left: their containers, and the volumes that they had yet to fill.
    pub async fn remove_leftovers(&self) -> Result<()> {
        let long_ago = jiff::Timestamp::now().as_second() - ABANDONED_AFTER_SECONDS;
        self.remove_containers(|it| match owner_of(&it.labels.clone().unwrap_or_default()) {
            Owner::Unknown => {
                it.state != Some(ContainerSummaryStateEnum::RUNNING) && it.created < Some(long_ago)
            }
            owner => owner == Owner::Gone,
        })
        .await?;
        let mut orphans = self.own_volumes().await?;
        orphans.retain(|it| !it.labels.contains_key(FILLED) && owner_of(&it.labels) == Owner::Gone);
        // Listed again, since an owner may have written its receipt just before it ended.
        let volumes = self.own_volumes().await?;
        let filled: HashSet<_> = volumes.iter().filter_map(|it| it.labels.get(FILLED)).collect();
        for volume in orphans.iter().filter(|it| !filled.contains(&it.name)) {
            count(self.client.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await)?;
        }
        Ok(())
    }

    async fn remove_containers(&self, goes: impl Fn(&ContainerSummary) -> bool) -> Result<usize> {
        let listing = ListContainersOptions { all: true, filters: ours(), ..Default::default() };
        let mut containers = self.client.list_containers(Some(listing)).await?;
        containers.retain(|container| {
            // Someone else's container, started from an image of ours, has that image's label.
            let mark = container.labels.as_ref().and_then(|labels| labels.get(LABEL));
            mark.is_some_and(|it| it != IMAGE_MARK) && goes(container)
        });
        for id in containers.iter().flat_map(|it| &it.id) {
            self.remove(id).await?;
        }
        Ok(containers.len())
    }

    async fn own_volumes(&self) -> Result<Vec<Volume>> {
        let listed = self.client.list_volumes(Some(ListVolumesOptions { filters: ours() })).await?;
        Ok(listed.volumes.unwrap_or_default())
    }
}

fn ours() -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), vec![LABEL.to_owned()])]))
}

/// An image built on one of ours inherits the label, so the name decides.
fn own_names(image: &ImageSummary) -> Vec<&String> {
    // Podman puts a registry in front.
    let ours = |tag: &&String| {
        let short = tag.trim_start_matches("docker.io/library/").trim_start_matches("localhost/");
        short.split_once(':').is_some_and(|(repository, _)| repository == REPOSITORY)
    };
    image.repo_tags.iter().filter(ours).collect()
}

/// What is gone already, or in use by someone else's container, is passed over.
fn count<T>(removal: Result<T, Error>) -> Result<usize> {
    match removal {
        Ok(_) => Ok(1),
        Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(0),
        Err(error) => Err(error.into()),
    }
}
