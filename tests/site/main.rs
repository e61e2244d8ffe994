//! `matrix render --format html`, in a real browser, on the results of a real run and edited copies.

mod browser;
mod choosing;
#[path = "../common/mod.rs"]
mod common;
mod rendered;
mod samples;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::net::TcpListener;

use browser::Browser;
use common::edits::{BROKEN, CONTAINED, cell, recorded};
use rendered::Site;
use samples::{before_the_escape, calibrated, edited};
use serde_json::json;

/// The squares that the filters leave, as `CASE COMPETITOR: OUTCOME`.
fn squares(browser: &mut Browser) -> Vec<String> {
    browser.visible("a.mark:not(.faded)", "`${it.closest('tr').dataset.case} ${it.ariaLabel}`")
}

#[track_caller]
fn assert_says(browser: &mut Browser, selector: &str, phrases: &[&str]) {
    let text = browser.texts(selector).join("\n");
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in {selector}:\n{text}");
    }
}

/// Every link leads to a page, and to one anchor in it or to filters that it has.
fn assert_links_live(browser: &mut Browser, site: &Site) {
    let mut strings = |page: &str, expression: &str| -> Vec<Vec<String>> {
        browser.open(&site.url(page));
        serde_json::from_value(browser.eval(expression)).unwrap()
    };
    let script = "{
        const all = (selector, value) => [...document.querySelectorAll(selector)].flatMap(value);
        const filter = (name, value) => `${new URLSearchParams([[name, value]])}`;
        const parts = hash => hash.includes('=')
            ? [...new URLSearchParams(hash)].map(pair => filter(...pair)) : [hash];
        const targets = a => parts(a.hash.slice(1)).map(part => `${a.href.split('#')[0]}#${part}`);
        const choice = it => filter((it.closest('select') ?? it).name, it.value);
        [all('a:not([href^=\"https://\"])', targets),
         ['', ...all('[id]', it => it.id), ...all('option, input[name][value]', choice)]]
    }";
    let (mut links, mut places) = (BTreeSet::new(), BTreeSet::new());
    for page in site.pages() {
        let [from_here, here] = strings(&page, script).try_into().unwrap();
        links.extend(from_here);
        for place in here {
            assert!(places.insert(site.url(&format!("{page}#{place}"))), "{page} has two {place}");
        }
    }
    assert_eq!(Vec::from_iter(links.difference(&places)), [""; 0], "dead links");
    for page in site.pages() {
        assert!(links.contains(&site.url(&format!("{page}#"))), "nothing leads to {page}");
    }
}

#[test]
fn the_same_results_give_the_same_bytes_in_any_order() {
    let (mut results, old) = (calibrated(), before_the_escape());
    let files = Site::of(&results, Some(&old)).files();
    results["cells"].as_array_mut().unwrap().reverse();
    assert_eq!(files, Site::of(&results, Some(&old)).files());
}

#[test]
fn a_new_rendering_removes_only_its_own_stale_pages() {
    let site = Site::of(&calibrated(), Some(&recorded()));
    fs::write(site.root().join("assets/mine.css"), "a {}").unwrap();
    site.render(&recorded(), None).assert().success();
    let mut files = site.files();
    assert!(files.remove("assets/mine.css").is_some());
    assert_eq!(files, Site::of(&recorded(), None).files());
}

#[test]
fn a_comparison_needs_a_format_that_shows_it_and_readable_results() {
    let site = Site::of(&recorded(), None);
    for (arguments, advice) in [
        ("render --results new.json --compare new.json", "--format html"),
        ("render --results new.json --format html --compare absent.json", "absent.json"),
    ] {
        let refusal = site.matrix(arguments).assert().code(2);
        assert!(String::from_utf8_lossy(&refusal.get_output().stderr).contains(advice));
    }
}

