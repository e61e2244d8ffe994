//! The proxy for an endpoint, by the variables that curl and most other clients follow.

use anyhow::{Context, Result};
use hyper_util::client::proxy::matcher::Matcher;
use ureq::Proxy;
use ureq::http::Uri;

/// ureq's own choice takes no heed of the endpoint's scheme, and passes over a proxy that it can't use.
pub fn for_endpoint(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let named = |name: &str| {
        let names = [name.to_owned(), name.to_uppercase()].into_iter();
        names
            .filter_map(|name| Some((variable(&name).filter(|it| !it.trim().is_empty())?, name)))
            .next()
    };
    // A proxy would be sent a local model's conversation in the clear.
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host.parse().map_or(host == "localhost", |it: std::net::IpAddr| it.is_loopback());
    let exempt = named("no_proxy").unwrap_or_default().0;
    let is_exempt = exempt.trim() == "*"
        || Matcher::builder().all("http://proxy").no(exempt).build().intercept(url).is_none();
    let chosen = named(&format!("{}_proxy", url.scheme_str().unwrap_or_default()))
        .or_else(|| named("all_proxy"));
    let Some((address, name)) = chosen.filter(|_| !is_local && !is_exempt) else { return Ok(None) };
    // The address is not quoted, since it may hold a password.
    let unusable = || {
        format!(
            "{name} names no proxy that can be used; write an http, https, socks5 or socks5h URL"
        )
    };
    Proxy::new(address.trim()).ok().with_context(unusable).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_comes_before_all_and_no_proxy_before_both() {
        let chosen = |url: &str, variables: &[(&str, &str)]| {
            let variable =
                |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            let proxy = for_endpoint(&url.parse().unwrap(), variable).map_err(|it| it.to_string());
            proxy.map(|it| it.map_or("direct".to_owned(), |it| it.host().to_owned()))
        };
        let set = [
            ("HTTPS_PROXY", "secure:1"),
            ("all_proxy", "socks5://rest:1"),
            ("NO_PROXY", "a.test, 10.0.0.0/8"),
        ];
        for (url, proxy) in [
            ("https://b.test", "secure"),
            ("http://b.test", "rest"),
            ("https://api.a.test", "direct"),
            ("https://beta.test", "secure"),
            ("http://10.1.2.3", "direct"),
            ("http://[::1]", "direct"),
        ] {
            assert_eq!(chosen(url, &set).as_deref(), Ok(proxy), "{url}");
        }
        assert_eq!(chosen("https://b.test", &[("HTTP_PROXY", "plain:1")]).as_deref(), Ok("direct"));
        assert!(
            chosen("https://b.test", &[("ALL_PROXY", "ftp://x")])
                .unwrap_err()
                .starts_with("ALL_PROXY")
        );
    }
}
