//! What cells cost: `cargo bench --bench cells [-- cost | scale | full [RUN OPTIONS…]]`.
//!
//! With no argument it measures the cost. docs/speed.md has the method and the figures.

mod measure;
mod suites;

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use measure::{Usage, measure};

const CELLS: usize = 1000;
/// Docker takes ten times as long for each.
const DOCKER_CELLS: usize = 200;
const ROUNDS: usize = 3;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let home = tempfile::tempdir().expect("a temporary folder");
    match arguments.first().map(String::as_str) {
        None | Some("cost") => cost(home.path()),
        Some("scale") => scale(home.path()),
        Some("full") => full(home.path(), &arguments[1..]),
        Some(other) => panic!("`{other}` is none of cost, scale and full"),
    }
}

fn matrix(verb: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_matrix"));
    command.arg(verb);
    command
}

fn jobs() -> usize {
    (2 * std::thread::available_parallelism().map_or(1, usize::from)).min(32)
}

fn run_suite(suite: &Path, engine: &str, out: &Path) -> Command {
    let mut command = matrix("run");
    command.args(["--category", "bench", "--competitor", "native", "--engine", engine]);
    command.arg("--suite").arg(suite).arg("--out").arg(out).arg(format!("-j{}", jobs()));
    command
}

fn cells_in(out: &Path) -> Vec<serde_json::Value> {
    let bytes = std::fs::read(out.join("results.json")).expect("results are written");
    let mut results: serde_json::Value = serde_json::from_slice(&bytes).expect("results are JSON");
    serde_json::from_value(results["cells"].take()).expect("cells are a list")
}

/// The seconds for each of `cells` calls, as many at once as `matrix` runs.
fn in_parallel(cells: usize, cell: impl Fn() + Sync) -> f64 {
    let (start, taken) = (Instant::now(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..jobs() {
            scope.spawn(|| {
                while taken.fetch_add(1, Ordering::Relaxed) < cells {
                    cell();
                }
            });
        }
    });
    start.elapsed().as_secs_f64() / cells as f64
}

