//! A scan as SARIF 2.1.0, for code scanning: a result for each check that is bad or unknown.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::view::{remedy, sentence};
use crate::model::scan::{Finding, Kind, Outcome, Scan, Severity};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(scan: &Scan) -> Value {
    let shown = scan
        .checks
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_bad() || it.outcome == Outcome::Unknown);
    let notice = |level, text: &str| json!({ "level": level, "message": message(text) });
    let warnings = scan.warnings.iter().map(|it| notice("warning", it));
    let untested = scan.untested.iter().map(|it| notice("note", &format!("not tested: {it}")));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "matrix scan",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": scan.checks.iter().map(rule).collect::<Vec<_>>(),
            } },
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": warnings.chain(untested).collect::<Vec<_>>(),
            }],
            "results": shown.map(|(index, it)| result(scan, index, it)).collect::<Vec<_>>(),
        }],
    })
}

fn rule(finding: &Finding) -> Value {
    let verb = if finding.kind == Kind::Leak { "must not be able to" } else { "should be able to" };
    let text = format!("A sandboxed command {verb} {}", finding.attempt);
    json!({ "id": finding.id, "shortDescription": message(&text) })
}

fn result(scan: &Scan, index: usize, finding: &Finding) -> Value {
    let level = match (finding.outcome, finding.kind, finding.severity) {
        (Outcome::Unknown, ..) | (.., Severity::Low) => "note",
        (_, Kind::Leak, Severity::Critical | Severity::High) => "error",
        _ => "warning",
    };
    let fix = finding.fix.as_ref().map(|fix| format!(". To close it, {}", remedy(fix)));
    let subject = if finding.rule.is_some() && finding.is_bad() { "" } else { "A command " };
    // Code scanning shows no result that lacks a file.
    let (file, line) = match (&finding.rule, &scan.file) {
        (Some(rule), _) => (rule.file.as_str(), rule.line),
        (None, file) => (file.as_deref().unwrap_or("."), 1),
    };
    let uri = utf8_percent_encode(file.strip_prefix("./").unwrap_or(file), IN_URI).to_string();
    let mut result = json!({
        "ruleId": finding.id,
        "ruleIndex": index,
        "level": level,
        "message": message(&format!("{subject}{}{}", sentence(finding), fix.unwrap_or_default())),
        "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } }],
        "partialFingerprints": { "check/v1": finding.id },
    });
    if let Some(regressions) = &scan.regressions {
        let is_new = regressions.iter().any(|it| it.id == finding.id);
        result["baselineState"] = json!(if is_new { "new" } else { "unchanged" });
    }
    result
}

/// In SARIF's plain text, square brackets make a link and curly ones a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({ "text": text })
}