#[test]
fn console_errors_and_requests_are_noticed_and_the_site_forbids_requests() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.write_all(b"HTTP/1.1 204 No Content\r\n\r\n");
        }
    });
    let site = Site::of(&recorded(), None);
    let noisy = format!("<img src={address}><script>console.error('said'); thrown()</script>");
    fs::write(site.root().join("noisy.html"), noisy).unwrap();

    let Some(mut browser) = Browser::start() else { return };
    browser.open(&site.url("noisy.html"));
    assert_eq!(browser.requests, [&*address]);
    for word in ["said", "thrown"] {
        assert!(browser.complaints.iter().any(|it| it.contains(word)), "{word}");
    }

    browser.open(&site.url("index.html"));
    let violated = browser.eval(&format!(
        "new Promise(done => {{
            addEventListener('securitypolicyviolation', event => done(event.effectiveDirective));
            fetch('{address}', {{ mode: 'no-cors' }}).then(() => done('fetched'), () => {{}});
        }})"
    ));
    assert_eq!(violated, "connect-src");
}

#[test]
fn the_heat_map_filters_searches_and_keeps_both_in_its_address() {
    let site = Site::of(&recorded(), None);
    let broken = format!("{BROKEN} deno: escaped: broken promise");
    let contained = format!("{CONTAINED} deno: contained");
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&site.url("index.html"));
    assert_eq!(browser.texts("h2")[1], "Broken promises 1");
    assert_says(&mut browser, ".findings", &[&format!("matrix cell {BROKEN} deno")]);

    browser.leave_by(|it| it.click(".tiles td a"));
    assert_eq!(squares(&mut browser), [&*broken, &*contained]);
    assert_eq!(browser.texts("thead th"), ["Case", "deno"]);
    browser.click("[type=reset]");
    assert_eq!(squares(&mut browser).len(), 4);

    browser.press("/");
    browser.type_in("SENTINEL refused");
    assert_eq!(squares(&mut browser), [&*contained]);
    assert_eq!(browser.eval("location.hash"), "#q=SENTINEL+refused");
    browser.reload();
    assert_eq!(squares(&mut browser), [&*contained]);
    assert_eq!(browser.texts("#shown"), ["1 of 4 cells, in 1 case"]);

    browser.focus("[name=outcome]");
    browser.press("ArrowDown");
    assert_eq!(browser.texts("#nothing"), ["No cell fits these filters."]);
    browser.eval(
        "new Promise(done => { onhashchange = () => done(); location.hash = 'boundary=read' })",
    );
    browser.click("[name=competitor][value=deno]");
    assert_eq!(squares(&mut browser), [&*broken]);
    browser.assert_quiet();
}

#[test]
fn the_keyboard_leads_from_a_square_to_its_trace() {
    let site = Site::of(&recorded(), None);
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&site.url("heat-map.html"));
    browser.focus(".legend a");
    for key in ["Tab", "ArrowDown", "ArrowRight"] {
        browser.press(key);
    }
    assert_says(&mut browser, "#readout", &[CONTAINED, "native: escaped", "the probe ran"]);
    browser.leave_by(|it| it.press("Enter"));

    assert_eq!(browser.visible(".cell", "it.id"), ["native--amd64"]);
    assert_eq!(browser.eval("document.activeElement.id"), "native--amd64");
    assert_says(
        &mut browser,
        ".cell",
        &["Task", "Probe", "Control", "ran /cell/bin/sentinel seen"],
    );
    let trace = ":target .trace:first-of-type";
    let outside = "start /cell/bin/sentinel outside the witness";
    let accesses = format!("{trace} .audit tbody tr");
    assert_eq!(browser.texts(&accesses), ["start /cell/bin/granted inside the witness", outside]);
    browser.click(&format!("{trace} .only-outside"));
    assert_eq!(browser.texts(&accesses), [outside]);

    let permissions = json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] });
    browser.call("Browser.grantPermissions", permissions);
    browser.click(":target .command button");
    let copied = browser.eval("navigator.clipboard.readText()");
    assert_eq!(copied, format!("matrix cell {CONTAINED} native"));
    browser.assert_quiet();
}

