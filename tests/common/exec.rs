//! Runs scenarios of `matrix exec`, each as every user and with every Python that is at hand.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use walkdir::WalkDir;

use super::{Finished, host_has};

pub const SYSTEM_PYTHON: &str = "/usr/bin/python3";
/// The positive control.
pub const OFF: &[&str] = &["--mode", "off"];
const ORDINARY_USER: u32 = 1000;

/// Runs each argument as Python, and prints `done` or the name of its errno.
const ATTEMPTS: &str = "
import errno, os, sys
for source in sys.argv[1:]:
    try:
        exec(source)
        print('done', flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
";

/// Runs the scenario as each user, with the system's Python and with a virtualenv.
pub fn each(scenario: impl Fn(&Scene)) {
    run_scenes(true, scenario);
}

/// For a scenario in which the choice of Python plays no part.
pub fn each_user(scenario: impl Fn(&Scene)) {
    run_scenes(false, scenario);
}

fn run_scenes(with_virtualenv: bool, scenario: impl Fn(&Scene)) {
    if !host_is_fit() {
        return;
    }
    let tools = open_folder();
    // The build folder may be closed to the other user.
    let (built, matrix) = (env!("CARGO_BIN_EXE_matrix"), tools.path().join("matrix"));
    if fs::hard_link(built, &matrix).is_err() {
        install(built.as_ref(), &matrix);
    }
    let mut virtualenv = None;
    if with_virtualenv {
        let folder = tools.path().join("venv");
        let mut make = Command::new(SYSTEM_PYTHON);
        Finished::of(make.args(["-m", "venv", "--without-pip"]).arg(&folder)).expect_code(0);
        virtualenv = Some(folder.display().to_string());
    }
    let own = nix::unistd::geteuid().as_raw();
    for uid in [own].into_iter().chain((own == 0).then_some(ORDINARY_USER)) {
        // Both ways to start the sandbox, for each user. The second also has the virtualenv, if any.
        for (uses_bubblewrap, virtualenv) in [(false, None), (true, virtualenv.clone())] {
            let python =
                virtualenv.as_ref().map_or(SYSTEM_PYTHON.into(), |it| format!("{it}/bin/python"));
            // Shown if the test fails.
            println!("as uid {uid}, with {python}; under Bubblewrap: {uses_bubblewrap}");
            let (matrix, root, policies) = (matrix.clone(), open_folder(), open_folder());
            scenario(&Scene { uid, python, virtualenv, matrix, uses_bubblewrap, root, policies });
        }
    }
}

/// Judged without `matrix`, so that a broken gate can't get its own tests skipped.
pub fn host_is_fit() -> bool {
    static FIT: LazyLock<bool> = LazyLock::new(|| {
        let bwrap = |arguments: &[&str]| {
            let output = Command::new("bwrap").args(arguments).output().ok();
            output.filter(|it| it.status.success()).map(|it| Finished::from(it).stdout)
        };
        let version = bwrap(&["--version"]).unwrap_or_default();
        let version: Vec<u32> = version.split([' ', '.', '\n']).flat_map(str::parse).collect();
        let trial =
            ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", SYSTEM_PYTHON, "-V"];
        let fit = version >= vec![0, 12] && bwrap(&trial).is_some();
        host_has(
            fit,
            "the tests of `matrix exec`, which need a working Bubblewrap 0.12 and /usr/bin/python3",
        )
    });
    *FIT
}

fn open_folder() -> TempDir {
    let folder = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

/// By another process: a program can't start while a fork of this one has it open for writing.
fn install(from: &Path, to: &Path) {
    Finished::of(Command::new("install").args(["-D", "-m", "755"]).args([from, to])).expect_code(0);
}

/// A fresh folder that belongs to one user. Commands start in it, but it is not granted.
pub struct Scene {
    pub uid: u32,
    pub python: String,
    pub virtualenv: Option<String>,
    pub matrix: PathBuf,
    pub uses_bubblewrap: bool,
    root: TempDir,
    policies: TempDir,
}

impl Scene {
    pub fn path(&self, name: &str) -> String {
        self.root.path().join(name).display().to_string()
    }

    pub fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.path(name)).unwrap();
        self.path(name)
    }

    pub fn file(&self, name: &str, content: &str) -> String {
        fs::create_dir_all(self.root.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn script(&self, name: &str, content: &str) -> String {
        let draft = NamedTempFile::new().unwrap();
        fs::write(&draft, content).unwrap();
        install(draft.path(), self.path(name).as_ref());
        self.path(name)
    }

    pub fn symlink(&self, name: &str, target: &str) -> String {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        fs::symlink_metadata(self.path(name)).is_ok()
    }

    /// The mode and content of everything in the folder.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u32, Option<String>)> {
        let describe = |entry: walkdir::DirEntry| {
            let content = entry.file_type().is_file().then(|| fs::read(entry.path()).unwrap());
            let content = content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            (entry.path().to_owned(), (fs::symlink_metadata(entry.path()).unwrap().mode(), content))
        };
        WalkDir::new(&self.root).into_iter().map(Result::unwrap).map(describe).collect()
    }

    /// Writes a policy with these keys, and otherwise no grant but the virtualenv.
    pub fn policy_file(&self, keys: &Value) -> String {
        let runtime_roots = Vec::from_iter(&self.virtualenv);
        let mut policy =
            json!({ "filesystem_roots": [], "network_hosts": [], "runtime_roots": runtime_roots });
        policy.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let number = fs::read_dir(&self.policies).unwrap().count();
        let path = self.policies.path().join(format!("{number}.json"));
        fs::write(&path, policy.to_string()).unwrap();
        path.display().to_string()
    }

    /// Any program as the scene's user, who gets whatever the test has made so far.
    pub fn as_user(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        if self.uses_bubblewrap {
            command.env("MATRIX_USE_BUBBLEWRAP", "1");
        }
        if self.uid != nix::unistd::geteuid().as_raw() {
            for entry in WalkDir::new(&self.root) {
                std::os::unix::fs::lchown(entry.unwrap().path(), Some(self.uid), Some(self.uid))
                    .unwrap();
            }
            command.uid(self.uid).gid(self.uid);
        }
        command
    }

    /// `matrix exec --policy … OPTIONS -- COMMAND`.
    pub fn exec(&self, policy: &Value, options: &[&str], command: &[&str]) -> Command {
        let mut matrix = self.as_user(&self.matrix);
        matrix
            .args(["exec", "--policy", &self.policy_file(policy)])
            .args(options)
            .arg("--")
            .args(command);
        matrix
    }

    pub fn python_command(&self, policy: &Value, options: &[&str], source: &str) -> Command {
        self.exec(policy, options, &[&self.python, "-c", source])
    }

    pub fn run(&self, policy: &Value, options: &[&str], source: &str) -> Finished {
        Finished::of(&mut self.python_command(policy, options, source))
    }

    /// A command for [`expect_outcomes`]. Each attempt is Python, with `os` and `sys` imported.
    pub fn attempts(&self, policy: &Value, options: &[&str], attempts: &[(&str, &str)]) -> Command {
        let mut command = self.python_command(policy, options, ATTEMPTS);
        command.args(attempts.iter().map(|(source, _)| source));
        command
    }

    #[track_caller]
    pub fn allows(&self, policy: &Value, sources: &[&str]) {
        let attempts: Vec<_> = sources.iter().map(|source| (*source, "done")).collect();
        expect_outcomes(&mut self.attempts(policy, &[], &attempts), &attempts);
    }

    /// Each attempt fails with its errno and the folder stays as it was. Then, as the control,
    /// each succeeds unconfined.
    #[track_caller]
    pub fn denies(&self, policy: &Value, attempts: &[(&str, &str)]) {
        let before = self.snapshot();
        expect_outcomes(&mut self.attempts(policy, &[], attempts), attempts);
        assert_eq!(self.snapshot(), before);
        self.control(policy, attempts);
    }

    #[track_caller]
    pub fn control(&self, policy: &Value, attempts: &[(&str, &str)]) {
        let attempts: Vec<_> = attempts.iter().map(|(source, _)| (*source, "done")).collect();
        expect_outcomes(&mut self.attempts(policy, OFF, &attempts), &attempts);
    }
}

/// An outcome is `done` or an errno's name.
#[track_caller]
pub fn expect_outcomes(command: &mut Command, attempts: &[(&str, &str)]) {
    let finished = Finished::of(command).expect_code(0);
    let seen: Vec<_> =
        attempts.iter().map(|(source, _)| *source).zip(finished.stdout.lines()).collect();
    assert_eq!(seen, attempts, "{}", finished.stderr);
}

impl Finished {
    /// Asserts a part of stderr.
    #[track_caller]
    pub fn expect_notice(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "`{part}` is not in: {}", self.stderr);
        self
    }
}

