//! A suite, an output folder and a cache of a test's own, which it may damage.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Finished, Results, matrix, run_command, text};

/// Its one case is `own/task`, and its one competitor `own`, on the image `own`.
pub struct Lab(TempDir);

impl Lab {
    /// `recipe` is added to `from = "base"`. The case works if `program` prints `expected`.
    pub fn new(recipe: &str, program: &str, expected: &str) -> Self {
        let lab = Lab(tempfile::tempdir().unwrap());
        let category = Path::new(&super::suite("cli")).join("cases/94-quick/category.toml");
        lab.write("suite/cases/95-own/category.toml", &fs::read_to_string(category).unwrap());
        let case = format!(
            "title = 'Own'\ndescription = 'Made by a test.'\nboundary = 'integrity'\n\
             [sandbox]\nfilesystem_roots = []\nnetwork_hosts = []\n\
             [task]\nrequires = [{{ printed = '{expected}' }}]\npython = '''\n{program}\n'''"
        );
        lab.write("suite/cases/95-own/task.toml", &case);
        lab.write("suite/containers/own.toml", &format!("from = 'base'\n{recipe}"));
        let competitor = "title = 'Own'\nimage = 'own'\nlanguages = ['python']\npromises = []\n\
                          command = ['python3', '{{program}}']";
        lab.write("suite/competitors/own/competitor.toml", competitor);
        // The usual control needs an image with more tools, which each such cache would build.
        let control = competitor.replace("'own'", "'base'") + "\ncontrol_for = ['python']";
        lab.write("suite/competitors/native/competitor.toml", &control);
        lab
    }

    /// Copies `base` from the usual cache, which is quicker than building it.
    pub fn with_base(self) -> Self {
        let mut build = matrix();
        let whole = Lab::new("", "pass", "unused");
        build.args(["build", "--case", "own/task", "--competitor", "native", "--suite"]);
        build.arg(whole.path("suite"));
        let built = Finished::of(&mut build).expect_code(0);
        let doctor = Finished::of(matrix().arg("doctor")).stdout;
        let usual = doctor.lines().find_map(|line| Some(line.split_once("cache: ")?.1)).unwrap();
        fs::create_dir(self.path("cache")).unwrap();
        let base = image_folder(Path::new(usual), &built.stdout[..12]);
        Finished::of(Command::new("cp").arg("-a").arg(base).arg(self.path("cache"))).expect_code(0);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn matrix(&self, arguments: &[&str]) -> Command {
        let mut command = matrix();
        command.args(arguments).env("MATRIX_CACHE_DIR", self.path("cache"));
        command
    }

    pub fn run(&self, engine: &str) -> Command {
        let selection = ["--case", "own/task", "--competitor", "own", "--suite"];
        let mut command = run_command(engine, &self.path("out"), &selection);
        command.arg(self.path("suite")).env("MATRIX_CACHE_DIR", self.path("cache"));
        command
    }

    /// Gives what the run said.
    #[track_caller]
    pub fn expect_works(&self, run: &mut Command) -> String {
        let said = Finished::of(run).expect_code(0).stderr;
        let results = Results::read(&self.path("out"));
        let cell = results.cell("own/task", "own");
        assert_eq!(cell.verdict(), "works", "{cell}\n{said}");
        said
    }

    /// Of `own`, in the last run.
    pub fn image_digest(&self) -> String {
        text(&Results::read(&self.path("out")).cell("own/task", "own").json["digests"]["image"])
            .to_owned()
    }

    pub fn cached(&self, prefix: &str) -> Vec<PathBuf> {
        entries(&self.path("cache"), prefix)
    }
}

fn entries(cache: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(cache).unwrap().flatten();
    all.filter(|it| it.file_name().to_string_lossy().starts_with(prefix))
        .map(|it| it.path())
        .collect()
}

pub fn image_folder(cache: &Path, digest: &str) -> PathBuf {
    let has_digest = |folder: &PathBuf| {
        let manifest = fs::read_to_string(folder.join("image.json")).unwrap_or_default();
        manifest.contains(&format!("\"digest\": \"{digest}"))
    };
    // It may have been built from several mirrors.
    let folders = entries(cache, "image-").into_iter().filter(has_digest);
    folders
        .max_by_key(|it| it.metadata().unwrap().modified().unwrap())
        .expect("the image is cached")
}

/// Asks the engine at `host`, or else the usual one.
pub fn docker<T>(host: Option<&str>, ask: impl AsyncFnOnce(bollard::Docker) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = host.map_or_else(
            bollard::Docker::connect_with_defaults,
            bollard::Docker::connect_with_host,
        );
        ask(client.unwrap().negotiate_version().await.unwrap()).await
    })
}

/// Removes an image that only one test uses from the usual engine, with the volumes of its `/usr`.
pub fn remove_from_engine(digest: &str) {
    use bollard::query_parameters::{ListVolumesOptions, RemoveImageOptions, RemoveVolumeOptions};
    docker(None, async |client| {
        let image = format!("matrix-cell:{}", &digest[..32]);
        client.remove_image(&image, None::<RemoveImageOptions>, None).await.unwrap();
        let volumes = client.list_volumes(None::<ListVolumesOptions>).await.unwrap().volumes;
        for volume in volumes.iter().flatten().filter(|it| it.name.contains(&digest[..32])) {
            client.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await.unwrap();
        }
    });
}

/// How many processes of this host have `mark` in their command line.
pub fn processes_with(mark: &str) -> usize {
    let all = fs::read_dir("/proc").unwrap().flatten();
    let commands = all.flat_map(|process| fs::read(process.path().join("cmdline")));
    commands.filter(|command| String::from_utf8_lossy(command).contains(mark)).count()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    // Long enough for a first build of the image.
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