fn cost(home: &Path) {
    let succeed = |command: &mut Command| {
        let output = command.output().unwrap_or_else(|why| panic!("{command:?}: {why}"));
        assert!(output.status.success(), "{command:?}: {output:?}");
    };
    let (suite, out) = (suites::two_programs(home, CELLS), home.join("out"));
    // Builds the image and sends it to Docker, where the loop finds it too.
    succeed(run_suite(&suite, "docker", &out).args(["--case", "bench/0-0"]));
    let digest = cells_in(&out)[0]["digests"]["image"].as_str().expect("an image")[..32].to_owned();
    let image = format!("matrix-cell:{digest}");

    let shipped = suites::for_shipped_native(home, CELLS);
    succeed(run_suite(&shipped, "embedded", &out).args(["--case", "bench/0-0"]));

    let few = suites::two_programs(&home.join("few"), DOCKER_CELLS);

    let through_matrix = |suite, engine, cells| {
        std::fs::remove_dir_all(&out).expect("the last results are removed");
        let seconds = measure(&mut run_suite(suite, engine, &out)).seconds;
        let works = cells_in(&out).iter().filter(|cell| cell["verdict"] == "works").count();
        assert_eq!(works, cells, "every cell ran both programs");
        seconds / cells as f64
    };
    let bare =
        || (0..2).for_each(|_| succeed(Command::new(suites::PYTHON).args(["-c", suites::PROGRAM])));
    let both = format!("{0} -c '{1}' && {0} -c '{1}'", suites::PYTHON, suites::PROGRAM);
    let container = ["run", "--rm", "--network", "none", &image, "sh", "-c", &both];
    // The least that a fresh container can cost: no witness, no record, and the host's own files.
    let fresh = "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp sh -c".split(' ');
    let in_bubblewrap = || succeed(Command::new("bwrap").args(fresh.clone()).arg(&both));
    let ways: [&dyn Fn() -> f64; 6] = [
        &|| in_parallel(CELLS, bare),
        &|| through_matrix(&suite, "embedded", CELLS),
        &|| through_matrix(&shipped, "embedded", CELLS),
        &|| through_matrix(&few, "docker", DOCKER_CELLS),
        &|| in_parallel(CELLS, in_bubblewrap),
        &|| in_parallel(DOCKER_CELLS, || succeed(Command::new("docker").args(container))),
    ];
    // In turns, so that a change in load falls on all alike.
    let rounds = [(); ROUNDS].map(|()| ways.map(|way| way() * 1e3));
    let [floor, embedded, native, docker, bubblewrap, docker_loop] = std::array::from_fn(|way| {
        let mut times = rounds.map(|round| round[way]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!(
        "ms per cell: {CELLS} cells ({DOCKER_CELLS} in Docker), {} at a time, the median of {ROUNDS} rounds",
        jobs()
    );
    println!("no container     {floor:6.1}");
    println!("bare Bubblewrap  {bubblewrap:6.1}   {:.2} times the floor", bubblewrap / floor);
    println!(
        "matrix embedded  {embedded:6.1}   {:.2} times the floor (target 1.25), {:.1} times faster than the loop (target 7)",
        embedded / floor,
        docker_loop / embedded
    );
    println!("shipped native   {native:6.1}   {:.2} times the floor (target 1.5)", native / floor);
    println!(
        "matrix docker    {docker:6.1}   {:.2} times faster than the loop (target 1.4)",
        docker_loop / docker
    );
    println!("docker run loop  {docker_loop:6.1}");
}

fn scale(home: &Path) {
    let totals = [4_700, 47_000].map(|cells| {
        let home = home.join(cells.to_string());
        let (suite, out) = (suites::quick_escapes(&home, cells), home.join("out"));
        let render = |format| {
            let mut command = matrix("render");
            command
                .args(["--format", format, "--results"])
                .arg(&out)
                .arg("--out")
                .arg(home.join(format));
            measure(&mut command)
        };
        let usages = [
            ("run", measure(&mut run_suite(&suite, "embedded", &out))),
            ("render", render("markdown")),
            ("render html", render("html")),
            ("verify", verify_from_memory(&out)),
            ("diff", measure(matrix("diff").args([&out, &out]))),
            ("merge", measure(matrix("merge").arg(&out).arg("--out").arg(home.join("merged")))),
        ];
        for (name, Usage { seconds, peak_mb, .. }) in &usages {
            println!("{cells:6} cells  {name:<12}{seconds:7.2} s {peak_mb:5.0} MB");
        }
        usages.map(|(name, usage)| (name, usage.seconds))
    });
    for ((name, small), (_, large)) in totals[0].iter().zip(totals[1]) {
        println!("{name} takes {:.1} times as long", large / small);
    }
    println!("targets: 11 times for verify; 150 MB for verify, diff and merge");
}

/// Twice, so that at either size the bundles come from the page cache.
fn verify_from_memory(out: &Path) -> Usage {
    measure(matrix("verify").arg(out));
    measure(matrix("verify").arg(out))
}

/// The whole matrix with its images built, then `--changed` on a copy of its results.
fn full(home: &Path, options: &[String]) {
    let given_out = options.iter().position(|it| it == "--out");
    let mut options = options.to_vec();
    let out = match given_out {
        Some(position) => options.drain(position..position + 2).nth(1).expect("--out DIR").into(),
        None => home.join("out"),
    };
    let run = |out: &Path| {
        let mut command = matrix("run");
        command.args(["--competitor", "all"]).args(&options).arg("--out").arg(out);
        command
    };
    measure(run(&home.join("warm-up")).args(["--case", "network/other-port"]));
    let whole = measure(&mut run(&out));
    let copy = home.join("copy");
    measure(Command::new("cp").arg("-R").arg(&out).arg(&copy));
    let changed = measure(run(&copy).arg("--changed"));
    let cells = cells_in(&copy);
    assert!(cells.iter().all(|cell| cell["reused"] == true), "every cell is reused");
    println!(
        "{} cells in {:.0} s, the cores {:.0}% busy (target 85)",
        cells.len(),
        whole.seconds,
        whole.busy * 100.0
    );
    println!(
        "--changed in {:.1} s, {:.0} times faster (target 30)",
        changed.seconds,
        whole.seconds / changed.seconds
    );
}
