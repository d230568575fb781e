//! Finds where JSON records begin and end, without holding more than one of them.

use super::{Columns, Content, RowError, Span, json_record, without_bom};

/// Reads one line of JSON Lines.
pub(super) fn line(line: &[u8], columns: &Columns) -> Span {
    let content = match without_bom(line).trim_ascii() {
        [] => Content::Layout,
        value => json_record::parse(value, columns).into(),
    };
    Span::new(line.len(), content)
}

/// Reads one of a series of values that each take several lines, as `jq` prints them.
pub(super) fn next_value(text: &[u8], ended: bool, columns: &Columns) -> Option<Span> {
    let start = skip_space(text, 0);
    if start > 0 {
        return Some(Span::new(start, Content::Layout));
    }
    let end = value_len(text, ended)?;
    let ending = [&b"\n"[..], b"\r\n"].into_iter().find(|ending| text[end..].starts_with(ending));
    let content = json_record::parse(&text[..end], columns).into();
    Some(Span::new(end + ending.map_or(0, <[u8]>::len), content))
}

/// Whether the first value is laid out over several lines, and not merely broken off.
pub(super) fn starts_with_long_value(text: &[u8]) -> bool {
    let first_len = text.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
    let (first, rest) = text.split_at(first_len.unwrap_or(text.len()));
    let first = first.trim_ascii();
    first == b"{"
        || (value_len(first, false).is_none()
            && !rest.trim_ascii_start().starts_with(b"{\"")
            && matches!(first.last(), Some(b',' | b'{' | b'[')))
}

/// How far a JSON array has been read.
pub(super) enum ArrayParser {
    Before,
    Inside,
    After,
}

impl ArrayParser {
    /// The fragment at the start of `text`, if all of it has come.
    pub fn scan(&mut self, text: &[u8], ended: bool, columns: &Columns) -> Option<Span> {
        let start = skip_space(text, 0);
        match self {
            Self::Before => {
                *self = Self::Inside;
                Some(Span::new(start + 1, Content::Layout))
            }
            Self::Inside => self.element(text, ended, columns),
            Self::After if start > 0 => Some(Span::new(start, Content::Layout)),
            Self::After => match (text.first()?, text[1..].trim_ascii_start().first()) {
                (b'[', None) if !ended => None,
                // Pages of objects may follow each other. Arrays of strings may be rows instead.
                (b'[', Some(b'{' | b']')) => {
                    *self = Self::Inside;
                    Some(Span::new(1, Content::Layout))
                }
                _ => Some(Span::new(0, Content::Invalid(RowError::AfterArray))),
            },
        }
    }

    fn element(&mut self, text: &[u8], ended: bool, columns: &Columns) -> Option<Span> {
        let separator_len = separator_len(text);
        let start = skip_space(text, separator_len);
        let (len, content) = match text.get(start) {
            None if !ended => return None,
            None => {
                *self = Self::After;
                (0, Content::Invalid(RowError::UnclosedArray))
            }
            Some(b']') => {
                *self = Self::After;
                (1, Content::Layout)
            }
            Some(_) => {
                let len = value_len(&text[start..], ended)?;
                (len, json_record::parse(&text[start..][..len], columns).into())
            }
        };
        Some(Span { len: start + len, separator_len, start, content })
    }
}

/// The length of `text` up to and with its leading comma, or 0 if it has none.
pub(super) fn separator_len(text: &[u8]) -> usize {
    let at = skip_space(text, 0);
    if text.get(at) == Some(&b',') { at + 1 } else { 0 }
}

fn skip_space(text: &[u8], from: usize) -> usize {
    text.len() - text[from..].trim_ascii_start().len()
}

/// The length of the value that starts `text`, judged by its quotes and brackets alone.
fn value_len(text: &[u8], ended: bool) -> Option<usize> {
    let cut_short = ended.then_some(text.len());
    if !matches!(text.first()?, b'{' | b'[' | b'"') {
        let end = text[1..].iter().position(|byte| matches!(byte, b',' | b']' | b'\r' | b'\n'));
        return end.map(|len| len + 1).or(cut_short);
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (at, byte) in text.iter().enumerate() {
        match (in_string, byte) {
            (true, _) if escaped => escaped = false,
            (true, b'\\') => escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'{' | b'[') => depth += 1,
            (false, b'}' | b']') => depth -= 1,
            _ => {}
        }
        if depth == 0 && !in_string {
            return Some(at + 1);
        }
    }
    cut_short
}
