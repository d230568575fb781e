//! Finds an input's encoding, and turns it into UTF-8 while keeping the original bytes.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{ReadError, RowError};

/// U+FEFF in UTF-8. Joining files leaves it at the start of later lines too.
pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, RowError> {
    str::from_utf8(bytes).map_err(|_| RowError::Encoding)
}

/// How files that are not text begin, and what to do about them.
const NOT_TEXT: [(&[u8], &str); 7] = [
    (b"\xFF\xFE\0\0", "UTF-32; save it as UTF-8 or UTF-16"),
    (b"\0\0\xFE\xFF", "UTF-32; save it as UTF-8 or UTF-16"),
    (b"\x1F\x8B", "a gzip file; pipe it through `gzip -dc`"),
    (b"\x28\xB5\x2F\xFD", "a zstd file; pipe it through `zstd -dc`"),
    (b"PK\x03\x04", "a workbook or a zip archive; save it as CSV, or unpack it"),
    (b"\xD0\xCF\x11\xE0", "a workbook; save it as CSV"),
    (b"PAR1\x15", "a Parquet file; export it as CSV or JSON Lines"),
];

/// Looks up an encoding by a label such as `windows-1252`.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes())
        // Leaving a record out would corrupt an encoding that shifts between states.
        .filter(|found| found.is_ascii_compatible() || [UTF_16LE, UTF_16BE].contains(found))
        .ok_or("expected a name such as utf-8, utf-16le, windows-1252, gbk or shift_jis")
}

/// Whether `head` is long enough for [`sniff`]. A short first line on a live pipe is.
pub(super) fn can_sniff(head: &[u8]) -> bool {
    head.len() >= 5 || (head.len() >= 2 && head.ends_with(b"\n"))
}

/// The encoding of an input that starts with `head`. A byte-order mark outranks `given`.
pub(super) fn sniff(
    head: &[u8],
    given: Option<&'static Encoding>,
) -> Result<&'static Encoding, ReadError> {
    if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(ReadError::NotText(what));
    }
    let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
    Ok(marked.or(given).unwrap_or(match head {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }))
}

/// Decodes to UTF-8, and later hands back the bytes from which each stretch of text came.
pub(super) struct Transcoder {
    decoder: Decoder,
    /// Goes over the same bytes again as text is taken, to find where a stretch ends in them.
    offset_decoder: Decoder,
    originals: Vec<u8>,
    taken: usize,
    /// What the offset decoder has decoded beyond the text taken so far.
    decoded_ahead: Vec<u8>,
}

impl Transcoder {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self {
            decoder: encoding.new_decoder_without_bom_handling(),
            offset_decoder: encoding.new_decoder_without_bom_handling(),
            originals: Vec::new(),
            taken: 0,
            decoded_ahead: Vec::new(),
        }
    }

    /// Appends the UTF-8 form of `bytes` to `text`.
    pub fn push(&mut self, bytes: &[u8], is_last: bool, text: &mut Vec<u8>) {
        self.originals.drain(..std::mem::take(&mut self.taken));
        self.originals.extend_from_slice(bytes);
        decode(&mut self.decoder, bytes, is_last, text);
    }

    /// The original of the next `len` bytes of text.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let start = self.taken;
        while self.decoded_ahead.len() < len && self.taken < self.originals.len() {
            // A byte gives at most three, so a step of this size cannot pass the end.
            let step = ((len - self.decoded_ahead.len()) / 4).max(1);
            let end = (self.taken + step).min(self.originals.len());
            decode(
                &mut self.offset_decoder,
                &self.originals[self.taken..end],
                false,
                &mut self.decoded_ahead,
            );
            self.taken = end;
        }
        self.decoded_ahead.drain(..len.min(self.decoded_ahead.len()));
        self.originals[start..self.taken].to_vec()
    }
}

/// Marks malformed input with a byte that is not UTF-8. U+FFFD would make different texts equal.
fn decode(decoder: &mut Decoder, mut bytes: &[u8], is_last: bool, text: &mut Vec<u8>) {
    let mut buffer = [0; 512];
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut buffer, is_last);
        text.extend_from_slice(&buffer[..written]);
        bytes = &bytes[read..];
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(0xFF),
        }
    }
}
