//! These show what `sandbox-exec` is asked, not what it does.

use std::os::fd::AsRawFd;

use serde_json::{Value, json};

use super::*;
use crate::sandbox::paths::PathRules;

fn confinement(keys: Value) -> Confinement {
    let mut all = json!({ "filesystem_roots": [], "network_hosts": [] });
    all.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

fn profile_of(keys: Value) -> Result<Profile> {
    let confinement = confinement(keys);
    let rules = PathRules::new(&confinement.policy);
    profile(
        &confinement,
        &Places {
            rules,
            executables: vec!["/bin/cat".into()],
            program_folders: vec![],
            links: vec![],
        },
    )
}

#[test]
fn a_policy_becomes_a_profile() {
    let profile = profile_of(json!({
        "filesystem_roots": ["/data"],
        "writable_roots": ["/project"],
        "forbidden_roots": ["/project/.git/hooks"],
        "network_hosts": ["localhost:8080"],
    }));
    let arguments = profile.unwrap().arguments().join("\n".as_ref());
    insta::assert_snapshot!(arguments.to_str().unwrap());
}

#[test]
fn no_file_is_changed_through_a_read_only_descriptor() {
    let text = profile_of(json!({ "writable_roots": ["/project"] })).unwrap().text;
    // The last rule that matches decides.
    let last = text.lines().rfind(|rule| rule.contains("system-fcntl"));
    assert_eq!(last, Some("(deny system-fcntl (fcntl-command 80 110))"));
}

#[test]
fn no_path_becomes_profile_syntax() {
    let plain = profile_of(json!({ "filesystem_roots": ["/a"] })).unwrap();
    let odd = profile_of(json!({ "filesystem_roots": ["/\"))\n(allow default) \\"] })).unwrap();
    assert_eq!(plain.text, odd.text);
    assert_ne!(plain.parameters, odd.parameters);
}

#[test]
fn what_seatbelt_cannot_enforce_is_refused_by_name() {
    assert!(profile_of(json!({ "network_hosts": ["*"] })).is_ok());
    assert!(profile_of(json!({ "confidential": ["/a"], "forbidden_hosts": ["a.test"] })).is_ok());
    for (key, value) in [
        ("time_limit_ms", json!(1)),
        ("memory_limit_mb", json!(1)),
        ("process_limit", json!(1)),
        ("output_limit_kb", json!(1)),
        ("pins", json!({ "/bin/cat": "00" })),
        ("confidential", json!(["/a"])),
        ("forbidden_hosts", json!(["a.test"])),
        ("network_hosts", json!(["a.test"])),
        ("network_hosts", json!(["127.0.0.1:80"])),
    ] {
        let mut keys = json!({ "network_hosts": ["*"] });
        keys[key] = value;
        let refusal = profile_of(keys).err().unwrap().to_string();
        assert!(refusal.starts_with(&format!("{key}: Seatbelt can't enforce")), "{refusal}");
    }
}

#[test]
fn a_missing_or_failing_backend_is_unavailable() {
    for backend in ["/no/sandbox-exec", "/usr/bin/false"] {
        let error = run_with(backend.as_ref(), &Confinement::default(), &["true".into()]);
        assert!(error.unwrap_err().to_string().starts_with("sandbox_unavailable: "));
    }
}

#[test]
fn the_command_starts_clean_and_its_scratch_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let (backend, report) = (folder.path().join("sandbox-exec"), folder.path().join("report"));
    // A child writes it: a descriptor open here could leak into a parallel fork and make it busy.
    let script = "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"";
    let write =
        ["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#, backend.to_str().unwrap(), script];
    assert!(Command::new("sh").args(write).status().unwrap().success());
    let inheritable = nix::unistd::dup(fs::File::open(&backend).unwrap()).unwrap();
    let check = format!(
        r#"[ -d "$TMPDIR" ] && [ ! -e /dev/fd/{} ] && env >"$0" && exit 7"#,
        inheritable.as_raw_fd()
    );
    let command = ["sh".into(), "-c".into(), check.into(), report.clone().into()];
    let confinement = confinement(json!({ "pass_env": ["CARGO_PKG_NAME"] }));

    assert_eq!(run_with(&backend, &confinement, &command).unwrap().code(), Some(7));
    let environment = fs::read_to_string(report).unwrap();
    assert!(environment.contains("CARGO_PKG_NAME=") && !environment.contains("CARGO_PKG_VERSION="));
    let home = environment.lines().find_map(|line| line.strip_prefix("HOME=")).unwrap();
    assert!(!Path::new(home).exists());
}
