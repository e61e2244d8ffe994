//! What `matrix bisect` prints.

use super::outcome::counted;
use crate::model::bisection::Bisection;
use crate::model::text::{excerpt, one_line};
use crate::model::version::order;

pub fn bisection(found: &Bisection) -> String {
    let Bisection { case, competitor, before, after, .. } = found;
    let mut steps: Vec<_> = found.steps.iter().collect();
    steps.sort_by_key(|step| order(&step.version));
    let width = steps.iter().map(|step| step.version.len()).max().unwrap_or(0);
    let mut text = String::new();
    for step in steps {
        let verdict = if step.skipped { "skipped" } else { step.verdict.into_str() };
        text += &format!("{:width$}  {verdict:12} {}\n", step.version, excerpt(&step.reason, 90));
    }
    let answer = match (&found.last_unchanged, &found.first_changed) {
        (Some(last), Some(first)) => {
            format!("{case} on {competitor}: {before} in {last}, and {after} from {first}.")
        }
        _ => format!("{case} on {competitor}: {before} at both ends, so no change was looked for."),
    };
    text += &format!("\n{}\n", one_line(&answer));
    if !found.undecided.is_empty() {
        let skipped = found.undecided.join(", ");
        text += &format!("The change may have come with a skipped release: {skipped}.\n");
    }
    text + &format!("Tried {} of {}.\n", found.steps.len(), counted(found.releases, "release"))
}
