//! Writes the reply to a `Check` or a `CheckAndReserve`. A verdict takes one byte, so the lists that
//! every reply has are written straight out. prost writes the fields that few have.

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use crate::domain::{Original, Verdict};
use crate::oracle::Judgement;
use crate::proto;

const KEEP: u32 = 1;
const VERDICTS: u32 = 2;
const RESERVATION_ID: u32 = 3;
/// In a stream's message.
const RESPONSE: u32 = 1;

/// A reply that is ready to be written.
pub struct Judged<'a> {
    judgement: &'a Judgement,
    reservation_id: &'a [u8],
    rare_fields: Vec<u8>,
}

impl<'a> Judged<'a> {
    /// The reply to a `Check` if `reservation_id` is empty.
    #[inline]
    pub fn new(judgement: &'a Judgement, digests: &[[u8; 20]], reservation_id: &'a str) -> Self {
        let is_plain = digests.is_empty()
            && judgement.originals.is_empty()
            && judgement.applied_window.is_none();
        let rare_fields = if is_plain {
            Vec::new()
        } else {
            rare_fields(judgement, digests, reservation_id.is_empty())
        };
        Self { judgement, reservation_id: reservation_id.as_bytes(), rare_fields }
    }

    pub fn encoded_len(&self) -> usize {
        2 * field_len(self.judgement.verdicts.len())
            + field_len(self.reservation_id.len())
            + self.rare_fields.len()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let verdicts = &self.judgement.verdicts[..];
        begin_field(out, KEEP, verdicts.len());
        out.extend(verdicts.iter().map(|&verdict| u8::from(self.judgement.keeps(verdict))));
        begin_field(out, VERDICTS, verdicts.len());
        out.extend(verdicts.iter().map(|&verdict| number_of(verdict) as u8));
        begin_field(out, RESERVATION_ID, self.reservation_id.len());
        out.extend_from_slice(self.reservation_id);
        if !self.rare_fields.is_empty() {
            out.extend_from_slice(&self.rare_fields);
        }
    }

    /// As a `CheckAndReserveStreamResponse`.
    pub fn encode_streamed(&self, out: &mut Vec<u8>) {
        begin_field(out, RESPONSE, self.encoded_len());
        self.encode(out);
    }
}

/// An empty field is left out, and a key takes one byte.
fn field_len(length: usize) -> usize {
    if length == 0 { 0 } else { 1 + encoded_len_varint(length as u64) + length }
}

#[inline]
fn begin_field(out: &mut Vec<u8>, number: u32, length: usize) {
    match length {
        0 => {}
        // One byte each, which prost would take several times as long over.
        1..128 => out.extend([(number << 3) as u8 | WireType::LengthDelimited as u8, length as u8]),
        _ => {
            encode_key(number, WireType::LengthDelimited, out);
            encode_varint(length as u64, out);
        }
    }
}

fn rare_fields(judgement: &Judgement, digests: &[[u8; 20]], is_check: bool) -> Vec<u8> {
    let original = |(place, original): &(usize, Original)| proto::Original {
        index: *place as u32,
        record_time: Some(prost_types::Timestamp { seconds: original.time_secs.into(), nanos: 0 }),
        receipt: original.receipt.as_deref().unwrap_or_default().to_owned(),
    };
    let hashes = digests.iter().map(hex::encode).collect();
    let originals = judgement.originals.iter().map(original).collect();
    let applied_window = judgement.applied_window.and_then(|window| window.try_into().ok());
    if is_check {
        proto::CheckResponse { hashes, originals, applied_window, ..Default::default() }
            .encode_to_vec()
    } else {
        proto::CheckAndReserveResponse { hashes, originals, applied_window, ..Default::default() }
            .encode_to_vec()
    }
}

fn number_of(verdict: Verdict) -> proto::Verdict {
    match verdict {
        Verdict::New => proto::Verdict::New,
        Verdict::Duplicate => proto::Verdict::Duplicate,
        Verdict::Repeated => proto::Verdict::Repeated,
        Verdict::Pending => proto::Verdict::Pending,
    }
}
