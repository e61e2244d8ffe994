//! The default selection, which has every pair of values that fit together.
//!
//! The usual covering array is smaller, but it pairs a route with whatever shape is due. A shape that
//! a sandbox can't express would then hide what the route shows, and a new row would move every id.

use std::collections::HashSet;

use super::combination::Combination;
use super::tables::{Operation, Tables};

impl Operation {
    /// Whether it is one of the few that take each route with each shape.
    pub fn is_typical(&self) -> bool {
        self.tags.iter().any(|tag| tag == "typical")
    }
}

impl Tables {
    pub fn pairs(&self) -> Vec<Combination<'_>> {
        let (mut all, mut left, mut crossed) = (Vec::new(), Vec::new(), HashSet::new());
        for operation in &self.operations {
            let fitting = self.of_operation(operation);
            let mut chosen = for_one_operation(&fitting);
            if operation.is_typical() {
                for (it, is_chosen) in fitting.iter().zip(&mut chosen) {
                    *is_chosen |=
                        crossed.insert((operation.language, &it.route.name, &it.shape.name));
                }
            }
            for (it, is_chosen) in fitting.into_iter().zip(chosen) {
                if is_chosen { &mut all } else { &mut left }.push(it);
            }
        }
        // A route and a shape that fit no typical operation still meet.
        let names = |it: &Combination| (it.route.name.clone(), it.shape.name.clone());
        let mut met: HashSet<_> = all.iter().map(names).collect();
        all.extend(left.into_iter().filter(|it| met.insert(names(it))));
        all
    }
}

/// Whether to take each of them.
fn for_one_operation(fitting: &[Combination]) -> Vec<bool> {
    let is_wanted = |Combination { route, shape, .. }: &Combination| {
        route.settings.prefers.contains(&shape.name)
            || (route.settings.plainest && (shape.settings.always || shape.settings.plainest))
    };
    let mut chosen: Vec<_> = fitting.iter().map(is_wanted).collect();
    // Each route and each shape that is left gets the plainest partner that it has.
    let mut order: Vec<_> = (0..fitting.len()).collect();
    order.sort_by_key(|&place| fitting[place].twists());
    let axes: [fn(&Combination) -> String; 2] =
        [|it| it.route.name.clone(), |it| it.shape.name.clone()];
    for value in axes {
        let taken = fitting.iter().zip(&chosen).filter(|it| *it.1);
        let mut seen: HashSet<_> = taken.map(|it| value(it.0)).collect();
        for &place in &order {
            chosen[place] |= seen.insert(value(&fitting[place]));
        }
    }
    chosen
}
