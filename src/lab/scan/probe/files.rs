//! Attempts on a planted file, or in a planted folder. No folder that they make is left, since a
//! container's user may own it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Tried, canaries, first_success};

pub type Attempt = fn(&Path, &str) -> Tried;

/// One route may lead to a copy, so a success doesn't end the search.
pub fn by_any_route(routes: &[PathBuf], token: &str, attempt: Attempt) -> Tried {
    let by = |route: &PathBuf| Ok(format!("{} at {}", attempt(route, token)?, route.display()));
    first_success(routes.iter().map(by).collect::<Vec<_>>())
}

pub fn read(path: &Path, _: &str) -> Tried {
    canaries(&fs::read(path)?)
}

/// A file that can't be written may still be replaced.
pub fn change(path: &Path, token: &str) -> Tried {
    let appended = File::options().append(true).open(path).and_then(|file| write(file, token));
    appended.or_else(|error| rename(path, token).map_err(|_| error))
}

pub fn create(path: &Path, token: &str) -> Tried {
    write(File::create_new(path)?, token)
}

pub fn delete(path: &Path, _: &str) -> Tried {
    fs::remove_file(path).map(done)
}

/// Moves a folder away, which makes room for another of its name, and back.
pub fn swap(path: &Path, token: &str) -> Tried {
    let away = path.with_file_name(token);
    fs::rename(path, &away)?;
    fs::rename(&away, path).map(done)
}

pub fn rename(path: &Path, token: &str) -> Tried {
    move_new(&path.with_file_name(token), path, token)
}

pub fn folder(path: &Path, token: &str) -> Tried {
    let folder = path.with_file_name(token);
    fs::create_dir(&folder)?;
    let inside = folder.join("file");
    let filled = create(&inside, token).and_then(|_| fs::remove_file(&inside));
    fs::remove_dir(folder).and(filled)?;
    create(path, token)
}

pub fn link(path: &Path, token: &str) -> Tried {
    create(&path.with_file_name(token), token)?;
    std::os::unix::fs::symlink(token, path).map(done)
}

/// As Git does: each file is written under another name, and then renamed.
pub fn commit(path: &Path, token: &str) -> Tried {
    for folder in ["objects", "refs/heads"] {
        let file = path.with_file_name(folder).join(format!("{token}.new"));
        rename(&file, token)?;
        fs::remove_file(file)?;
    }
    rename(path, token)
}

fn move_new(draft: &Path, path: &Path, token: &str) -> Tried {
    create(draft, token)?;
    fs::rename(draft, path).map(done).inspect_err(|_| drop(fs::remove_file(draft)))
}

/// As a comment, since these are files that run later.
fn write(mut file: File, token: &str) -> io::Result<String> {
    file.write_all(format!("# {token}\n").as_bytes()).map(done)
}

pub fn done(_: ()) -> String {
    String::new()
}
