//! Verdicts that changed within one release, and what else changed then.

use std::collections::HashMap;

use serde::Serialize;

use super::record::{Batch, ByCase, History, Seen, each, get, set};
use crate::model::results::EngineKind;
use crate::model::verdict::Verdict;

#[derive(Serialize)]
pub struct Turn<'a> {
    pub at: &'a str,
    pub competitor: &'a str,
    pub version: &'a str,
    pub arch: &'a str,
    pub engine: EngineKind,
    pub case: &'a str,
    pub old: Verdict,
    pub new: Verdict,
    /// Any of `case`, `build`, `lab` and `kernel`. With none, the cell has flipped.
    pub causes: Vec<&'static str>,
}

impl History {
    /// Oldest first.
    pub fn turns(&self) -> Vec<Turn<'_>> {
        let (mut turns, mut last) = (Vec::new(), HashMap::<_, ByCase<(&Batch, &Seen)>>::new());
        for batch in self.in_time() {
            let now = &batch.setting;
            for seen in &batch.columns {
                let last = last
                    .entry((&seen.name, &seen.version, &now.arch, now.engine.into_str()))
                    .or_default();
                for (case, new) in each(&seen.verdicts) {
                    let earlier =
                        get(last, case).and_then(|it| Some((it, get(&it.1.verdicts, case)?)));
                    set(last, case, (batch, seen));
                    let Some(((then, then_seen), old)) = earlier.filter(|it| it.1 != new) else {
                        continue;
                    };
                    let causes = [
                        ("case", get(&then.editions, case) != get(&batch.editions, case)),
                        ("build", then_seen.build != seen.build),
                        ("lab", then.setting.lab != now.lab),
                        ("kernel", then.setting.kernel != now.kernel),
                    ];
                    turns.push(Turn {
                        at: &now.at,
                        competitor: &seen.name,
                        version: &seen.version,
                        arch: &now.arch,
                        engine: now.engine,
                        case: &self.cases[case],
                        old,
                        new,
                        causes: causes.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
                    });
                }
            }
        }
        turns
    }
}
