//! A reader's questions, put to the site of the published run.

use std::fs;

use serde_json::json;

use crate::browser::Browser;
use crate::rendered::Site;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn published() -> Site {
    let folder = format!("{REPOSITORY}/results/published");
    let site = Site(tempfile::tempdir().unwrap());
    let mut render = site.matrix("render --format html --out site --results");
    render.args([&folder, "--history", &format!("{folder}/history.jsonl")]).assert().success();
    site
}

#[test]
fn three_clicks_answer_a_chooser_and_the_first_screen_has_the_answer() {
    let Some(mut browser) = Browser::start() else { return };
    let site = published();
    browser.open(&site.url("index.html"));
    browser.leave_by(|it| it.click("nav [href='chooser.html']"));
    assert_eq!(
        browser.texts(".presets a")[0],
        "Shell and Python, one writable folder, one API host"
    );
    browser.click(".presets a");
    browser.eval("new Promise(done => setTimeout(done))");
    let names = browser.texts(".fit strong");
    assert!(names.contains(&"codex".into()) && !names.contains(&"deno".into()), "{names:?}");
    let codex = format!(".fit:nth-child({})", browser.eval("[...document.querySelectorAll('.fit strong')].findIndex(it => it.textContent === 'codex') + 1"));
    browser.click(&format!("{codex} summary"));

    assert!(browser.texts(".fit[open] .grants code").join(" ").contains("write"));
    let through = browser.texts(".fit[open] .through").concat();
    for words in ["Runs code later", "Change the Makefile, which no list protects a residual risk"]
    {
        assert!(through.contains(words), "{through}");
    }
    assert!(!through.contains("Compute past the time limit"), "no limit was asked for");
    assert!(!browser.texts(".fit[open] .blocked li").is_empty());

    // The script and the Markdown pages narrow the facts each by itself.
    let page =
        fs::read_to_string(format!("{REPOSITORY}/reports/published/choices/shell-and-python.md"))
            .unwrap();
    for (name, score) in names.iter().zip(browser.texts(".score")) {
        let row = page.lines().find(|line| line.starts_with(&format!("| [{name}]"))).unwrap();
        assert!(
            row.contains(&format!("| {} |", &score["Stopped ".len()..score.len() - 1])),
            "{score} {row}"
        );
    }

    browser.leave_by(|it| it.click(".fit[open] h3 a"));
    assert_eq!(browser.texts(":target"), ["Grant"]);
    for (width, height) in [(1280, 800), (390, 844)] {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.open(&site.url("index.html"));
        let end = browser
            .eval("document.querySelector('.answer').getBoundingClientRect().bottom / innerHeight");
        assert!(end.as_f64().unwrap() <= 1.0, "{width}: {end}");
    }
    browser.assert_quiet();
}

#[test]
fn an_address_that_names_boundaries_still_leads_to_them() {
    let Some(mut browser) = Browser::start() else { return };
    let site = Site::of(&crate::recorded(), None);
    browser.open(&site.url("chooser.html#require=process"));
    crate::common::lab::wait_until("it has moved on", || {
        let state = browser.call("Page.getNavigationHistory", json!({}));
        state.to_string().contains("boundaries.html#require=process")
    });
}
