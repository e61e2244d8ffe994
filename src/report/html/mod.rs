//! The report as a static site, which works from a folder and loads nothing from elsewhere.
//!
//! Every page is complete HTML. The scripts only filter what is there, and never judge.

mod boundaries;
mod case;
mod chooser;
mod columns;
mod compare;
mod competitor;
mod findings;
mod heat_map;
mod overview;
mod templates;

use serde::Serialize;

use super::index::{CategoryCells, Index};
use super::sink::{MARK, Sink, Sources, mark_comment};
use super::view::REASON_CHARS;
use super::{names, view};
use crate::model::results::Cell;
use templates::Templates;

const OVERVIEW_PAGE: &str = "index";
const HEAT_MAP_PAGE: &str = "heat-map";
const CHOOSER_PAGE: &str = "chooser";
const BOUNDARIES_PAGE: &str = "boundaries";
const COMPARE_PAGE: &str = "compare";
const CALIBRATION_PAGE: &str = "calibration";
const SWEEP_PAGE: &str = "sweep";

const ASSETS: [(&str, &str); 7] = [
    ("site.css", include_str!("assets/site.css")),
    ("site.js", include_str!("assets/site.js")),
    ("grid.js", include_str!("assets/grid.js")),
    ("heat-map.js", include_str!("assets/heat-map.js")),
    ("chooser.js", include_str!("assets/chooser.js")),
    ("boundaries.js", include_str!("assets/boundaries.js")),
    ("compare.js", include_str!("assets/compare.js")),
];

pub fn html(sources: &Sources, sink: &mut Sink) -> anyhow::Result<()> {
    let &Sources { results, comparison, history, live } = sources;
    for (name, content) in ASSETS {
        sink(&format!("assets/{name}"), &format!("/* {MARK} */\n{content}"))?;
    }
    let index = &Index::of(sources);
    if sources.is_only_live() {
        let (tabs, extent) =
            (vec![(OVERVIEW_PAGE, view::live::TITLE)], view::live::TITLE.to_owned());
        let mut site = Site { index, templates: Templates::new()?, tabs, extent, sink };
        return site.write(OVERVIEW_PAGE, view::live::TITLE, "live", &view::live::page(index));
    }
    let calibrated = !results.calibration.is_empty();
    let swept = view::sweep::is_present(index);
    let tabs = [
        Some((OVERVIEW_PAGE, "Overview")),
        Some((CHOOSER_PAGE, "Chooser")),
        Some((HEAT_MAP_PAGE, "Heat map")),
        history.map(|_| (view::history::PAGE, "History")),
        comparison.map(|it| (COMPARE_PAGE, compare::tab(it))),
        calibrated.then_some((CALIBRATION_PAGE, "Calibration")),
        swept.then_some((SWEEP_PAGE, "Sweep")),
        live.first().map(|_| (view::live::PAGE, view::live::TITLE)),
        Some((view::glossary::PAGE, "Glossary")),
    ];
    let site = &mut Site {
        index,
        templates: Templates::new()?,
        tabs: tabs.into_iter().flatten().collect(),
        extent: view::overview::extent(index),
        sink,
    };

    overview::write(site)?;
    heat_map::write(site)?;
    chooser::write(site)?;
    boundaries::write(site)?;
    site.write(view::glossary::PAGE, "Glossary", "glossary", &view::glossary::page())?;
    if history.is_some() {
        site.write(view::history::PAGE, "History", "history", &view::history::page(index))?;
    }
    if !live.is_empty() {
        site.write(view::live::PAGE, view::live::TITLE, "live", &view::live::page(index))?;
    }
    if let Some(comparison) = comparison {
        compare::write(site, comparison)?;
    }
    if calibrated {
        let page = view::calibration::page(&results.calibration);
        site.write(CALIBRATION_PAGE, "Calibration", "calibration", &page)?;
    }
    if swept {
        site.write(SWEEP_PAGE, "The sweep", "sweep", &view::sweep::page(index))?;
    }
    for (name, entries) in &index.by_competitor {
        competitor::write(site, name, entries)?;
    }
    for group in &index.categories {
        for (id, entries) in &group.cases {
            case::write(site, group, id, entries)?;
        }
    }
    Ok(())
}

struct Site<'a, 's> {
    index: &'a Index<'a>,
    templates: Templates,
    /// Each page of the navigation, with its title.
    tabs: Vec<(&'static str, &'static str)>,
    extent: String,
    sink: &'a mut Sink<'s>,
}

#[derive(Serialize)]
struct Layout<'a> {
    title: &'a str,
    scripts: &'static [&'static str],
    tabs: Vec<Tab>,
    extent: &'a str,
    body: String,
}

#[derive(Serialize)]
struct Tab {
    page: &'static str,
    title: &'static str,
    current: bool,
}

impl Site<'_, '_> {
    fn write(
        &mut self,
        page: &str,
        title: &str,
        template: &str,
        content: &impl Serialize,
    ) -> anyhow::Result<()> {
        let tab = |&(target, title)| Tab { page: target, title, current: target == page };
        let layout = Layout {
            title,
            scripts: match template {
                "overview" => &["site.js", "grid.js"],
                "heat-map" => &["site.js", "grid.js", "heat-map.js"],
                "chooser" => &["site.js", "chooser.js"],
                "boundaries" => &["site.js", "boundaries.js"],
                "compare" => &["site.js", "compare.js"],
                _ => &["site.js"],
            },
            tabs: self.tabs.iter().map(tab).collect(),
            extent: &self.extent,
            body: self.templates.render(template, page, content)?,
        };
        let html = self.templates.render("layout", page, &layout)?;
        (self.sink)(
            &format!("{page}.html"),
            &format!("<!doctype html>\n{}\n{html}", mark_comment()),
        )
    }
}

fn category_title(CategoryCells { category, .. }: &CategoryCells) -> String {
    format!("{}. {}", category.number, category.title)
}

/// Like every address here, from the site's root.
fn cell_address(cell: &Cell) -> String {
    let anchor = names::cell_anchor(&cell.competitor, &cell.arch);
    format!("{}.html#{anchor}", names::case_page(&cell.case))
}
