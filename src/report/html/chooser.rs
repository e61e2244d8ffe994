//! The chooser, with every fact in the page. Its script leaves out what doesn't bear on the reader's needs.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::VariantArray;

use super::{CHOOSER_PAGE, Site};
use crate::model::case::Language;
use crate::report::view::caveats::{self, Doubt};
use crate::report::view::fit::{self, Fit};
use crate::report::view::needs::{self, Need};

#[derive(Serialize)]
struct Chooser {
    own: Option<&'static str>,
    doubts: Vec<Doubt>,
    /// Each one's title and filters.
    presets: Vec<(&'static str, String)>,
    languages: BTreeSet<Language>,
    needs: Vec<(Need, &'static str)>,
    fits: Vec<Fit>,
}

pub fn write(site: &mut Site) -> anyhow::Result<()> {
    let fits = fit::fits(site.index);
    let presets = needs::presets(site.index).map(|preset| {
        let languages = preset.languages.iter().map(|it| format!("language={it}"));
        let needs = preset.needs.iter().map(|it| format!("need={it}"));
        (preset.title, Vec::from_iter(languages.chain(needs)).join("&"))
    });
    let chooser = Chooser {
        own: site.index.own(),
        doubts: caveats::doubts(site.index),
        presets: presets.collect(),
        languages: fits.iter().flat_map(|fit| fit.languages.clone()).collect(),
        needs: Need::VARIANTS.iter().map(|need| (*need, need.words())).collect(),
        fits,
    };
    site.write(CHOOSER_PAGE, "Choose a sandbox", "chooser", &chooser)
}
