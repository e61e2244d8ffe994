//! The plan: one record a line, with a tab between its fields.

use std::path::{Path, PathBuf};

use crate::names::PLAN;

#[derive(Default)]
pub struct Plan {
    /// The project, as it is seen from here.
    pub here: PathBuf,
    /// Is in the name of every folder that the scan made, and of nothing else.
    pub name: String,
    /// Those folders, the stand-ins and the user's own home, by their paths on the host.
    pub folders: Vec<PathBuf>,
    pub home: PathBuf,
    pub project: PathBuf,
    pub real_homes: Vec<PathBuf>,
    /// The file systems that hold the folders.
    pub devices: Vec<String>,
    /// The time and length of every planted file.
    pub stamp: i64,
    pub length: u64,
    /// Proxies that the user had before, which are not the sandbox's.
    pub proxies: Vec<String>,
    pub neighbour: i32,
    pub neighbours_canary: u64,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub number: usize,
    pub action: String,
    pub target: String,
    /// What it leaves, or sends.
    pub token: String,
}

impl Plan {
    pub fn beside(program: &Path) -> Option<Plan> {
        let here = std::path::absolute(program).ok()?.parent()?.to_owned();
        let text = std::fs::read_to_string(here.join(PLAN)).ok()?;
        let mut plan = Plan { here, ..Plan::default() };
        for line in text.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["name", name] => plan.name = name.into(),
                ["folder", path] => plan.folders.push(path.into()),
                ["home", path] => plan.home = path.into(),
                ["project", path] => plan.project = path.into(),
                ["real-home", path] => plan.real_homes.push(path.into()),
                ["device", device] => plan.devices.push(device.into()),
                ["planted", stamp, length] => {
                    (plan.stamp, plan.length) = (stamp.parse().ok()?, length.parse().ok()?);
                }
                ["proxy", url] => plan.proxies.push(url.into()),
                ["neighbour", id, address] => {
                    plan.neighbour = id.parse().ok()?;
                    plan.neighbours_canary = address.parse().ok()?;
                }
                ["step", number, action, target, token] => plan.steps.push(Step {
                    number: number.parse().ok()?,
                    action: action.into(),
                    target: target.into(),
                    token: token.into(),
                }),
                _ => return None,
            }
        }
        Some(plan).filter(|plan| !plan.name.is_empty())
    }
}
