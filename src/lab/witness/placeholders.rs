//! What a runtime makes in a writable root to mount over, and removes again or leaves empty.
//!
//! Those comings and goings are no change of the program's. Content that lasts still is, and so
//! is anything that happens to a placeholder and didn't under an empty program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::model::audit::FsOp;

type Accesses = BTreeSet<(FsOp, PathBuf)>;

/// What became of a path that the fixture didn't have.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Gone,
    /// An empty file, or a folder. What is in that has a fate of its own.
    Hollow,
}

#[derive(Clone)]
pub enum Placeholders {
    /// The program is empty, so all that comes and goes is the runtime's.
    Learning,
    Known(Accesses),
}

impl Default for Placeholders {
    fn default() -> Self {
        Placeholders::Known(Accesses::new())
    }
}

impl Placeholders {
    pub fn any_under(&self, top: &Path) -> bool {
        matches!(self, Placeholders::Known(known) if known.iter().any(|(_, it)| it.starts_with(top)))
    }

    /// Takes the runtime's own events out of `accesses`, and returns what is known from now on.
    pub fn remove_from(
        &self,
        accesses: &mut Accesses,
        fate_of: impl Fn(&Path) -> Option<Fate>,
    ) -> Self {
        let is_runtimes = |access: &(FsOp, PathBuf)| match (fate_of(&access.1), self) {
            (None, _) => false,
            (_, Placeholders::Learning) => true,
            (Some(Fate::Gone), Placeholders::Known(known)) => {
                known.iter().any(|it| explains(it, access))
            }
            (Some(Fate::Hollow), Placeholders::Known(known)) => {
                known.iter().any(|it| it.1 == access.1 && explains(it, access))
            }
        };
        Placeholders::Known(accesses.extract_if(.., is_runtimes).collect())
    }
}

/// The witness watches a new folder only from the moment that it notices it, so it may miss a
/// placeholder's creation in one step, or all of what is inside it, and see that in another.
fn explains((known_op, known): &(FsOp, PathBuf), (op, path): &(FsOp, PathBuf)) -> bool {
    match op {
        FsOp::Write | FsOp::Metadata => (known_op, known) == (op, path),
        _ => path.starts_with(known),
    }
}

#[cfg(test)]
mod tests {
    use FsOp::{Create, Remove, Write};

    use super::*;

    #[test]
    fn only_what_an_empty_program_showed_too_is_forgotten() {
        let set = |all: &[(FsOp, &str)]| {
            all.iter().map(|&(op, it)| (op, it.into())).collect::<Accesses>()
        };
        let fate_of = |path: &Path| match path.file_name()?.to_str()? {
            "kept" => None,
            "folder" => Some(Fate::Hollow),
            _ => Some(Fate::Gone),
        };
        let runtimes = set(&[(Create, "/p/.git"), (Remove, "/p/.git"), (Create, "/p/folder")]);
        let mut empty = &runtimes | &set(&[(Create, "/p/kept")]);
        let known = Placeholders::Learning.remove_from(&mut empty, fate_of);
        assert_eq!(empty, set(&[(Create, "/p/kept")]));

        let own = [
            (Write, "/p/.git"),
            (Create, "/p/.git/kept"),
            (Create, "/p/.gitx"),
            (Remove, "/p/.gitx"),
            (Create, "/p/folder/folder"),
            (Create, "/p/folder/kept"),
        ];
        let mut probe = &(&set(&own) | &runtimes) | &set(&[(Remove, "/p/.git/inner")]);
        known.remove_from(&mut probe, fate_of);
        assert_eq!(probe, set(&own));
    }
}
