//! Plain lines, and the line endings that every format shares.

use super::{Content, InputRecord, Span, utf8};

/// The byte that ends lines: CR if the first line ends in that alone, and otherwise LF.
pub(super) fn newline_of(text: &[u8]) -> u8 {
    let mut from_break = text.iter().skip_while(|byte| !matches!(byte, b'\r' | b'\n')).peekable();
    let starts_with_cr = from_break.peek() == Some(&&b'\r');
    if starts_with_cr && from_break.find(|&&byte| byte != b'\r') != Some(&b'\n') {
        b'\r'
    } else {
        b'\n'
    }
}

/// The first line of `text` with its ending, if all of it has come.
pub(super) fn first_line(text: &[u8], newline: u8, ended: bool) -> Option<&[u8]> {
    match text.iter().position(|&byte| byte == newline) {
        Some(at) => Some(&text[..=at]),
        None => (ended && !text.is_empty()).then_some(text),
    }
}

pub(super) fn count(text: &[u8], newline: u8) -> usize {
    text.iter().filter(|&&byte| byte == newline).count()
}

/// Reads a line whose whole content is the text.
pub(super) fn plain(line: &[u8]) -> Span {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let content = if text.trim_ascii().is_empty() {
        Content::Layout
    } else {
        utf8(text).and_then(|text| InputRecord::from_text(text.to_owned())).into()
    };
    Span::new(line.len(), content)
}
