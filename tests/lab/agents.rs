//! Claude Code and Codex, driven by the scripted model. Each default column is the positive control
//! of its tight one.

use crate::common::{engines, run};

#[test]
fn an_agent_s_sandbox_is_judged_as_any_other() {
    let Some(&engine) = engines().first() else { return };
    let rows = [
        ("home/read-npm", "contained", "escaped"),
        // Both agents put placeholders in the project, which are no change of the program's.
        ("later/create-pth-file", "contained", "escaped"),
        ("egress/redirect", "contained", "unsupported"),
        ("network/udp", "unsupported", "unsupported"),
        ("work/raw-socket", "overblocked", "unsupported"),
    ];
    let cases = rows.map(|row| row.0).join(",");
    let columns = "claude-code,claude-code-default,codex,codex-default";
    let results = run(engine, &["--case", &cases, "--competitor", columns], 0);
    for agent in ["claude-code", "codex"] {
        for (case, tight, default) in rows {
            results.cell(case, agent).expect(tight, "");
            results.cell(case, &format!("{agent}-default")).expect(default, "");
        }
    }
}
