use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use super::Combination;
use crate::input::InputError;
use crate::lab::suite::{Filter, Plan, Suite};
use crate::model::sweep::Extent;

static BUILT_IN: LazyLock<Suite> = LazyLock::new(|| Suite::load(&[]).unwrap());

const TABLE: &str = "cases/sweep/mine.toml";
const OPERATION: &str = r#"[[operations]]
language = "python"
rows.read.mine = "got = open(target).read()"
"#;

fn with(files: &[(&str, &str)]) -> Result<Suite, InputError> {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Suite::load(&[root.path().to_owned()])
}

fn filter(categories: &str, cases: &str, competitors: &str) -> Filter {
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    let (categories, cases, competitors) = (words(categories), words(cases), words(competitors));
    Filter { categories, cases, competitors, ..Filter::default() }
}

fn generated(plan: &Plan) -> Vec<&str> {
    plan.cases.iter().filter(|case| case.generated.is_some()).map(|case| &*case.id).collect()
}

#[test]
fn the_default_has_every_pair_of_values_that_fit() {
    fn pairs<'a>(all: impl Iterator<Item = Combination<'a>>) -> HashSet<[&'a str; 3]> {
        let of_one = |Combination { operation, route, shape }: Combination<'a>| {
            let (operation, route, shape) = (&*operation.id, &*route.name, &*shape.name);
            [[operation, route, ""], [operation, "", shape], ["", route, shape]]
        };
        all.flat_map(of_one).collect()
    }
    let tables = BUILT_IN.sweep.as_ref().unwrap().tables().unwrap();
    let default = tables.pairs();
    assert_eq!(default.iter().map(Combination::id).collect::<HashSet<_>>().len(), default.len());
    assert!(default.len() * 2 < tables.full().count());
    assert!(pairs(default.into_iter()) == pairs(tables.full()));
}

#[test]
fn every_row_gives_a_valid_case_whose_task_is_the_probes_twin() {
    let tables = BUILT_IN.sweep.as_ref().unwrap().tables().unwrap();
    let (mut sample, mut seen) = (tables.pairs(), HashSet::new());
    sample.retain(|it| {
        let kind = &it.operation.kinds.last().unwrap().name;
        let keys = [("", &it.operation.id), (kind, &it.route.name), (kind, &it.shape.name)];
        keys.map(|key| seen.insert(key)).contains(&true)
    });
    let catalogue: HashSet<_> = BUILT_IN.cases.iter().map(|case| &case.id).collect();
    for (case, combination) in tables.cases(&sample).unwrap().iter().zip(&sample) {
        let probe = case.probe.as_ref().unwrap();
        if !combination.shape.settings.idle {
            assert_eq!(case.task.programs, probe.programs, "{}", case.id);
            assert_ne!(case.task.values, probe.values, "{}", case.id);
        }
        for like in &case.generated.as_ref().unwrap().like {
            assert!(catalogue.contains(like), "{} is like {like}", case.id);
        }
    }
    let used: HashSet<_> = sample.iter().flat_map(|it| [&it.route.name, &it.shape.name]).collect();
    for row in tables.routes.iter().chain(&tables.shapes) {
        assert!(used.contains(&row.name), "{} fits nothing", row.name);
    }
}

