//! A set of numbers as text, such as `0-41,43`.

/// The numbers must rise.
pub fn write(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers = Vec::from_iter(numbers);
    let ranges = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}

/// `None` unless they rise, and are all below `end`.
pub fn read(text: &str, end: usize) -> Option<Vec<usize>> {
    let mut numbers = Vec::new();
    for range in text.split(',').filter(|_| !text.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last >= end || numbers.last() >= Some(&first) {
            return None;
        }
        numbers.extend(first..=last);
    }
    Some(numbers)
}
