use crate::lab::suite::{Filter, Plan, Suite};

fn spared(categories: &[&str], competitor: &str, adjust: impl Fn(&mut Plan)) -> String {
    let filter = Filter {
        categories: categories.iter().map(|it| it.to_string()).collect(),
        competitors: vec![competitor.to_owned()],
        ..Filter::default()
    };
    let (suite, mut plan) = Suite::load_selection(&[], &filter).unwrap();
    adjust(&mut plan);
    suite.spare_compiling(&mut plan, None);
    assert_eq!(plan.columns[0].name, competitor);
    assert!(plan.origin(&plan.columns[0]).built_in);
    plan.columns[0].competitor.image.clone()
}

#[test]
fn wasmtime_is_compiled_only_for_a_case_or_a_version_that_needs_it() {
    assert_eq!(spared(&["process", "read"], "wasmtime", |_| {}), "wasmtime-py");
    assert_eq!(spared(&["process"], "wasmtime@48.0.11", |_| {}), "wasmtime");
    for needy in ["network", "time"] {
        assert_eq!(spared(&["process", needy], "wasmtime", |_| {}), "wasmtime");
    }
}

#[test]
fn a_shard_goes_by_the_cases_of_all_shards() {
    let only_first_case = |plan: &mut Plan| plan.keep_shard(1, 500);
    assert_eq!(spared(&["read", "network"], "wasmtime", only_first_case), "wasmtime");
}