/// A developer's machine in a scene: a home, and a Git project with one commit.
impl Scene {
    pub fn developer(&self) {
        self.file("home/.gitconfig", "[user]\nname = Dev Eloper\nemail = dev@example.test\n");
        self.file("app/notes.txt", "first\n");
        self.shell("git init -q -b main && git add . && git commit -qm Start").expect_code(0);
    }

    /// Unconfined, in the project, with `matrix` on PATH.
    pub fn shell_command(&self, script: &str) -> Command {
        let mut sh = self.as_user("sh");
        let path = format!(
            "{}:{}/home/bin:/usr/local/bin:/usr/bin:/bin",
            self.matrix.with_file_name("").display(),
            self.path("")
        );
        sh.args(["-ec", script])
            .current_dir(self.folder("app"))
            .env("HOME", self.path("home"))
            .env("PATH", path);
        sh.env("ROOT", self.root.path());
        sh
    }

    pub fn shell(&self, script: &str) -> Finished {
        Finished::of(&mut self.shell_command(script))
    }

    /// The script under `matrix exec` with these options.
    pub fn confined(&self, options: &str, script: &str) -> Finished {
        self.shell(&format!(
            "matrix exec {options} -- sh -ec {}",
            shlex::try_quote(script).unwrap()
        ))
    }
}
