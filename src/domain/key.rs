//! The stored forms of a digest and of a reservation's id.
//!
//! Both are written to disk and to Valkey, so the way they are derived must never change.

use sha1::{Digest, Sha1};
use siphasher::sip128::SipHasher13;

const DIGEST_HASH_KEY: &[u8; 16] = b"dedup-oracle/key";
const OWNER_HASH_KEY: &[u8; 16] = b"dedup-oracle/own";

/// An item as it is stored: 128 bits that depend on every bit of its digest, and on its length.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Key(pub [u8; 16]);

impl Key {
    /// The key of a binary digest. Cutting or folding would merge digests that callers made
    /// from counters, so it is hashed again.
    pub fn of_digest(digest: &[u8]) -> Self {
        Self(SipHasher13::new_with_key(DIGEST_HASH_KEY).hash(digest).as_bytes())
    }

    /// The key of an MD5, SHA-1 or SHA-256 digest in hex of either case.
    pub fn of_hex(hex: &[u8]) -> Option<Self> {
        match hex.len() {
            32 => decode_hex::<32, 16>(hex).map(|digest| Self::of_digest(&digest)),
            40 => decode_hex::<40, 20>(hex).map(|digest| Self::of_digest(&digest)),
            64 => decode_hex::<64, 32>(hex).map(|digest| Self::of_digest(&digest)),
            _ => None,
        }
    }
}

/// 64 bits drawn from a reservation's id. Aligned, it is copied as one word.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[repr(align(8))]
pub struct Owner(pub [u8; 8]);

impl Owner {
    /// The owner that a reservation's id stands for.
    pub fn of_id(reservation_id: &str) -> Self {
        let hash = SipHasher13::new_with_key(OWNER_HASH_KEY).hash(reservation_id.as_bytes());
        Self(hash.h1.to_le_bytes())
    }
}

/// The digest that a text stands for.
pub fn sha1(text: &[u8]) -> [u8; 20] {
    Sha1::digest(text).into()
}

/// Fixed lengths and no branches let the compiler use vector instructions. The `hex` crate
/// branches on each digit, which costs more than the lookup that follows.
fn decode_hex<const DIGITS: usize, const BYTES: usize>(hex: &[u8]) -> Option<[u8; BYTES]> {
    let hex: &[u8; DIGITS] = hex.try_into().ok()?;
    let mut nibbles = [0; DIGITS];
    let mut invalid = 0;
    for (nibble, &digit) in nibbles.iter_mut().zip(hex) {
        let is_number = digit.wrapping_sub(b'0') < 10;
        let is_letter = (digit | 0x20).wrapping_sub(b'a') < 6;
        invalid |= u8::from(!(is_number | is_letter));
        *nibble = (digit & 0x0f) + if is_letter { 9 } else { 0 };
    }
    let pairs = nibbles.as_chunks::<2>().0;
    let digest = std::array::from_fn(|at| {
        let pair = u16::from_le_bytes(pairs[at]);
        (pair << 4 | pair >> 8) as u8
    });
    (invalid == 0).then_some(digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_is_read_as_the_hex_crate_reads_it() {
        for length in [32, 40, 64] {
            for (at, byte) in (0..length).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut digits = b"0123456789abcDEF".repeat(4)[..length].to_vec();
                digits[at] = byte;
                let expected = hex::decode(&digits).ok().map(|digest| Key::of_digest(&digest));
                assert_eq!(Key::of_hex(&digits), expected, "byte {byte} at {at}");
            }
        }
    }
}