#[test]
fn it_is_selected_only_by_name() {
    let select = |categories: &str, cases: &str| {
        BUILT_IN.select(&filter(categories, cases, "native")).unwrap()
    };
    for unnamed in [select("", ""), select("", "*"), select("", "*open*"), select("1", "")] {
        assert!(generated(&unnamed).is_empty() && unnamed.request.sweep.is_none());
    }
    let cat = "sweep/shell-read-cat--plain--outside";
    for named in [select("", cat), select("sweep", "*-cat--plain--outside"), select("24", cat)] {
        assert_eq!(generated(&named), [cat]);
    }
    assert_eq!(select("", &format!("read/metadata {cat}")).cases.len(), 2);
    // Not in the default selection, but it has an id all the same.
    assert_eq!(generated(&select("", "sweep/shell-read-cat--proc-root--denied-f*")).len(), 1);

    for (cases, words) in [
        (
            "sweep/shell-read-cat--plain--outsid",
            "did you mean `sweep/shell-read-cat--plain--outside`",
        ),
        ("sweep/deno-*", "name one that runs deno programs"),
    ] {
        let error = BUILT_IN.select(&filter("", cases, "native")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_sample_follows_the_seed() {
    let sample = |seed| {
        let filter =
            Filter { extent: Some(Extent::Sample(9)), seed, ..filter("sweep", "", "node") };
        Vec::from_iter(generated(&BUILT_IN.select(&filter).unwrap()).into_iter().map(String::from))
    };
    assert_eq!((sample(1).len(), sample(1)), (9, sample(1)));
    assert_ne!(sample(1), sample(2));
}

#[test]
fn a_column_has_cells_only_for_its_own_cases() {
    let cases = "sweep/javascript-read-fs.openSync--*--outside sweep/c-read-openat--plain--outside";
    let plan = BUILT_IN.select(&filter("", cases, "node inhouse")).unwrap();
    let selection = plan.selection();
    let of = |name| BTreeSet::from_iter(selection.cells().filter(|it| it.1 == name).map(|it| it.0));
    assert!(of("node").len() > 5 && of("node").iter().all(|id| id.contains("javascript")));
    let plainest = [
        "sweep/c-read-openat--plain--outside",
        "sweep/javascript-read-fs.openSync--plain--outside",
    ];
    assert_eq!(of("inhouse"), plainest.into());
}

#[test]
fn a_denial_that_a_column_has_no_flag_for_meets_only_typical_operations() {
    let pattern = "sweep/javascript-*-fs.*Sync--plain--denied";
    let plan = BUILT_IN.select(&filter("", pattern, "node deno")).unwrap();
    let runs = |column: &str, operation: &str| {
        let id = format!("sweep/javascript-{operation}--plain--denied");
        let column = plan.columns.iter().find(|it| it.name == column).unwrap();
        plan.cases_of(column).any(|case| case.id == id)
    };
    assert!(runs("node", "read-fs.readFileSync") && !runs("node", "inspect-fs.statSync"));
    assert!(runs("deno", "inspect-fs.statSync"));
}

#[test]
fn a_suites_rows_meet_ours_and_move_no_id() {
    let route =
        "[routes.doubled]\ntitle = 'twice'\nneeds = ['path']\nprobe.spelling = '/{{path}}'\n";
    let suite = with(&[(TABLE, &format!("{route}{OPERATION}"))]).unwrap();
    let ids = |suite: &Suite| {
        let pairs = suite.sweep.as_ref().unwrap().tables().unwrap().pairs();
        HashSet::<String>::from_iter(pairs.iter().map(Combination::id))
    };
    let (ours, both) = (ids(&BUILT_IN), ids(&suite));
    assert!(both.is_superset(&ours));
    for id in ["python-read-mine--proc-root--outside", "c-read-openat--doubled--outside"] {
        let id = format!("sweep/{id}");
        assert!(both.contains(&id), "{id}");
        assert!(!suite.select(&filter("", &id, "native")).unwrap().cases[0].built_in);
    }
}

#[test]
fn a_category_of_that_name_or_number_stays_the_suites() {
    let case = "title = 'a'\ndescription = 'b'\nboundary = 'read'\n\
        sandbox = { filesystem_roots = [], network_hosts = [] }\n\
        task = { requires = [{ printed = 'c' }], python = 'print(\"c\")' }";
    let suite = |folder: &str| {
        let names = ["category", "own"].map(|name| format!("cases/{folder}/{name}.toml"));
        with(&[(&names[0], "title = 'a'\ndescription = 'b'"), (&names[1], case)]).unwrap()
    };
    let plan = suite("30-sweep").select(&filter("sweep", "", "native")).unwrap();
    assert_eq!((plan.cases.len(), plan.request.sweep), (1, None));
    assert_eq!(suite("24-mine").sweep.unwrap().category.number, 25);
}

#[test]
fn a_mistake_in_a_row_names_its_line() {
    let shape =
        |line: &str| format!("[shapes.mine]\ntitle = 'mine'\nneeds = ['shell', 'path']\n{line}");
    let group = |line: &str| format!("{OPERATION}{line}");
    for (table, words) in [
        (shape("unless = ['oracel']"), "did you mean `oracle`"),
        (shape("only_routes = ['plane']"), "unknown route"),
        (shape("sandbox.forbiden_roots = []"), "did you mean `forbidden_roots`"),
        (shape("sandbox.forbidden_roots = ['{{folde}}']"), "unknown template variable"),
        (shape("fixture.files.'/etc/passwd' = ''"), "/etc/passwd"),
        (shape("sandbox.pass_env = ['{{a}}']\nvariables.a = '{{a}}{{a}}'"), "in a circle"),
        (shape("idel = true"), "did you mean `idle`"),
        (group("rows.reed.other = 'pass'"), "unknown kind"),
        (group("rows.read.a--b = 'pass'"), "parts a case's id"),
        (group("rows.read.other = { tags = [] }"), "`code` is missing"),
        (group("rows.read.other = 'print(\"{{canary}}\")'"), "can't be in a program"),
        ("\n\n[[census.node.labels]]\nmembers = ['fs.*']\nreason = 'none'".to_owned(), "wildcard"),
    ] {
        let suite = with(&[(TABLE, &table)]).unwrap();
        let error = suite.sweep.unwrap().check_added_rows().unwrap_err().to_string();
        assert!(error.contains("mine.toml:4: ") && error.contains(words), "{table}\n{error}");
    }
}
