//! When to try a request again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;
use ureq::http::HeaderMap;

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A rate limit is often by the minute, which these pauses add up to.
const RATE_RETRIES: u32 = 6;
const FIRST_RATE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub struct Advice {
    pub is_rate_limit: bool,
    pub retry_after: Option<Duration>,
}

impl Advice {
    /// None if it has been tried often enough.
    pub fn pause(self, failures: u32) -> Option<Duration> {
        let (retries, first) = if self.is_rate_limit {
            (RATE_RETRIES, FIRST_RATE_PAUSE)
        } else {
            (RETRIES, FIRST_PAUSE)
        };
        // So that clients that failed together don't come back together.
        let spread = 1.0 + (RandomState::new().hash_one(()) % 250) as f64 / 1000.0;
        (failures < retries)
            .then(|| self.retry_after.unwrap_or_else(|| (first * (1 << failures)).mul_f64(spread)))
    }
}

/// `Retry-After` in seconds or as a date, or the finer header that some providers add.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let date = |name| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(name)?).ok();
    // By the server's clock, if it tells it.
    let until = || {
        Some(
            date("retry-after")?
                .duration_since(date("date").unwrap_or(now))
                .try_into()
                .unwrap_or_default(),
        )
    };
    number("retry-after-ms", 1e-3).or_else(|| number("retry-after", 1.0)).or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_form_is_read() {
        let read = |value: &str| {
            let headers =
                HeaderMap::from_iter([("retry-after".parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, "2026-01-01T00:00:00Z".parse().unwrap()).map(|it| it.as_millis())
        };
        assert_eq!(
            [read("120"), read("1.5"), read("-1"), read("soon")],
            [Some(120_000), Some(1500), None, None]
        );
        assert_eq!(read("Thu, 01 Jan 2026 00:00:07 GMT"), Some(7000));
        assert_eq!(read("Wed, 31 Dec 2025 00:00:00 GMT"), Some(0));
    }

    #[test]
    fn with_no_advice_a_rate_limit_is_waited_out_for_a_minute() {
        let advice = Advice { is_rate_limit: true, retry_after: None };
        let pauses: Vec<_> = (0..).map_while(|failures| advice.pause(failures)).collect();
        assert!(
            pauses.is_sorted() && (63..80).contains(&pauses.iter().sum::<Duration>().as_secs())
        );
    }
}
