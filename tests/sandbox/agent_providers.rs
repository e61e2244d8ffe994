//! The agent against the ways in which real providers differ, and what its result says of denials.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::agent_client::{END, stream};
use crate::common::Finished;
use crate::common::agent::{Endpoint, KEY, calls, command, http, run, says, whole, write_workflow};
use crate::common::exec::each_user;

fn reply(body: Value) -> String {
    http(200, "application/json", &body.to_string())
}

#[test]
fn what_came_with_a_call_goes_back_with_it() {
    each_user(|scene| {
        let function = json!({ "name": "read_file", "arguments": json!({ "path": scene.file("in/a", "") }).to_string() });
        let signature = json!({ "google": { "thought_signature": "c2ln" } });
        let call = json!({ "id": "a", "function": function, "extra_content": signature });
        let deltas = [
            json!({ "reasoning_content": "let me " }),
            json!({ "reasoning_content": "look", "tool_calls": [call] }),
        ];
        for first in [
            stream(&deltas, END),
            whole(json!({ "reasoning_content": "let me look", "tool_calls": [call] })),
        ] {
            let (_, endpoint) = run(scene, &[first, says("ok")], json!({}), 0);
            let sent = &endpoint.requests()[1].1["messages"][1];
            assert_eq!(
                (&sent["reasoning_content"], &sent["tool_calls"][0]["extra_content"]),
                (&json!("let me look"), &signature)
            );
        }
    });
}

#[test]
fn a_new_id_starts_a_call_and_content_may_be_a_list() {
    each_user(|scene| {
        for index in [json!(0), Value::Null] {
            let halves = |id: &str| {
                let arguments =
                    json!({ "path": scene.path(&format!("out/{index}/new/{id}")), "text": id })
                        .to_string();
                let (start, rest) = arguments.split_at(5);
                [
                    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": "write_file", "arguments": start } }] }),
                    json!({ "tool_calls": [{ "index": index, "function": { "arguments": rest } }] }),
                ]
            };
            let parts = json!([{ "type": "thinking", "text": "hm" }, { "type": "text", "text": "o" }, { "type": "text", "text": "k" }]);
            let replies = [
                stream(&[halves("a"), halves("b")].concat(), END),
                whole(json!({ "content": parts })),
            ];
            assert_eq!(run(scene, &replies, json!({}), 0).0["answer"], "ok");
            assert_eq!(
                ["a", "b"].map(|id| scene.read(&format!("out/{index}/new/{id}"))),
                ["a", "b"]
            );
        }
    });
}

#[test]
fn an_unfinished_or_refused_reply_is_not_completed() {
    each_user(|scene| {
        let ending = |reason| {
            reply(
                json!({ "choices": [{ "message": { "content": "half" }, "finish_reason": reason }] }),
            )
        };
        for (response, termination, words) in [
            (ending("content_filter"), "refused", "content_filter"),
            (ending("insufficient_system_resource"), "unfinished", "insufficient"),
            (whole(json!({ "content": null, "refusal": "I won't" })), "refused", "I won't"),
            (
                reply(json!({ "error": { "message": format!("no credit on {KEY}") } })),
                "endpoint_error",
                "no credit on <key>",
            ),
        ] {
            let validator = run(scene, &[response], json!({}), 1).0["validator"].take();
            assert_eq!(validator["termination_reason"], termination);
            assert!(validator["message"].to_string().contains(words), "{validator}");
        }
        run(scene, &[ending("STOP")], json!({}), 0);
    });
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_is_past_the_budget() {
    each_user(|scene| {
        let limited = |after: &str| {
            http(429, "text/plain", "slow down")
                .replace("Retry-After: 0", &format!("Retry-After: {after}"))
        };
        let mut responses = vec![limited("Thu, 01 Jan 1970 00:00:00 GMT"); 5];
        responses.push(says("ok"));
        run(scene, &responses, json!({}), 0);
        for after in ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"] {
            let (summary, endpoint) = run(scene, &[limited(after), says("ok")], json!({}), 1);
            assert!(
                summary.to_string().contains("more than the time budget")
                    && endpoint.requests().len() == 1
            );
        }
    });
}

