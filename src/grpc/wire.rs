//! Decodes requests without building their lists of items.
//!
//! prost would allocate a string for each item before anything could count them, so 16 MiB of
//! empty items would take 200 MB. Here the lists are counted and borrowed, and prost reads the rest.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use smallvec::SmallVec;

use crate::domain::limits::MAX_ITEMS;
use crate::domain::{Error, Reason, Result};

/// The elements of one repeated field.
#[derive(Default)]
pub struct List<'a> {
    /// At most [`MAX_ITEMS`] of them.
    pub elements: SmallVec<[&'a [u8]; 1]>,
    /// How many the request has.
    pub count: usize,
}

impl<'a> List<'a> {
    /// Takes the value of a field off the front of `bytes`.
    #[inline]
    pub fn take_element(
        &mut self,
        bytes: &mut &'a [u8],
        number: u32,
        kind: WireType,
    ) -> Result<()> {
        let element = take_delimited(bytes, number, kind)?;
        if self.count == 1 {
            // Digests are all of one length, so one tells how many can follow.
            self.elements.reserve_exact((bytes.len() / (element.len() + 2) + 1).min(MAX_ITEMS));
        }
        self.count += 1;
        if self.count <= MAX_ITEMS {
            self.elements.push(element);
        }
        Ok(())
    }
}

/// Decodes a message, apart from the repeated fields with these numbers.
pub fn decode<M: Message + Default, const N: usize>(
    mut bytes: &[u8],
    list_numbers: [u32; N],
) -> Result<(M, [List<'_>; N])> {
    let mut message = M::default();
    let mut lists: [List; N] = std::array::from_fn(|_| List::default());
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
        match list_numbers.iter().position(|&list_number| list_number == number) {
            Some(at) => lists[at].take_element(&mut bytes, number, wire_type)?,
            None => (message.merge_field(number, wire_type, &mut bytes, DecodeContext::default()))
                .map_err(malformed)?,
        }
    }
    Ok((message, lists))
}

/// The encoded request inside a stream's message. A missing one is empty.
pub fn unwrap_stream_request(mut bytes: &[u8]) -> Result<&[u8]> {
    let mut request = None;
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
        if number != 1 {
            skip_field(wire_type, number, &mut bytes, DecodeContext::default())
                .map_err(malformed)?;
        } else if request.replace(take_delimited(&mut bytes, number, wire_type)?).is_some() {
            return Err(malformed("request is given twice"));
        }
    }
    Ok(request.unwrap_or_default())
}

#[cold]
pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Reason::RequestMalformed.because(format!("the request is malformed: {cause}"))
}

/// Takes the value of a string or message field off the front of `bytes`.
#[inline]
pub fn take_delimited<'a>(
    bytes: &mut &'a [u8],
    number: u32,
    wire_type: WireType,
) -> Result<&'a [u8]> {
    if wire_type != WireType::LengthDelimited {
        return Err(malformed(format_args!("field {number} has the wire type {wire_type:?}")));
    }
    let length = decode_varint(bytes).map_err(malformed)?;
    usize::try_from(length)
        .ok()
        .and_then(|length| bytes.split_off(..length))
        .ok_or_else(|| malformed(format_args!("field {number} runs past the end")))
}
