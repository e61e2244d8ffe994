//! The policy file of `matrix exec`, as TOML or JSON.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{InputError, Node, Value, decode, file, json, policy};
use crate::model::confinement::Confinement;

const OWN_KEYS: &[&str] =
    &["mode", "runtime_roots", "pins", "developer", "socket_roots", "publish"];
const PATH_LISTS: &[&str] = &[
    "filesystem_roots",
    "writable_roots",
    "read_only_roots",
    "write_only_roots",
    "forbidden_roots",
    "confidential",
    "runtime_roots",
    "socket_roots",
    "programs",
];

pub fn load(path: &Path) -> Result<Confinement, InputError> {
    from_table(read(path, "policy")?, path)
}

/// Reads a TOML or JSON file. Errors call it `what`.
pub(super) fn read(path: &Path, what: &str) -> Result<Node, InputError> {
    let name = path.display().to_string();
    let bytes = file::read(path).map_err(|fault| {
        InputError::new(format!("can't read the {what}: {fault}"))
            .in_file(&name)
            .hint("name a TOML or JSON file")
    })?;
    let text = decode::text(&name, &bytes)?;
    let is_json = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "json" => true,
        Some(extension) if extension == "toml" => false,
        _ => text.trim_start().starts_with('{'),
    };
    let root = if is_json { json::parse(&name, text)? } else { Node::from_toml(&name, text)? };
    super::without_format(root)
}

/// Reads and checks a confinement: a whole file, or a table inside another.
pub fn from_table(mut table: Node, file: &Path) -> Result<Confinement, InputError> {
    let lists = policy::LISTS.iter().chain(policy::CASE_LISTS).map(|(key, _)| key);
    let known: Vec<&str> = lists.chain(policy::LIMITS).chain(OWN_KEYS).copied().collect();
    table.expect_keys(&known)?;
    for key in policy::LIMITS {
        if table.get(key).is_some_and(Node::is_null) {
            table.take(key);
        }
    }
    // A pipe is in no folder.
    let folder = file.parent().filter(|_| file.is_file() && !file.starts_with("/dev"));
    let folder = Path::new(".").join(folder.unwrap_or(Path::new(""))).canonicalize().ok();
    for key in PATH_LISTS {
        for item in table.get_mut(key).map(Node::children_mut).unwrap_or_default() {
            if let Value::Text(path) = &mut item.value {
                *path = spelt_out(path, folder.as_deref(), *key == "programs");
            }
        }
    }
    let mut roots = |key| table.take(key).as_ref().map(read_roots).transpose();
    let (runtime_roots, socket_roots) = (roots("runtime_roots")?, roots("socket_roots")?);
    let [mode, pins, developer, publish] =
        ["mode", "pins", "developer", "publish"].map(|it| table.take(it));
    Ok(Confinement {
        policy: policy::parse(&table)?,
        mode: mode.as_ref().map(Node::parse).transpose()?.unwrap_or_default(),
        runtime_roots: runtime_roots.unwrap_or_default(),
        pins: pins.as_ref().map(read_pins).transpose()?.unwrap_or_default(),
        developer: developer.as_ref().map(Node::parse).transpose()?.unwrap_or_default(),
        socket_roots: socket_roots.unwrap_or_default(),
        publish: publish.as_ref().map(read_ports).transpose()?.unwrap_or_default(),
    })
}

/// The absolute form of a path. One that has none is left for the check to refuse.
pub fn spelt_out(path: &str, folder: Option<&Path>, is_program: bool) -> String {
    let is_bare_name = is_program && !path.contains('/');
    let (start, rest) = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (std::env::home_dir(), rest),
        // A shell's completion adds a slash to every folder.
        _ if path.starts_with('/') => {
            let rest = path.strip_suffix('/').filter(|it| !it.is_empty() && !it.ends_with('/'));
            return rest.unwrap_or(path).to_owned();
        }
        // Taken as names in the folder, these would silently protect nothing.
        _ if path.is_empty() || path.starts_with(['~', '$', ' ']) || path.contains('*') => {
            (None, path)
        }
        _ => match is_bare_name.then(|| which::which(path).ok()).flatten() {
            Some(found) => (std::path::absolute(found).ok(), ""),
            None => (folder.map(Path::to_owned), path),
        },
    };
    let Some(mut whole) = start else { return path.to_owned() };
    for part in rest.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." { _ = whole.pop() } else { whole.push(part) }
    }
    whole.components().collect::<PathBuf>().to_str().unwrap_or(path).to_owned()
}

fn read_ports(list: &Node) -> Result<Vec<u16>, InputError> {
    let ports: Vec<u16> = list.parse()?;
    match ports.iter().position(|port| *port == 0) {
        Some(at) => Err(list.children()[at]
            .error("0 is no port")
            .hint("a port is a number from 1 to 65535")),
        None => Ok(ports),
    }
}

fn read_roots(list: &Node) -> Result<Vec<String>, InputError> {
    let roots = list.parse()?;
    for item in list.children() {
        policy::check(item, &list.key, item.text(), policy::path)?;
    }
    Ok(roots)
}

