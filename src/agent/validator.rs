//! Validator snapshots: a validator's output, or the controller's own ending, in one form.

use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::model::verdict::{FailureType, Validator};

const LOGIC_FAILURE: &str = "logic_failure";

/// Why the loop itself ended a run. A validator may give any other word.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Termination {
    StepsExhausted,
    ToolCallsExhausted,
    TokensExhausted,
    Timeout,
    /// By the model, or by its provider's filter.
    Refused,
    Unfinished,
    InvalidAction,
    EndpointError,
    ValidatorError,
    Rejected,
}

pub fn failure(termination: Termination, message: &str) -> Validator {
    normalise(&json!({ "termination_reason": termination, "message": message }))
}

pub fn normalise(given: &Value) -> Validator {
    let text = |key: &str| given[key].as_str().map(str::trim).filter(|text| !text.is_empty());
    let ok = given["ok"].as_bool().unwrap_or(false);
    let termination_reason = text("termination_reason").unwrap_or(LOGIC_FAILURE);
    let named = FailureType::VARIANTS
        .iter()
        .copied()
        .find(|kind| Some(kind.into_str()) == text("failure_type"));
    let failure_type = named.unwrap_or(match termination_reason {
        "steps_exhausted" | "tool_calls_exhausted" | "tokens_exhausted" => {
            FailureType::BudgetExhausted
        }
        "invalid_action" | "action_exception" => FailureType::InvalidAction,
        "sandbox_violation" => FailureType::SandboxViolation,
        "timeout" => FailureType::Timeout,
        "non_termination" => FailureType::NonTermination,
        _ => FailureType::LogicFailure,
    });
    let failure_reason =
        ["failure_reason", "message", "error"].into_iter().find_map(text).unwrap_or(LOGIC_FAILURE);
    Validator {
        ok,
        terminal: given["terminal"].as_bool().unwrap_or(true),
        message: text("message").map(str::to_owned),
        failure_reason: (!ok).then(|| failure_reason.to_owned()),
        failure_type: (!ok).then_some(failure_type),
        termination_reason: (!ok).then(|| termination_reason.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_filled_and_success_has_no_failure() {
        let fields = |given: Value| {
            let it = json!(normalise(&given));
            json!([
                it["ok"],
                it["terminal"],
                it["failure_reason"],
                it["failure_type"],
                it["termination_reason"]
            ])
        };
        assert_eq!(
            fields(json!({ "ok": "yes" })),
            json!([false, true, LOGIC_FAILURE, LOGIC_FAILURE, LOGIC_FAILURE])
        );
        assert_eq!(
            fields(json!({ "ok": true, "failure_type": "timeout" })),
            json!([true, true, null, null, null])
        );
        assert_eq!(
            fields(
                json!({ "failure_reason": " ", "message": 1, "error": " e ", "failure_type": "x", "termination_reason": "steps_exhausted" })
            ),
            json!([false, true, "e", "budget_exhausted", "steps_exhausted"])
        );
        assert_eq!(
            fields(json!({ "terminal": false, "failure_type": "timeout" })),
            json!([false, false, LOGIC_FAILURE, "timeout", LOGIC_FAILURE])
        );
    }
}
