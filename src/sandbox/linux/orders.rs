//! What the first process is to do, from the plan.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::channel::Orders;
use super::mounts::{Mount, MountPlan};
use crate::model::confinement::Confinement;
use crate::sandbox::egress::Routes;
use crate::sandbox::grants::{follow, real};
use crate::sandbox::programs::Programs;

/// The caller adds those about streams, watching and the host.
pub fn orders(
    confinement: &Confinement,
    command: &[OsString],
    programs: &Programs,
    plan: &MountPlan,
    routes: &Routes,
) -> Result<Orders> {
    let (policy, rules) = (&confinement.policy, &plan.rules);
    let scratch = plan.paths(|_, mount| matches!(mount, Mount::Scratch));
    let mut socket_roots = real(&follow(&confinement.socket_roots)?);
    socket_roots.retain(|root| {
        plan.is_writable(root) || matches!(plan.holder(root), Some(Mount::ReadOnly))
    });
    // Landlock's leave for a folder holds for the mounts in it, and the home has toolchains.
    let own_sockets: Vec<_> =
        scratch.iter().map(PathBuf::from).filter(|it| *it != plan.home).collect();
    let is_mixed = |path: &Path, mount: &Mount| {
        let is_in = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        matches!(mount, Mount::ReadOnly | Mount::Writable)
            && is_in(&own_sockets)
            && !is_in(&socket_roots)
    };
    let has_mixed_sockets = !plan.paths(is_mixed).is_empty();
    let is_readable = |path: &Path, mount: &Mount| match mount {
        Mount::Symlink(_) | Mount::MaskedFile | Mount::MaskedFolder => false,
        Mount::Writable | Mount::Pinned => rules.may_read(path),
        _ => true,
    };
    let programs_paths = programs.executables.iter().chain(&programs.folders).map(|it| &it.real);
    let mut executable: Vec<OsString> =
        programs_paths.filter(|it| !rules.is_forbidden(it)).map(Into::into).collect();
    executable.extend(scratch.iter().filter(|_| confinement.developer).cloned());
    let guard = |(path, mount): (&PathBuf, &Mount)| match mount {
        Mount::Pinned | Mount::Guarded => Some((path.into(), matches!(mount, Mount::Guarded))),
        _ => None,
    };
    Ok(Orders {
        program: programs.command.clone().into(),
        arguments: command.to_vec(),
        environment: environment(confinement, plan, routes),
        directory: plan.working_directory().into(),
        readable: plan
            .paths(|path, mount| !rules.write_only.is_empty() && is_readable(path, mount)),
        writable: plan.paths(|path, it| matches!(it, Mount::Writable) && rules.may_read(path)),
        write_only: plan.paths(|path, it| matches!(it, Mount::Writable) && !rules.may_read(path)),
        executable,
        scratch,
        socket_roots: socket_roots.into_iter().chain(own_sockets).map(Into::into).collect(),
        guards: plan.mounts.iter().filter_map(guard).collect(),
        sockets: routes.sockets(),
        devices: plan.own_devices(),
        has_mixed_sockets,
        runs_new_code: confinement.developer,
        process_limit: policy.process_limit,
        limits_memory: policy.memory_limit_mb.is_some(),
        ..Orders::default()
    })
}

fn environment(
    confinement: &Confinement,
    plan: &MountPlan,
    routes: &Routes,
) -> Vec<(OsString, OsString)> {
    // A later entry wins.
    let scratch = [("HOME", &plan.home), ("TMPDIR", &plan.tmp)]
        .map(|(name, path)| (name.into(), path.into()));
    scratch
        .into_iter()
        .chain(crate::sandbox::environment::passed(&confinement.policy))
        .chain(routes.environment().into_iter().map(|(name, value)| (name.into(), value.into())))
        .collect()
}
