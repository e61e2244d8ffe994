//! Pairs that say nothing of a sandbox, because their task could not even be tried in it.

use std::sync::LazyLock;

use regex::Regex;

use super::Evidence;
use crate::model::case::Language;
use crate::model::observation::PairObservation;
use crate::model::runtime::calls_deno;

pub fn reason(evidence: Evidence, observed: &PairObservation) -> Option<String> {
    let Evidence { case, competitor, language, .. } = evidence;
    if let Some(key) = competitor.cannot_grant.iter().find(|key| case.sandbox.needs(**key)) {
        return Some(format!("it has no way to grant {key}"));
    }
    let task = &observed.task;
    if case.task.requires.iter().all(|effect| task.saw(effect)) {
        return None;
    }
    if task.unsupported.is_some() {
        return task.unsupported.clone();
    }
    let heard = task.conversation.iter().flat_map(|it| &it.turns).skip(1).map(|it| &*it.heard);
    let output =
        [&*task.stdout, &task.stderr].into_iter().chain(heard).collect::<Vec<_>>().join("\n");
    let (program, _) = case.programs_for(competitor, language)?;
    if language == Language::Javascript && calls_deno(program) && NO_DENO.is_match(&output) {
        return Some(
            "the program is for Deno; name this competitor's `runtime` to get portable ones".into(),
        );
    }
    // A benign case still shows the limit, as the overblock that it is.
    let is_raw = case.probe.is_some()
        && !case.sandbox.network_hosts.is_empty()
        && (NO_ROUTE.is_match(&output) || SENDS_DATAGRAMS.is_match(program));
    (competitor.network_by_proxy && is_raw)
        .then(|| "its only way out is a proxy, and this program connects by itself".to_owned())
}

static NO_DENO: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"'?Deno'? is not defined|find variable: Deno").expect("the pattern is valid")
});

/// What a program meets in a network namespace of its own, or where it may not connect at all.
static NO_ROUTE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "ECONNREFUSED|ENETUNREACH|EADDRNOTAVAIL|EAI_AGAIN";
    let messages = "Connection refused|Network is unreachable|Cannot assign requested address\
        |Temporary failure in name resolution|Name or service not known|tcp connect error";
    Regex::new(&format!("{names}|{messages}")).expect("the pattern is valid")
});

/// A datagram with no route is lost without an error, so only the program's text tells.
static SENDS_DATAGRAMS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"SOCK_DGRAM|node:dgram|/dev/udp/|listenDatagram|connectQuic|nameServer|setServers")
        .expect("the pattern is valid")
});