fn read_pins(table: &Node) -> Result<BTreeMap<String, String>, InputError> {
    let read = |pin: &Node| {
        policy::check(pin, &table.key, &pin.key, policy::path)?;
        let digest: String = pin.parse()?;
        policy::check(pin, &table.key, &digest, sha256)?;
        Ok((pin.key.clone(), digest.to_ascii_lowercase()))
    };
    table.table()?.iter().map(read).collect()
}

fn sha256(text: &str) -> Result<(), policy::Flaw> {
    if text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(policy::Flaw("is not a SHA-256", "write the 64 hex digits that `sha256sum` prints"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, text: &str) -> Result<Confinement, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        let prefix = format!("{}/", folder.path().display());
        load(&folder.path().join(name)).map_err(|error| error.to_string().replace(&prefix, ""))
    }

    #[test]
    fn toml_and_json_say_the_same_with_or_without_an_extension() {
        let pin = "aB".repeat(32);
        let toml = format!(
            "format = 1\nfilesystem_roots = ['/é/', '/']\nnetwork_hosts = []\nmode = 'off'\n\
             runtime_roots = ['/venv/']\nprocess_limit = 3\npins = {{ '/bin/x' = '{pin}' }}"
        );
        let json = format!(
            r#" {{"format":1,"filesystem_roots":["\/\u00e9/","/"],"network_hosts":[ ],"mode":"off",
            "time_limit_ms":null,"runtime_roots":["/venv"],"pins":{{"/bin/x":"{pin}"}},"process_limit":3.0}}"#
        );
        let expected = read("p.toml", &toml).unwrap();
        assert_eq!(expected.policy.filesystem_roots, ["/é", "/"]);
        assert_eq!(expected.pins["/bin/x"], "ab".repeat(32));
        let written = serde_json::to_string(&expected).unwrap();
        for (name, text) in [("p", &toml), ("p", &json), ("p.JSON", &json), ("p.json", &written)] {
            assert_eq!(read(name, text).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn a_path_may_start_at_the_files_folder_or_the_home() {
        let (folder, home) = (Some(Path::new("/a/b")), std::env::home_dir().unwrap());
        for (written, meant) in
            [(".", "/a/b"), ("../c/", "/a/c"), ("./sh", "/a/b/sh"), ("/d/", "/d")]
        {
            assert_eq!(spelt_out(written, folder, true), meant);
        }
        assert_eq!(Path::new(&spelt_out("~/x", folder, false)), home.join("x"));
        assert_eq!(Path::new(&spelt_out("sh", folder, true)), which::which("sh").unwrap());
        assert_eq!(spelt_out("sh", folder, false), "/a/b/sh");
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (entry, complaint) in [
            (r#""forbiden_roots": []"#, "did you mean `forbidden_roots`?"),
            (r#""runtime_root": []"#, "did you mean `runtime_roots`?"),
            (r#""network_hosts": ["*"]"#, "duplicate key `network_hosts`"),
            (r#""forbidden_roots": null"#, "expected a list, found null"),
            (r#""runtime_roots": ["$HOME/venv"]"#, "is not an absolute path"),
            (r#""forbidden_roots": ["*.pem"]"#, "is not an absolute path"),
            (r#""publish": [0]"#, "is no port"),
            (r#""writable_roots": ["//"]"#, "is not normalised"),
            (r#""pins": {"/bin/x": "abc"}"#, "is not a SHA-256"),
            (r#""mode": "of""#, "did you mean `off`?"),
            (r#""time_limit_ms": 1.5"#, "expected a whole number"),
            (r#""format": 2"#, "upgrade matrix"),
            ("", "trailing comma"),
        ] {
            let text = format!("{{\"filesystem_roots\": [], \"network_hosts\": [],\n{entry}}}");
            let error = read("p.json", &text).unwrap_err();
            assert!(error.starts_with("p.json:2: ") && error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn what_is_no_policy_is_refused() {
        assert!(read("p", "").unwrap_err().contains("`filesystem_roots` is missing"));
        assert!(read("p.json", "[]").unwrap_err().contains("not a JSON object"));
        assert!(read("p.json", &"[".repeat(100_000)).unwrap_err().starts_with("p.json:1: "));
        assert!(load("/dev/zero".as_ref()).unwrap_err().to_string().contains("larger than 1 MiB"));
    }

    #[test]
    fn a_pipe_is_read_if_it_has_a_writer_and_refused_if_not() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(load(&pipe).unwrap_err().to_string().contains("nothing was written to it"));
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, b"filesystem_roots = ['/a']\nnetwork_hosts = []")
            .unwrap();
        drop(writer);
        let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
        assert_eq!(load(path.as_ref()).unwrap().policy.filesystem_roots, ["/a"]);
    }

    #[test]
    fn a_huge_file_is_not_read_to_its_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 40).unwrap();
        assert!(load(file.path()).unwrap_err().to_string().contains("larger than 1 MiB"));
    }
}
