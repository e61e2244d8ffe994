//! A policy's paths as they are on this host, with their symlinks followed.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::paths::PathRules;
use super::resolve::{Resolved, Resolver};
use crate::model::policy::Policy;

pub struct Grants {
    /// By real path.
    pub rules: PathRules,
    /// What exists of all that may be read or written, parents first.
    pub granted: Vec<Resolved>,
    pub read_only: Vec<Resolved>,
    pub forbidden: Vec<Resolved>,
}

impl Grants {
    /// `also_readable` are the runtime's own additions.
    pub fn resolve(policy: &Policy, also_readable: Vec<Resolved>) -> Result<Self> {
        let mut resolver = Resolver::default();
        let mut follow = |paths: &[String]| {
            let all = paths.iter().map(|path| resolver.resolve(path.as_ref()));
            let mut all = all.collect::<Result<Vec<_>>>()?;
            all.sort_by(|a, b| a.real.cmp(&b.real));
            anyhow::Ok(all)
        };
        let (writable, write_only) =
            (follow(&policy.writable_roots)?, follow(&policy.write_only_roots)?);
        let read_only = follow(&policy.read_only_roots).context("read_only_roots")?;
        let forbidden = follow(&policy.forbidden_roots).context("forbidden_roots")?;
        let mut readable = follow(&policy.filesystem_roots)?;
        readable.extend(also_readable);
        readable.retain(|root| root.missing_from.is_none());
        for (key, roots) in [("writable_roots", &writable), ("write_only_roots", &write_only)] {
            if let Some(root) = roots.iter().find(|root| root.missing_from.is_some()) {
                bail!(
                    "{key}: {} doesn't exist; create it, or grant its folder",
                    root.real.display()
                );
            }
        }
        let mut rules = PathRules {
            readable: real(&readable),
            writable: real(&writable),
            write_only: real(&write_only),
            read_only: Vec::new(),
            forbidden: real(&forbidden),
        };
        // A confined program may have planted the symlink, so what it leads to is granted nothing.
        let is_planted =
            |root: &Resolved| root.links.iter().any(|it| rules.is_in_writable_root(&it.0));
        let counts = |root: &&Resolved| rules.is_in_writable_root(&root.real) || !is_planted(root);
        let kept: Vec<_> = read_only.iter().filter(counts).cloned().collect();
        let is_own_grant = |root: &&Resolved| {
            root.missing_from.is_none() && !rules.is_in_writable_root(&root.real)
        };
        readable.extend(kept.iter().filter(is_own_grant).cloned());
        let mut granted = [readable, writable, write_only].concat();
        granted.retain(|grant| !rules.is_forbidden(&grant.real));
        granted.sort_by(|a, b| a.real.cmp(&b.real));
        granted.iter().try_for_each(|grant| grant.refuse_planted_link(&rules))?;
        rules.read_only = real(&kept);
        if let Some(root) = rules.write_only.iter().find(|root| rules.may_read(root)) {
            let root = root.display();
            bail!(
                "write_only_roots: {root} lies in a root that may be read; move it out, or narrow that root"
            );
        }
        Ok(Grants { rules, granted, read_only, forbidden })
    }
}

pub fn real(paths: &[Resolved]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.real.clone()).collect()
}

pub fn follow(paths: &[String]) -> Result<Vec<Resolved>> {
    let mut resolver = Resolver::default();
    paths.iter().map(|path| resolver.resolve(path.as_ref())).collect()
}
