//! Reads a `Check` or a `CheckAndReserve`. Nearly all requests are these, so their fields are
//! borrowed from the message, where prost would copy each.

use std::borrow::Cow;

use prost::encoding::{self, DecodeContext, decode_key};

use super::fields;
use super::wire::{self, List, malformed};
use crate::domain::limits::{MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS};
use crate::domain::{Reason, Reservation, Result};
use crate::oracle::Question;

/// What a reply takes from its request.
pub struct Echo<'a> {
    /// The SHA-1 of each text, if it named texts.
    pub digests: Vec<[u8; 20]>,
    /// Empty for a `Check`, and only then.
    pub reservation_id: Cow<'a, str>,
}

#[derive(Default)]
struct Asked<'a> {
    user: &'a str,
    hashes: List<'a>,
    texts: List<'a>,
    namespace: &'a str,
    window: Option<prost_types::Duration>,
    lease: Option<prost_types::Duration>,
    reservation_id: &'a str,
    include_originals: bool,
}

pub fn check(bytes: &[u8]) -> Result<(Question, Echo<'static>)> {
    parse(bytes, false).map(owned)
}

pub fn reserve(bytes: &[u8]) -> Result<(Question, Echo<'static>)> {
    parse(bytes, true).map(owned)
}

#[inline(always)]
pub fn streamed(bytes: &[u8]) -> Result<(Question, Echo<'_>)> {
    parse(wire::unwrap_stream_request(bytes)?, true)
}

/// The same, free of its message.
pub fn owned((question, echo): (Question, Echo)) -> (Question, Echo<'static>) {
    let Echo { digests, reservation_id } = echo;
    (question, Echo { digests, reservation_id: reservation_id.into_owned().into() })
}

// Inlined, its result is built in place. Copying it costs as much as the parse.
#[inline(always)]
fn parse(bytes: &[u8], reserves: bool) -> Result<(Question, Echo<'_>)> {
    let mut asked = Asked::default();
    asked.merge(bytes, reserves)?;
    let scope = fields::scope(asked.user, asked.namespace)?;
    let window = asked.window.map(fields::window).transpose()?;
    let (limit, condition) = match asked.include_originals {
        true => (MAX_ITEMS_WITH_ORIGINALS, " with include_originals"),
        false => (MAX_ITEMS, ""),
    };
    let fields::Named { keys, digests } =
        fields::named(&asked.hashes, &asked.texts, limit, condition)?;
    let (mut reservation, mut reservation_id) = (None, Cow::from(asked.reservation_id));
    if reserves {
        if reservation_id.is_empty() {
            reservation_id = random_id()?.into();
        }
        let owner = fields::owner(&reservation_id)?;
        let lease_ms = asked.lease.map(fields::lease_ms).transpose()?;
        reservation = Some(Reservation { owner, lease_ms });
    }
    let include_originals = asked.include_originals;
    let question = Question { scope, keys, window, include_originals, reservation };
    Ok((question, Echo { digests, reservation_id }))
}

impl<'a> Asked<'a> {
    fn merge(&mut self, mut bytes: &'a [u8], reserves: bool) -> Result<()> {
        let (bytes, context) = (&mut bytes, DecodeContext::default);
        while !bytes.is_empty() {
            let (number, kind) = decode_key(bytes).map_err(malformed)?;
            let text = |name, bytes: &mut &'a [u8]| {
                fields::text(name, wire::take_delimited(bytes, number, kind)?)
            };
            let duration = |field: &mut Option<_>, bytes: &mut &[u8]| {
                encoding::message::merge(kind, field.get_or_insert_default(), bytes, context())
                    .map_err(malformed)
            };
            match (number, reserves) {
                (1, _) => self.user = text("user", bytes)?,
                (2, _) => self.hashes.take_element(bytes, number, kind)?,
                (3, _) => self.texts.take_element(bytes, number, kind)?,
                (4, _) => self.namespace = text("namespace", bytes)?,
                (5, _) => duration(&mut self.window, bytes)?,
                (6, true) => duration(&mut self.lease, bytes)?,
                (7, true) => self.reservation_id = text("reservation_id", bytes)?,
                (8, true) | (6, false) => {
                    encoding::bool::merge(kind, &mut self.include_originals, bytes, context())
                        .map_err(malformed)?;
                }
                _ => encoding::skip_field(kind, number, bytes, context()).map_err(malformed)?,
            }
        }
        Ok(())
    }
}

fn random_id() -> Result<String> {
    let mut bits = [0; 16];
    getrandom::fill(&mut bits).map_err(|error| {
        Reason::StoreUnavailable.because(format!("cannot pick a reservation_id: {error}"))
    })?;
    Ok(hex::encode(bits))
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::proto::{CheckAndReserveRequest, CheckRequest};

    #[test]
    fn a_damaged_request_is_read_as_prost_reads_it() {
        let seconds = |seconds| Some(prost_types::Duration { seconds, nanos: 5 });
        let once = CheckAndReserveRequest {
            user: "änn".into(),
            hashes: vec!["a".into(), String::new()],
            texts: vec!["b".into()],
            namespace: "n".into(),
            window: seconds(300),
            lease: seconds(9),
            reservation_id: "id".into(),
            include_originals: true,
        };
        let (twice, mut rng) = (once.encode_to_vec().repeat(2), fastrand::Rng::with_seed(1));
        let mut read_count = 0;
        for _ in 0..5000 {
            let mut bytes = twice[..rng.usize(1..=twice.len())].to_vec();
            *rng.choice(&mut bytes).unwrap() = rng.u8(..) >> rng.u8(..3);
            let reserve = CheckAndReserveRequest::decode(&bytes[..]).ok();
            assert_eq!(read(&bytes, true), reserve, "{bytes:?}");
            read_count += usize::from(reserve.is_some());
            let check = read(&bytes, false).map(|it| CheckRequest {
                user: it.user,
                hashes: it.hashes,
                texts: it.texts,
                namespace: it.namespace,
                window: it.window,
                include_originals: it.include_originals,
            });
            assert_eq!(check, CheckRequest::decode(&bytes[..]).ok(), "{bytes:?}");
        }
        assert!(read_count > 200, "{read_count}");
    }

    fn read(bytes: &[u8], reserves: bool) -> Option<CheckAndReserveRequest> {
        let mut asked = Asked::default();
        asked.merge(bytes, reserves).ok()?;
        let strings = |list: List| -> Option<Vec<String>> {
            list.elements.iter().map(|it| String::from_utf8(it.to_vec()).ok()).collect()
        };
        Some(CheckAndReserveRequest {
            user: asked.user.into(),
            hashes: strings(asked.hashes)?,
            texts: strings(asked.texts)?,
            namespace: asked.namespace.into(),
            window: asked.window,
            lease: asked.lease,
            reservation_id: asked.reservation_id.into(),
            include_originals: asked.include_originals,
        })
    }
}
