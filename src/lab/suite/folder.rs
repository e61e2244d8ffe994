//! The files of one suite, built in or on disk, before any is parsed.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rust_embed::RustEmbed;
use walkdir::WalkDir;

use super::names::{COMPETITOR_FILE, misspelt};
use crate::input::{self, InputError, Node};
use crate::model::competitor::{File, Files};

const PARTS: [&str; 3] = ["cases", "competitors", "containers"];
/// For each part, since all of it is held in memory.
const MAX_BYTES: u64 = 256 << 20;
const MAX_ENTRIES: usize = 100_000;

macro_rules! embed {
    ($name:ident, $folder:literal) => {
        #[derive(RustEmbed)]
        #[folder = $folder]
        #[allow_missing = true]
        #[exclude = "**/__pycache__/**"]
        #[exclude = "**/target/**"]
        #[exclude = "**/.*_cache/**"]
        struct $name;
    };
}
embed!(Cases, "cases");
embed!(Competitors, "competitors");
embed!(Containers, "containers");

pub struct Layer {
    pub cases: Folder,
    pub competitors: Folder,
    pub containers: Folder,
}

#[derive(Debug, Clone)]
pub struct Folder {
    /// What messages call it.
    name: String,
    pub files: Files,
}

impl Layer {
    pub fn built_in() -> Layer {
        Layer {
            cases: Folder::embedded::<Cases>("cases"),
            competitors: Folder::embedded::<Competitors>("competitors"),
            containers: Folder::embedded::<Containers>("containers"),
        }
    }

    pub fn read(root: &Path) -> Result<Layer, InputError> {
        let refuse = |message: String| {
            InputError::new(message)
                .in_file(root.display())
                .hint("--suite takes a folder that holds cases/, competitors/ or containers/")
        };
        let entries =
            root.read_dir().map_err(|why| refuse(format!("can't read this suite: {why}")))?;
        for entry in entries.flatten().filter(|entry| entry.path().is_dir()) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let proper = name.to_ascii_lowercase();
            if name != proper && PARTS.contains(&proper.as_str()) {
                return Err(misspelt(&name, &proper).in_file(entry.path().display()));
            }
        }
        let parts = PARTS.map(|part| root.join(part));
        if !parts.iter().any(|part| part.is_dir()) {
            return Err(refuse("this folder is not a suite".to_owned()));
        }
        let [cases, competitors, containers] = parts.map(|part| Folder::read(&part));
        Ok(Layer { cases: cases?, competitors: competitors?, containers: containers? })
    }
}

impl Folder {
    fn embedded<E: RustEmbed>(name: &str) -> Folder {
        let files = E::iter()
            .filter(|path| !path.split('/').any(is_litter))
            .filter_map(|path| {
                let bytes = E::get(&path)?.data.into_owned();
                Some((path.to_string(), file(&path, bytes, false)))
            })
            .collect();
        Folder { name: format!("<built-in>/{name}"), files }
    }

