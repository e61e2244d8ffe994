//! What the workspace gets of the system and of the user's settings, and what it must not.

use std::path::{Path, PathBuf};

use crate::sandbox::git_config::{in_home, text_of};

const PROGRAMS: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];
/// The starts of names in /etc. The rest of it, which root could read, has keys and passwords.
const ETC: [&str; 14] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "inputrc",
    "java",
    "localtime",
    "mime.types",
    "os-release",
    "perl",
    "protocols",
    "python3",
    "services",
    "terminfo",
];
/// They name mirrors and the like, and are granted if they seem to hold no secret.
const SETTINGS: [&str; 6] = [
    "/etc/gitconfig",
    "/etc/pip.conf",
    "/etc/ssl/openssl.cnf",
    "~/.config/pip/pip.conf",
    "~/.pip/pip.conf",
    "~/.cargo/config.toml",
];
/// Each names certificates, which are granted with it.
const CERTIFICATE_VARIABLES: &str = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS \
    PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";
const VARIABLES: &str = "CI CLICOLOR COLORTERM COLUMNS EDITOR FORCE_COLOR LINES LOGNAME NO_COLOR PAGER SHELL \
    TERM TZ USER VISUAL GIT_AUTHOR_EMAIL GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_NAME ASDF_DATA_DIR \
    CARGO_HOME CC CONDA_PREFIX CXX GOROOT JAVA_HOME NVM_DIR PYENV_ROOT PYENV_VERSION RBENV_ROOT RUSTUP_HOME \
    RUSTUP_TOOLCHAIN RUST_BACKTRACE VIRTUAL_ENV VOLTA_HOME";
/// Hidden even where a grant holds them, unless they are named themselves.
const IN_HOME: &str = ".aws .azure .bash_history .cargo/credentials .cargo/credentials.toml \
    .claude/.credentials.json .codex/auth.json .config/gcloud .config/gh .config/git/credentials .docker \
    .gem/credentials .git-credentials .gnupg .kube .mozilla .netrc .npmrc .pgpass .pypirc .ssh .zsh_history";
const IN_TOOLCHAIN: [&str; 3] = [".condarc", "etc/npmrc", "pip.conf"];

pub fn programs() -> Vec<PathBuf> {
    PROGRAMS.iter().map(PathBuf::from).filter(|it| it.is_dir()).collect()
}

pub fn settings(writable: &[PathBuf]) -> Vec<PathBuf> {
    let etc =
        std::fs::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let etc = etc.filter(|name| {
        ETC.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    });
    let mut settings: Vec<_> = etc.map(|name| Path::new("/etc").join(name)).collect();
    settings.sort();
    let files = SETTINGS.into_iter().map(in_home).chain([cargo_home().join("config.toml")]);
    settings.extend(files.filter(|file| file.is_file() && !may_hold_secret(file)));
    let certificates =
        CERTIFICATE_VARIABLES.split(' ').filter_map(std::env::var_os).map(PathBuf::from);
    settings.extend(certificates.filter(|path| path.is_absolute() && path.exists()));
    settings.retain(|path| !writable.iter().any(|root| path.starts_with(root)));
    settings
}

fn may_hold_secret(file: &Path) -> bool {
    let text = text_of(file).to_lowercase();
    let has_login = |word: &str| word.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| {
        ["token", "password", "secret", "authorization", "[env"]
            .iter()
            .any(|word| line.contains(word))
            || line.split_whitespace().any(has_login)
    })
}

pub fn variables() -> Vec<String> {
    let names = VARIABLES.split(' ').chain(CERTIFICATE_VARIABLES.split(' '));
    names.filter(|name| std::env::var_os(name).is_some()).map(String::from).collect()
}

pub fn cargo_home() -> PathBuf {
    std::env::var_os("CARGO_HOME").map_or_else(|| in_home("~/.cargo"), PathBuf::from)
}

/// Where credentials may be.
pub fn credentials(homes: &[PathBuf], tools: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let in_homes = homes.iter().flat_map(|home| IN_HOME.split(' ').map(|it| home.join(it)));
    let of_cargo =
        ["credentials", "credentials.toml", "config.toml"].map(|it| cargo_home().join(it));
    let in_tools = tools.iter().flat_map(|root| IN_TOOLCHAIN.map(|it| root.join(it)));
    let is_secret = |file: &PathBuf| !file.ends_with("config.toml") || may_hold_secret(file);
    in_homes.chain(of_cargo.into_iter().filter(is_secret)).chain(in_tools)
}
