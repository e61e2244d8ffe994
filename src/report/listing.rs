//! What `matrix list` and `matrix check` print of a suite.

use comfy_table::{Table, presets};

use crate::lab::suite::{Plan, Suite};
use crate::model::case::Category;
use crate::model::competitor::without_version;
use crate::model::text::one_line;

pub fn listing(suite: &Suite, plan: &Plan) -> String {
    let cases = plan.cases.iter().map(|case| {
        [
            case.category.to_string(),
            case.id.clone(),
            case.boundary.to_string(),
            words(case.languages()),
            case.title.clone(),
        ]
    });
    let cases = table(["#", "case", "boundary", "languages", "title"], cases);
    let competitors = suite.competitors.iter().map(|(name, source)| {
        let competitor = &source.competitor;
        let selected = plan.columns.iter().any(|planned| without_version(&planned.name) == name);
        let selected = if selected { "yes" } else { "no" }.to_owned();
        [
            name.clone(),
            selected,
            words(&competitor.languages),
            words(&competitor.promises),
            competitor.title.clone(),
        ]
    });
    let header = ["competitor", "selected", "languages", "promises", "title"];
    let sweep = suite.sweep.as_ref().filter(|_| plan.request.categories.is_empty() && plan.request.cases.is_empty()).map(|sweep| {
        let Category { number, slug, .. } = &sweep.category;
        format!(
            "\n\nCategory {number}, {slug}, has generated cases, which run only when it is named.\n\
             `matrix list --category {slug} --competitor NAME` lists those of a competitor."
        )
    });
    format!("{cases}\n\n{}{}", table(header, competitors), sweep.unwrap_or_default())
}

pub fn suite_size(suite: &Suite) -> String {
    let (cases, categories) = (suite.cases.len(), suite.categories.len());
    let (competitors, recipes) = (suite.competitors.len(), suite.recipes.len());
    format!(
        "{cases} cases in {categories} categories, {competitors} competitors, {recipes} recipes"
    )
}

fn words(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|text| one_line(&text))));
    table.trim_fmt()
}