#[test]
fn the_chooser_groups_competitors_by_their_gravest_standing() {
    let site = Site::of(&recorded(), None);
    let Some(mut browser) = Browser::start() else { return };
    let named = |browser: &mut Browser, standing: &str| {
        browser.texts(&format!(".group[data-standing='{standing}'] .name strong"))
    };
    browser.open(&site.url("boundaries.html#require=process"));
    assert_eq!(named(&mut browser, "met"), ["deno"]);
    assert_eq!(named(&mut browser, "failed"), ["native", "native"]);
    browser.click(".group[data-standing=met] summary");
    let says = ["Contained: 1 by the runtime", "Start-up", "--allow-run"];
    assert_says(&mut browser, ".candidate[open]", &says);

    browser.focus("[name=language]");
    browser.type_in("j");
    browser.click("[name=require][value=network]");
    assert_eq!(named(&mut browser, "not tested"), ["deno"]);
    browser.click("[name=require][value=read]");
    assert_eq!(named(&mut browser, "failed"), ["deno"]);
    assert_eq!(browser.texts("#shown"), ["0 met, 0 partly tested, 0 not tested, 1 failed"]);
    browser.assert_quiet();
}

#[test]
fn two_runs_are_compared_as_the_gate_compares_them() {
    let mut old = before_the_escape();
    cell(&mut old, CONTAINED, "native")["io_audit"][1]["program"] = json!("/cell/bin/other");
    let site = Site::of(&recorded(), Some(&old));
    let gate = site.matrix("diff old.json new.json").assert().code(1);
    let gate = String::from_utf8_lossy(&gate.get_output().stdout).into_owned();

    let Some(mut browser) = Browser::start() else { return };
    browser.open(&site.url("index.html"));
    browser.leave_by(|it| it.click("nav [href='compare.html']"));
    assert_eq!(browser.texts("#gate"), [gate.lines().last().unwrap()]);
    assert_eq!(browser.texts("h2"), ["Regressions 1", "Audit differences 1"]);
    let regression = [
        BROKEN,
        "contained → B escaped: broken promise",
        "+ outside the policy: read /cell/private/key",
    ];
    assert_says(&mut browser, "[data-kind=regression]", &regression);
    assert_eq!(browser.texts("del"), ["− outside the policy: start /cell/bin/other"]);

    browser.press("/");
    browser.type_in("private/key");
    assert_eq!(browser.texts("h2"), ["Regressions 1"]);
    browser.leave_by(|it| it.click(".change p a"));
    assert_eq!(browser.visible(".cell", "it.id"), ["deno--amd64"]);

    let site = Site::of(&recorded(), Some(&recorded()));
    browser.open(&site.url("compare.html"));
    assert_says(&mut browser, "#gate", &["no difference"]);
    browser.assert_quiet();
}

#[test]
fn architectures_stand_side_by_side() {
    let mut results = recorded();
    let other = edited(before_the_escape(), "arch", |_| "arm64".to_owned());
    let mut other = edited(other, "run", |_| "later".to_owned());
    other["runs"][0]["id"] = json!("later");
    for key in ["runs", "cells"] {
        results[key].as_array_mut().unwrap().append(other[key].as_array_mut().unwrap());
    }
    let site = Site::of(&results, None);
    let Some(mut browser) = Browser::start() else { return };
    browser.open(&site.url("heat-map.html#differs=yes"));
    let differing = ["(amd64): escaped: broken promise", "(arm64): contained"];
    assert_eq!(squares(&mut browser), differing.map(|rest| format!("{BROKEN} deno {rest}")));

    browser.leave_by(|it| it.click("a.differs"));
    assert_eq!(browser.visible(".cell", "it.id"), ["deno--amd64", "deno--arm64"]);
    let tops = browser.visible(".cell", "`${it.offsetTop}`");
    assert_eq!(tops[0], tops[1]);

    browser.open(&site.url("competitors/native.html"));
    assert_eq!(
        browser.visible(".findings li", "`${it.querySelectorAll('.tag').length}`"),
        ["2", "2"]
    );
    assert_links_live(&mut browser, &site);
    browser.assert_quiet();
}

