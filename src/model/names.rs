//! Ids as names of files. A results file may have been edited, so no id is used as it is.

use super::digest;

const LONGEST: usize = 120;

/// Two levels, `SLUG/NAME`.
pub fn case_path(id: &str) -> String {
    match id.split_once('/') {
        Some((slug, name)) => format!("{}/{}", component(slug), component(name)),
        None => format!("~/{}", component(id)),
    }
}

/// Where a cell's bundle is in an output folder.
pub fn bundle(run: &str, case: &str, competitor: &str) -> String {
    format!("cells/{}/{}/{}", run_name(run), case_path(case), component(competitor))
}

/// Where a run's adapters and recipes are in an output folder.
pub fn run_folder(run: &str) -> String {
    format!("runs/{}", run_name(run))
}

pub fn new_run_id(now: jiff::Timestamp) -> String {
    let unique = super::digest::of_value(&(now.as_nanosecond().to_string(), std::process::id()));
    format!("{}-{}", now.strftime("%Y%m%dT%H%M%SZ"), &unique[..8])
}

/// Whether it has the form `20260131T120000Z-0123abcd`.
pub fn is_run_id(text: &str) -> bool {
    const FORM: &[u8] = b"99999999T999999Z-ffffffff";
    let fits = |(byte, form): (u8, &u8)| match form {
        b'9' => byte.is_ascii_digit(),
        b'f' => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
        _ => byte == *form,
    };
    text.len() == FORM.len() && text.bytes().zip(FORM).all(fits)
}

fn run_name(run: &str) -> String {
    if is_run_id(run) { run.to_owned() } else { component(run) }
}

pub fn component(text: &str) -> String {
    restricted(text, "-_.@+=,", '~')
}

/// `text` itself if it is plain. Otherwise its plain part and a digest, joined by a character that
/// no plain name has, so that names stay distinct even where the file system ignores case.
pub fn restricted(text: &str, punctuation: &str, joint: char) -> String {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || punctuation.contains(c);
    if (1..=LONGEST).contains(&text.len()) && text.chars().all(plain) && !text.starts_with('.') {
        return text.to_owned();
    }
    let kept = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let stem: String = text.chars().take(LONGEST).map(kept).collect();
    format!("{}{joint}{}", stem.trim_matches('-'), &digest::of_bytes(text.as_bytes())[..12])
}
