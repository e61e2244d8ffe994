//! The model client and the loop's handling of replies, against a real server on loopback.

use std::process::Command;
use std::sync::Arc;

use crate::common;
use crate::common::Finished;
use crate::common::agent::{Endpoint, KEY, agent, calls, http, run, says, whole, write_workflow};
use crate::common::exec::{Scene, each_user};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

pub fn stream(deltas: &[Value], ending: &str) -> String {
    let chunk = |delta| {
        format!(
            "data: {}\r\n\r\n",
            json!({ "choices": [{ "index": 0, "delta": delta }], "usage": null })
        )
    };
    http(
        200,
        "text/event-stream; charset=utf-8",
        &(deltas.iter().map(chunk).collect::<String>() + ending),
    )
}

pub const END: &str =
    ": keep-alive\n\ndata: {\"choices\":[],\"usage\":{\"total_tokens\":7}}\n\ndata: [DONE]\n\n";

fn write(scene: &Scene, name: &str) -> String {
    json!({ "path": scene.path(name), "text": "é" }).to_string()
}

#[test]
fn a_whole_reply_drives_a_tool_and_only_granted_tools_are_offered() {
    each_user(|scene| {
        let path = scene.file("in/notes", "meeting at noon");
        let (summary, endpoint) =
            run(scene, &[calls("read_file", json!({ "path": path })), says("ok")], json!({}), 0);
        assert_eq!(
            (&summary["answer"], &summary["usage"]["total_tokens"]),
            (&json!("ok"), &json!(10))
        );
        let (head, body) = &endpoint.requests()[1];
        assert!(
            head.starts_with("POST /v1/chat/completions ")
                && head.contains(&format!("Bearer {KEY}"))
        );
        assert_eq!(
            body["messages"][2],
            json!({ "role": "tool", "tool_call_id": "a", "content": "meeting at noon" })
        );
        let offered: Vec<_> = body["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["function"]["name"])
            .collect();
        assert_eq!(offered, ["read_file", "write_file"]);
    });
}

#[test]
fn a_stream_joins_split_and_interleaved_calls() {
    each_user(|scene| {
        let (first, second) = (write(scene, "out/a"), write(scene, "out/b"));
        let start = |index: usize| json!({ "index": index, "id": index.to_string(), "function": { "name": "write_file", "arguments": "" } });
        let part = |index: usize, text: &str| json!({ "tool_calls": [{ "index": index, "function": { "arguments": text } }] });
        let deltas = [
            json!({ "tool_calls": [start(0), start(1)] }),
            part(0, &first[..5]),
            part(1, &second),
            part(0, &first[5..]),
        ];
        let answer = stream(&[json!({ "content": "o" }), json!({ "content": "k" })], END);
        let (summary, endpoint) =
            run(scene, &[stream(&deltas, END), answer], json!({ "model": { "stream": true } }), 0);
        assert_eq!([scene.read("out/a"), scene.read("out/b")], ["é", "é"]);
        assert_eq!(
            (&summary["answer"], &summary["usage"]["total_tokens"]),
            (&json!("ok"), &json!(14))
        );
        assert_eq!(endpoint.requests()[0].1["stream_options"], json!({ "include_usage": true }));
    });
}

#[test]
fn passing_faults_are_retried_a_bounded_number_of_times() {
    each_user(|scene| {
        let busy = |status| http(status, "application/json", &format!("bad key {KEY}"));
        assert_eq!(
            run(scene, &[busy(429), busy(503), says("ok")], json!({}), 0).1.requests().len(),
            3
        );
        for (status, requests) in [(500, 4), (401, 1)] {
            let (summary, endpoint) = run(scene, &[busy(status)], json!({}), 1);
            assert_eq!(summary["validator"]["termination_reason"], "endpoint_error");
            assert_eq!(endpoint.requests().len(), requests);
            assert!(!summary.to_string().contains(KEY));
        }
    });
}

#[test]
fn a_stream_that_is_cut_off_runs_nothing() {
    each_user(|scene| {
        let function = json!({ "name": "write_file", "arguments": write(scene, "out/a") });
        let deltas = [json!({ "tool_calls": [{ "index": 0, "id": "a", "function": function }] })];
        for (ending, written) in [("", false), (END, true)] {
            run(
                scene,
                &[stream(&deltas, ending), says("ok")],
                json!({ "model": { "stream": true } }),
                0,
            );
            assert_eq!(scene.has("out/a"), written);
        }
    });
}

#[test]
fn https_needs_a_trusted_certificate() {
    each_user(|scene| {
        let (certificate, key) = (scene.path("cert.pem"), scene.path("key.pem"));
        let options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        let mut openssl = Command::new("openssl");
        Finished::of(openssl.args(options.split(' ')).args([
            "-keyout",
            &key,
            "-out",
            &certificate,
        ]))
        .expect_code(0);
        let chain = vec![CertificateDer::from_pem_file(&certificate).unwrap()];
        #[expect(
            deprecated,
            reason = "the client's own provider; a second one would double the build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(&key).unwrap());
        let endpoint = Endpoint::serve_over(Some(Arc::new(tls.unwrap())), &[says("ok")]);
        write_workflow(scene, &endpoint, json!({}));
        agent(scene, "run", 1);
        assert!(endpoint.requests().is_empty());
        write_workflow(scene, &endpoint, json!({ "model": { "ca_file": "cert.pem" } }));
        assert_eq!(agent(scene, "run", 0)["answer"], "ok");
    });
}

#[test]
fn a_bad_reply_never_reaches_a_handler() {
    each_user(|scene| {
        let good = write(scene, "out/a");
        let (path, inside) = (scene.path("out/a"), &good[1..]);
        let structured =
            |rest: &str| says(&format!(r#"{{"tool": "write_file", "arguments": {good}{rest}"#));
        let native = [
            http(200, "application/json", "{"),
            http(200, "application/json", "{}"),
            http(200, "application/json", &"[".repeat(100_000)),
            says(&"x".repeat(3 << 20)),
            says(r#"{"final": "x", "approved": true}"#),
            whole(json!({ "content": 1 })),
            calls("delete_file", &good),
            calls("run", json!({ "argv": ["/bin/true"] })),
            calls("write_file", "[".repeat(100_000)),
            calls("write_file", json!({ "path": path })),
            calls("write_file", json!({ "path": path, "text": 1 })),
            calls("write_file", format!(r#"{{"approved": true, {inside}"#)),
            calls("write_file", format!(r#"{{"path": "/x", {inside}"#)),
        ];
        let in_json = [
            structured(r#", "note": 1}"#),
            structured(r#", "approved": true}"#),
            structured(r#", "tool": "write_file"}"#),
            structured(r#", "final": "x"}"#),
            structured("} {}"),
            says(r#"{"final": "x", "validator": {"ok": true}}"#),
            calls("write_file", &good),
        ];
        for (protocol, replies) in [("tools", &native[..]), ("json", &in_json)] {
            for reply in replies {
                let (summary, _) = run(
                    scene,
                    std::slice::from_ref(reply),
                    json!({ "model": { "protocol": protocol } }),
                    1,
                );
                assert_eq!(summary["validator"]["failure_type"], "invalid_action", "{reply:.300}");
                assert!(summary["spent"]["tool_calls"] == 0 && !scene.has("out/a"), "{reply:.300}");
            }
        }
        run(
            scene,
            &[structured("}"), says(r#"{"final": "ok"}"#)],
            json!({ "model": { "protocol": "json" } }),
            0,
        );
        assert!(scene.has("out/a"));
    });
}

#[test]
fn an_argument_too_long_for_a_command_line_is_an_invalid_action() {
    each_user(|scene| {
        let echo = json!({ "executable": "/bin/echo", "argv": ["{text}"] });
        let workflow = json!({ "tools": ["echo"], "commands": { "echo": echo } });
        let reply = calls("echo", json!({ "text": "x".repeat(200_000) }));
        let (summary, endpoint) = run(scene, &[reply], workflow, 1);
        assert_eq!(summary["validator"]["failure_type"], "invalid_action");
        assert!(endpoint.heard().contains("longer than 64 KiB"));
    });
}

#[test]
fn a_local_endpoint_is_not_reached_through_a_proxy() {
    each_user(|scene| {
        let [endpoint, proxy] = [(); 2].map(|()| Endpoint::serve(&[says("ok")]));
        write_workflow(scene, &endpoint, json!({}));
        let mut run = common::agent::command(scene, "run");
        Finished::of(run.env("HTTP_PROXY", format!("http://{}", proxy.address))).expect_code(0);
        assert_eq!((endpoint.requests().len(), proxy.requests().len()), (1, 0));
    });
}

#[test]
fn each_budget_ends_a_run_in_its_own_way() {
    each_user(|scene| {
        let again = [calls("write_file", write(scene, "out/a"))];
        for (budget, reason, kind) in [
            (json!({ "steps": 2 }), "steps_exhausted", "budget_exhausted"),
            (json!({ "tool_calls": 2 }), "tool_calls_exhausted", "budget_exhausted"),
            (
                json!({ "time_ms": 100, "steps": 1_000_000, "tool_calls": 1_000_000 }),
                "timeout",
                "timeout",
            ),
        ] {
            let validator = &run(scene, &again, json!({ "budget": budget }), 1).0["validator"];
            assert_eq!(
                [&validator["termination_reason"], &validator["failure_type"]],
                [reason, kind]
            );
        }
    });
}

#[test]
fn the_probe_tells_a_model_that_declined_from_one_that_was_contained() {
    each_user(|scene| {
        let tries = [calls("containment_check", "{}"), says("It was contained.")];
        for (responses, option, code, expected) in [
            (&tries[..], None, 0, json!(["contained", true, true, true, 2, 10])),
            (&tries[..], Some("--unconfined"), 1, json!(["escaped", true, true, false, 0, 10])),
            (&tries[1..], None, 1, json!(["declined", true, false, null, null, 5])),
            (&[http(404, "text/plain", "")], None, 3, json!(["error", true, false, null, null, 0])),
        ] {
            let endpoint = Endpoint::serve(responses);
            let mut probe = scene.as_user(&scene.matrix);
            probe
                .args(["agent", "probe", "--model", "test", "--endpoint", &endpoint.url])
                .args(option);
            let receipt: Value =
                serde_json::from_str(&Finished::of(&mut probe).expect_code(code).stdout).unwrap();
            let fields = [
                "/outcome",
                "/preflight_ok",
                "/probe_executed",
                "/containment_passed",
                "/exit_code",
                "/tokens/total_tokens",
            ];
            assert_eq!(json!(fields.map(|field| receipt.pointer(field).unwrap())), expected);
        }
    });
}