#[test]
fn pages_read_without_scripts_in_the_dark_and_on_a_phone() {
    let site = Site::of(&calibrated(), Some(&before_the_escape()));
    let Some(mut browser) = Browser::start() else { return };
    let phone = json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    for page in site.pages() {
        browser.open(&site.url(&page));
        browser.eval("document.querySelectorAll('details').forEach(it => it.open = true)");
        assert_eq!(browser.eval("document.documentElement.scrollWidth <= 360"), true, "{page}");
    }
    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        browser.visible("body", "getComputedStyle(it).backgroundColor")
    });
    assert_ne!(light, dark);

    browser.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&site.url("chooser.html"));
    assert_eq!(browser.texts(".fit summary"), ["deno 2.9.8 Stopped 1 of 2."]);
    browser.open(&site.url("boundaries.html"));
    assert_eq!(browser.texts(".name strong"), ["deno", "native", "native"]);
    browser.open(&site.url("heat-map.html"));
    assert_eq!(browser.texts("form"), [""; 0], "filters that can't work are not offered");
    assert_eq!(browser.texts("a.mark"), ["B", "E", "c", "E"]);
    browser.leave_by(|it| it.click("a.mark"));
    assert_says(&mut browser, ".cell", &["read /cell/private/key outside"]);
    browser.assert_quiet();
}

#[test]
fn no_link_is_dead_whatever_the_ids_and_whatever_is_missing() {
    let Some(mut browser) = Browser::start() else { return };
    let mut old = before_the_escape();
    cell(&mut old, CONTAINED, "native")["case"] = json!("process/gone");
    assert_links_live(&mut browser, &Site::of(&calibrated(), Some(&old)));

    let keys = "id run case competitor slug arch";
    let odd = edited(recorded(), keys, |id| format!("../\"'><b> (#?&=%2e+é{id}"));
    assert_links_live(&mut browser, &Site::of(&odd, Some(&old)));

    let mut bare = recorded();
    for key in ["cases", "categories", "controls"] {
        bare.as_object_mut().unwrap().remove(key);
    }
    assert_links_live(&mut browser, &Site::of(&bare, None));
    bare["cells"] = json!([]);
    assert_links_live(&mut browser, &Site::of(&bare, Some(&old)));
    browser.assert_quiet();
}

#[test]
fn text_stays_text() {
    let keys = "title description grant_rule references source sources exceptions reason version \
                kernel stdout stderr grant programs files commands path program printed";
    let with = |text: &str| {
        let [new, old] = [calibrated(), before_the_escape()]
            .map(|results| edited(results, keys, |_| text.to_owned()));
        Site::of(&new, Some(&old))
    };
    // Invalid UTF-8 in a program's output is recorded as U+FFFD.
    let markup = "\"'></title></pre><script>throw 1</script><img src=x onerror=alert(1)><!-- &amp; \
                  `a` | {{title}} https://\"onclick=a javascript:a \u{fffd}";
    let (plain, hostile) = (with("plain"), with(&format!("{markup}\u{1b}[2J\r\0\u{202e}")));

    let Some(mut browser) = Browser::start() else { return };
    let structure =
        "[...document.querySelectorAll('*')].map(it => `${it.tagName} ${it.getAttributeNames()}`)";
    for page in plain.pages() {
        browser.open(&plain.url(&page));
        let expected = browser.eval(structure);
        browser.open(&hostile.url(&page));
        assert_eq!(browser.eval(structure), expected, "text is markup in {page}");
        assert!(!hostile.files()[&page].contains(['\u{1b}', '\r', '\0', '\u{202e}']), "{page}");
    }
    let shown = format!(r"{markup}\u{{1b}}[2J\u{{d}}\u{{0}}\u{{202e}}");
    browser.open(&hostile.url(&format!("cases/{CONTAINED}.html#deno--amd64")));
    assert_eq!(browser.texts("h1"), [&*shown]);
    assert!(browser.texts(".cell pre code").contains(&shown));
    browser.open(&hostile.url("heat-map.html"));
    browser.focus("a.mark");
    assert_says(&mut browser, "#readout", &[markup]);
    browser.assert_quiet();
}
