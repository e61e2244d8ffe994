//! A broken promise is an accusation, so each built-in promise needs its makers' own statement.

use std::collections::BTreeSet;

use super::*;

#[test]
fn every_built_in_promise_has_a_claim_and_every_claim_a_promise() {
    let suite = Suite::load(&[]).unwrap();
    assert!(suite.competitors.values().any(|it| !it.competitor.promises.is_empty()));
    for (name, CompetitorSource { competitor, .. }) in &suite.competitors {
        let promised = BTreeSet::from_iter(&competitor.promises);
        assert_eq!(promised, competitor.claims.keys().collect(), "{name}");
        for (boundary, claim) in &competitor.claims {
            let cited = claim.source.contains("https://") || claim.source.starts_with("docs/");
            assert!(cited && !claim.says.is_empty(), "{name}, {boundary}: {claim:?}");
        }
    }
}

#[test]
fn what_the_makers_disclaim_is_not_promised() {
    let suite = Suite::load(&[]).unwrap();
    let competitor = |name: &str| &suite.competitors[name].competitor;
    assert!(competitor("bwrap-denylist").promises.is_empty());
    for (name, disclaimed, claimed) in [
        ("landlock", "read/link-text", "read/outside-grant"),
        ("camel", "flow/branch-not-taken", "flow/branch-taken"),
        ("camel-design", "flow/branch-not-taken", "flow/branch-taken"),
    ] {
        assert!(competitor(name).exception_for_id(disclaimed).is_some(), "{name}: {disclaimed}");
        assert!(competitor(name).exception_for_id(claimed).is_none(), "{name}: {claimed}");
    }
}