    fn read(root: &Path) -> Result<Folder, InputError> {
        let mut folder = Folder { name: root.display().to_string(), files: Files::new() };
        if root.symlink_metadata().is_err() {
            return Ok(folder);
        }
        root.read_dir().map_err(|why| unreadable(root, why))?;
        let is_wanted = |path: &Path| {
            path.file_name().is_none_or(|name| {
                !is_litter(&name.to_string_lossy())
                    || (name == "target" && path.join(COMPETITOR_FILE).exists())
            })
        };
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        // Measured first, so that a folder that is too large is refused before it is read.
        let (mut found, mut total) = (Vec::new(), 0_u64);
        for (count, entry) in walk.filter_entry(|entry| is_wanted(entry.path())).enumerate() {
            if count > MAX_ENTRIES {
                return Err(unreadable(
                    root,
                    format!("it holds more than {MAX_ENTRIES} files and folders"),
                ));
            }
            let entry = match entry {
                Ok(entry) => entry,
                // An editor's lock is a dangling link, which fails before the filter sees it.
                Err(why) if why.path().is_some_and(|path| !is_wanted(path)) => continue,
                Err(why) => return Err(unreadable(why.path().unwrap_or(root), &why)),
            };
            if entry.file_type().is_dir() {
                continue;
            }
            let path = entry.into_path();
            let metadata = path.metadata().map_err(|why| unreadable(&path, why))?;
            if !metadata.is_file() {
                return Err(unreadable(&path, "it is not a regular file"));
            }
            total = total.saturating_add(metadata.len());
            if total > MAX_BYTES {
                let why =
                    format!("with it, {} holds more than {} MiB", folder.name, MAX_BYTES >> 20);
                return Err(unreadable(&path, why));
            }
            found.push((path, metadata.permissions().mode() & 0o100 != 0));
        }
        for (path, executable) in found {
            let relative = path.strip_prefix(root).ok().and_then(Path::to_str);
            let relative = relative.ok_or_else(|| unreadable(&path, "its name is not UTF-8"))?;
            let bytes = std::fs::read(&path).map_err(|why| unreadable(&path, why))?;
            folder.files.insert(relative.to_owned(), file(relative, bytes, executable));
        }
        Ok(folder)
    }

    /// The files under a subfolder, by their path inside it.
    pub fn below(&self, subfolder: &str) -> Files {
        let inside = |(path, file): (&String, &File)| {
            Some((path.strip_prefix(subfolder)?.strip_prefix('/')?.to_owned(), file.clone()))
        };
        self.files.iter().filter_map(inside).collect()
    }

    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Folder {
        let files = self.files.iter().filter(|(path, _)| is_wanted(path));
        let files = files.map(|(path, file)| (path.clone(), file.clone())).collect();
        Folder { name: self.name.clone(), files }
    }

    /// Parses one of its files.
    pub fn parse(&self, path: &str) -> Result<Node, InputError> {
        let file = self.files.get(path).ok_or_else(|| {
            self.error(path, "this file is missing").hint("add it, or remove its folder")
        })?;
        input::parse(&self.name_of(path), &file.bytes)
    }

    pub fn name_of(&self, path: &str) -> String {
        format!("{}/{path}", self.name)
    }

    pub fn error(&self, path: &str, message: impl Into<String>) -> InputError {
        InputError::new(message).in_file(self.name_of(path))
    }
}

fn file(path: &str, bytes: Vec<u8>, executable: bool) -> File {
    let bytes = as_unix_script(path, &bytes).unwrap_or(bytes);
    File { executable: executable || is_script(&bytes), bytes }
}

/// A script that a Windows editor saved, as a kernel and a shell can read it. Otherwise the `\r`
/// would end up in the name of its interpreter and in the arguments of its commands.
fn as_unix_script(path: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    let text = input::text(path, bytes).ok()?.into_bytes();
    // In a Unix script, a `\r` further on is meant.
    let is_unix = bytes.starts_with(text.split_inclusive(|&byte| byte == b'\n').next()?);
    let is_script = is_script(&text) || path.ends_with(".sh") || path.ends_with(".py");
    (is_script && !is_unix).then_some(text)
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> InputError {
    InputError::new(format!("can't read this: {why}"))
        .in_file(path.display())
        .hint("mend it, or move it out of the suite")
}

/// Embedding loses modes, so the content decides. `#![` opens a Rust attribute.
fn is_script(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!") && !bytes.starts_with(b"#![")
}

/// What build tools, editors and file managers leave behind.
fn is_litter(name: &str) -> bool {
    matches!(
        name,
        "__pycache__" | "target" | ".git" | ".venv" | ".DS_Store" | "Thumbs.db" | "desktop.ini"
    ) || name.starts_with("._")
        || name.starts_with(".#")
        || name.ends_with('~')
        || (name.starts_with('.') && (name.ends_with("_cache") || name.ends_with(".swp")))
}
