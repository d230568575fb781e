//! Keeps a user's text from controlling the terminal.

/// Escapes what would move the cursor, start an escape sequence or reorder the line.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_terminal_control(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// JSON itself escapes only the controls below U+0020.
pub fn printable_json(json: &serde_json::Value) -> String {
    let mut escaped = String::new();
    for c in json.to_string().chars() {
        if is_terminal_control(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn is_terminal_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
