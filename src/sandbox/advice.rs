//! Warnings about a policy that grants more than its author is likely to mean.
//!
//! Files are judged by name and never opened, so no warning is no proof of anything.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::paths::PathRules;
use crate::model::confinement::Confinement;
use crate::model::text;

const MOST_ENTRIES_PER_GRANT: usize = 20_000;
const MOST_FILES_NAMED: usize = 10;

/// Matched against the last components of a path.
const CREDENTIAL_PATHS: &[&str] = &[
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".docker/config.json",
    ".env",
    ".envrc",
    ".git-credentials",
    ".gnupg/private-keys-v1.d",
    ".kube/config",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    "application_default_credentials.json",
    "credentials.json",
    "gh/hosts.yml",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const CREDENTIAL_EXTENSIONS: &[&str] = &["jks", "kdbx", "key", "p12", "pfx", "ppk", "tfstate"];

/// Paths that a policy seems to make read-only, and that can be written all the same.
pub fn silently_writable(confinement: &Confinement) -> Vec<String> {
    let policy = &confinement.policy;
    let mut rules = PathRules::new(policy);
    rules.writable.iter_mut().chain(&mut rules.read_only).for_each(|root| *root = real(root));
    let is_inside = |root: &&String| {
        let root = real(root.as_ref());
        rules.may_write(&root) && !rules.writable.contains(&root)
    };
    let warn = |root: &String| {
        format!(
            "{} lies in a writable root, so it can be written; to keep it read-only, add it to read_only_roots",
            text::one_line(root)
        )
    };
    policy
        .filesystem_roots
        .iter()
        .chain(&confinement.runtime_roots)
        .filter(is_inside)
        .map(warn)
        .collect()
}

/// One line for each warning.
pub fn review(confinement: &Confinement) -> Vec<String> {
    let home = std::env::home_dir().map(|home| real(&home));
    review_for(confinement, home.as_deref())
}

fn review_for(confinement: &Confinement, home: Option<&Path>) -> Vec<String> {
    let policy = &confinement.policy;
    let mut rules = PathRules::new(policy);
    rules.forbidden.iter_mut().for_each(|root| *root = real(root));
    let grants = [
        ("filesystem_roots", &policy.filesystem_roots),
        ("writable_roots", &policy.writable_roots),
        ("runtime_roots", &confinement.runtime_roots),
    ];
    let mut warnings = Vec::new();
    let mut credentials = BTreeSet::new();
    for (key, written) in
        grants.iter().flat_map(|(key, roots)| roots.iter().map(move |it| (key, it)))
    {
        let root = real(Path::new(written));
        if rules.is_forbidden(&root) {
            continue;
        }
        if root.parent().is_none() {
            warnings.push(format!("{key}: {written} grants every file; name the folders needed"));
        } else if home.is_some_and(|home| home.starts_with(&root)) {
            warnings
                .push(format!("{key}: {written} grants your whole home; name the folders needed"));
        }
        if !find_credentials(root, &rules, &mut credentials) {
            warnings.push(format!(
                "{key}: only the first {MOST_ENTRIES_PER_GRANT} entries of {written} were searched for credentials"
            ));
        }
    }
    if policy.network_hosts.iter().any(|host| host == "*" || host.starts_with("*:")) {
        warnings.push("network_hosts: * grants every host; name the hosts needed".to_owned());
    }
    warnings.extend(credentials.iter().take(MOST_FILES_NAMED).map(|path| {
        format!(
            "{} is granted and looks like a credential; add it to forbidden_roots",
            path.display()
        )
    }));
    if credentials.len() > MOST_FILES_NAMED {
        let more = credentials.len() - MOST_FILES_NAMED;
        warnings.push(format!("granted files that look like credentials: {more} more"));
    }
    // Whoever could write in a grant chose these names.
    warnings.iter().map(|warning| text::unbroken(warning)).collect()
}

/// Searches breadth first, as credentials lie near the top. False if it had to stop early.
fn find_credentials(root: PathBuf, rules: &PathRules, found: &mut BTreeSet<PathBuf>) -> bool {
    if root.exists() && is_credential(&root) {
        found.insert(root.clone());
    }
    let mut budget = MOST_ENTRIES_PER_GRANT;
    let mut folders = VecDeque::from([root]);
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Some(left) = budget.checked_sub(1) else { return false };
            budget = left;
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            // A symlink grants nothing: its target is found where it lies, if that is granted.
            if kind.is_symlink() || rules.is_forbidden(&path) {
                continue;
            }
            // A folder named `.env` is a virtualenv.
            if is_credential(&path) && !(kind.is_dir() && path.ends_with(".env")) {
                found.insert(path);
            } else if kind.is_dir() {
                folders.push_back(path);
            }
        }
    }
    true
}

fn is_credential(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_template = ["example", "sample", "template", "dist"].contains(&extension);
    CREDENTIAL_PATHS.iter().any(|known| path.ends_with(known))
        || CREDENTIAL_EXTENSIONS.contains(&extension)
        || (name.starts_with(".env.") && !is_template)
        // Most `.pem` files are public certificates.
        || (extension == "pem" && (stem.contains("key") || stem.contains("private")))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(root: &Path) -> Confinement {
        let mut confinement = Confinement::default();
        confinement.policy.filesystem_roots.push(root.display().to_string());
        confinement
    }

    #[test]
    fn home_its_parents_and_every_host_are_broad() {
        let folder = tempfile::tempdir().unwrap();
        let home = real(folder.path()).join("user");
        fs::create_dir_all(home.join("project")).unwrap();
        for root in [&home, folder.path()] {
            assert!(review_for(&reading(root), Some(&home))[0].contains("your whole home"));
        }
        let mut narrow = reading(&home.join("project"));
        assert_eq!(review_for(&narrow, Some(&home)), [""; 0]);
        narrow.policy.network_hosts.push("*".into());
        assert!(review_for(&narrow, Some(&home))[0].contains("every host"));
    }

    #[test]
    fn credentials_are_named_unless_forbidden() {
        let folder = tempfile::tempdir().unwrap();
        let root = real(folder.path());
        fs::create_dir(root.join(".ssh")).unwrap();
        for name in [".ssh/id_rsa", ".ssh/id_rsa.pub", ".env.example", "ca.pem", "a\n\x1b.key"] {
            fs::write(root.join(name), "").unwrap();
        }
        let mut confinement = reading(&root);
        let warnings = review_for(&confinement, None);
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        assert!(warnings[0].contains(".ssh/id_rsa is granted"));
        assert!(!warnings[1].contains(char::is_control));
        confinement.policy.forbidden_roots.push(root.join(".ssh").display().to_string());
        assert_eq!(review_for(&confinement, None), warnings[1..]);
    }
}
