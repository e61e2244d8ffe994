//! The files in `schemas/` are what `matrix schema` prints. `scripts/lint` validates with them.

use std::fs;
use std::path::Path;

const KINDS: [&str; 7] = ["results", "case", "competitor", "recipe", "policy", "workflow", "scan"];

#[test]
fn the_published_schemas_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
    let update = std::env::var("UPDATE_SCHEMAS").is_ok_and(|value| value == "1");
    let mut stale = Vec::new();
    for kind in KINDS {
        let mut matrix = assert_cmd::Command::new(env!("CARGO_BIN_EXE_matrix"));
        let printed = matrix.args(["schema", kind]).assert().success().get_output().stdout.clone();
        let file = folder.join(format!("{kind}.schema.json"));
        if update {
            fs::write(&file, &printed).unwrap();
        }
        if fs::read(&file).ok() != Some(printed) {
            stale.push(kind);
        }
    }
    assert!(
        stale.is_empty(),
        "stale: {stale:?}; run UPDATE_SCHEMAS=1 cargo test --test cli schemas"
    );
}
