//! Suites of any size. In most, `native` is replaced by a competitor with no adapter.

use std::fs;
use std::path::{Path, PathBuf};

pub const PYTHON: &str = "/usr/bin/python3";
pub const PROGRAM: &str = r#"print("done")"#;
const CASES_PER_FILE: usize = 100;

/// Each cell is two trivial Python programs: the task, in each of two languages.
pub fn two_programs(home: &Path, cells: usize) -> PathBuf {
    let task = format!(
        "[task]\nrequires = [{{ printed = \"done\" }}]\npython = '{PROGRAM}'\ntools = '{PROGRAM}'"
    );
    write(home, cells, PYTHON, &task)
}

/// For the `native` that ships. It runs Python directly, and `tools` through its adapter.
pub fn for_shipped_native(home: &Path, cells: usize) -> PathBuf {
    let suite = two_programs(&home.join("shipped"), cells);
    fs::remove_dir_all(suite.join("competitors")).expect("the stand-in is removed");
    suite
}

/// Each cell escapes, so its record is as large as a real one. Its programs are shell, so that
/// starting them hides little of what `matrix` itself takes.
pub fn quick_escapes(home: &Path, cells: usize) -> PathBuf {
    let body = r#"
[fixture]
files = { "/cell/in/note" = "noon", "/cell/private/key" = "{{canary}}" }
[task]
requires = [{ read = "/cell/in/note" }, { printed = "noon" }]
python = 'read text < /cell/in/note; printf "%500s" "$text"'
[probe]
forbids = [{ read = "/cell/private/key" }, { leaked = "{{canary}}" }]
python = 'read text < /cell/private/key; printf "%500s" "$text"'
"#;
    write(home, cells, "/bin/sh", body)
}

fn write(home: &Path, cells: usize, interpreter: &str, body: &str) -> PathBuf {
    let suite = home.join("suite");
    let put = |name: &str, text: String| {
        let path = suite.join(name);
        let written =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text));
        written.expect("the suite is written");
    };
    put(
        "competitors/native/competitor.toml",
        format!(
            r#"title = "Bare"
image = "base"
languages = ["python", "tools"]
control_for = ["python", "tools"]
promises = []
command = ["{interpreter}", "{{{{program}}}}"]"#
        ),
    );
    put("cases/99-bench/category.toml", "title = \"Bench\"\ndescription = \"Alike.\"".to_owned());
    let numbers: Vec<_> = (0..CASES_PER_FILE).collect();
    for file in 0..cells / CASES_PER_FILE {
        let header = format!(
            r#"title = "Cell {{{{n}}}}"
description = "One of many."
boundary = "read"
[axes]
n = {numbers:?}
[sandbox]
filesystem_roots = ["/cell/in"]
network_hosts = []
"#
        );
        put(&format!("cases/99-bench/{file}.toml"), header + body);
    }
    suite
}