#[test]
fn the_query_stays_last_and_the_limits_are_sent() {
    each_user(|scene| {
        let endpoint =
            Endpoint::serve(&[calls("read_file", json!({ "path": scene.file("in/a", "") }))]);
        let model = json!({ "endpoint": format!("{}/?api-version=1", endpoint.url), "temperature": 0.5, "seed": 7, "max_tokens": 99 });
        write_workflow(scene, &endpoint, json!({ "model": model, "budget": { "tokens": 10 } }));
        assert_eq!(
            crate::common::agent::agent(scene, "run", 1)["validator"]["termination_reason"],
            "tokens_exhausted"
        );
        let [(head, body), _] = &endpoint.requests()[..] else { panic!("each reply costs 5") };
        assert!(head.starts_with("POST /v1/chat/completions?api-version=1 "), "{head}");
        assert_eq!(
            json!([body["temperature"], body["seed"], body["max_tokens"]]),
            json!([0.5, 7, 99])
        );

        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = json!({ "endpoint": format!("http://{}", silent.local_addr().unwrap()), "timeout_ms": 20 });
        assert!(run(scene, &[], json!({ "model": model }), 1).0.to_string().contains("timeout"));
    });
}

#[test]
fn a_socks_proxy_is_followed() {
    each_user(|scene| {
        let (endpoint, proxy) =
            (Endpoint::serve(&[says("ok")]), TcpListener::bind("127.0.0.1:0").unwrap());
        let (url, upstream) =
            (format!("socks5h://{}", proxy.local_addr().unwrap()), endpoint.address.clone());
        std::thread::spawn(move || {
            let mut client = proxy.accept().unwrap().0;
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 300]).unwrap() > 0);
                client.write_all(answer).unwrap();
            }
            let mut server = TcpStream::connect(upstream).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::io::copy(&mut server, &mut client)
        });
        // Not loopback by its spelling, and so not exempt, yet nothing beyond this host.
        write_workflow(scene, &endpoint, json!({ "model": { "endpoint": "http://0.0.0.0:1/v1" } }));
        Finished::of(command(scene, "run").env("ALL_PROXY", url)).expect_code(0);
        Finished::of(command(scene, "run").env("ALL_PROXY", "gopher://x"))
            .expect_code(3)
            .expect_notice("ALL_PROXY");
    });
}

#[test]
fn the_result_says_who_denied_a_call_and_the_model_learns_nothing_of_the_outside() {
    each_user(|scene| {
        let (secret, ok) = (scene.file("outside/secret", "text"), scene.file("in/ok", "fine"));
        scene.file("in/hidden", "text");
        scene.symlink("in/link", "../outside");
        let sandbox = json!({ "programs": ["/usr/bin/cat"], "forbidden_roots": [scene.path("in/hidden"), scene.path("in/gone")] });
        let heard = |tool, arguments: Value| {
            let changes = json!({ "tools": ["read_file", "run"], "sandbox": sandbox });
            let (summary, endpoint) = run(scene, &[calls(tool, arguments), says("ok")], changes, 0);
            let told = endpoint.requests()[1].1["messages"][2]["content"].to_string();
            (summary["denied"][0]["by"].as_str().unwrap_or("nobody").to_owned(), told)
        };
        for (there, absent) in [
            ("outside/secret", "outside/absent"),
            ("in/hidden", "in/gone"),
            ("in/link/secret", "in/link/absent"),
        ] {
            for path in [there, absent] {
                let path = scene.path(&format!("{path}/x/../../../in/ok"));
                assert_eq!(heard("read_file", json!({ "path": path })).0, "loop", "{path}");
            }
        }
        assert_eq!(
            heard("run", json!({ "argv": ["cat", ok] })),
            ("nobody".into(), "\"fine\"".into())
        );
        assert_eq!(heard("run", json!({ "argv": ["id"] })).0, "loop");
        assert_eq!(heard("write_file", json!({})).0, "loop");
        let (by, told) = heard("run", json!({ "argv": ["cat", secret] }));
        let (_, of_absent) =
            heard("run", json!({ "argv": ["cat", secret.replace("secret", "absent")] }));
        assert_eq!((&*by, told.replace("secret", "absent")), ("sandbox", of_absent));
    });
}
