//! Text from cases and subjects is untrusted: these keep it inert where it is shown.

/// Spells out control and direction-changing characters, keeping newlines and tabs.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// [`printable`], with newlines spelt out too, and all other white space as it is.
pub fn unbroken(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// JSON that is safe on a terminal, and still the same JSON.
pub fn printable_json(value: &serde_json::Value) -> String {
    let escape = |c: char| match c {
        _ if is_unsafe(c) => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    format!("{value:#}").chars().map(escape).collect()
}

fn is_unsafe(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && c != '\n' && c != '\t')
}

/// [`printable`], with every run of white space as one blank.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// [`one_line`], cut to `limit` characters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let line = one_line(text);
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// A command as a POSIX shell would need it typed.
pub fn shell_line<S: AsRef<str>>(argv: &[S]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(argv.iter().map(AsRef::as_ref)).expect("only a NUL can be refused")
}

/// Deno colours its errors unless it gets a variable that a sandbox may keep from it.
pub fn without_colours(text: &str) -> std::borrow::Cow<'_, str> {
    static COLOUR: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid")
    });
    COLOUR.replace_all(text, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_stay_text() {
        assert_eq!(printable("a\x1b[2J\r\u{202e}\n"), "a\\u{1b}[2J\\u{d}\\u{202e}\n");
        assert_eq!(excerpt("é  é\né", 3), "é é…");
    }

    #[test]
    fn shell_words_are_quoted() {
        assert_eq!(shell_line(&["a/b", "", "$(x) 'y'"]), r#"a/b '' '$(x) '"'y'""#);
    }
}
