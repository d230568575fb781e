//! Reads a `Check` or a `CheckAndReserve`. Nearly all requests are these, so their fields are
//! borrowed from the message, where prost would copy each.

use prost::encoding::{self, DecodeContext, decode_key};
use smallvec::SmallVec;

use super::fields;
use super::wire::{self, List, malformed};
use crate::domain::limits::{MAX_ITEMS, MAX_ITEMS_WITH_ORIGINALS};
use crate::domain::{Reason, Reservation, Result};
use crate::oracle::Question;

/// A UUID fits with no allocation.
pub type ReservationId = SmallVec<[u8; 40]>;

/// What a reply takes from its request.
pub struct Echo {
    /// The SHA-1 of each text, if it named texts.
    pub digests: Vec<[u8; 20]>,
    /// Empty for a `Check`, and only then.
    pub reservation_id: ReservationId,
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

pub fn check(bytes: &[u8]) -> Result<(Question, Echo)> {
    parse(bytes, false)
}

pub fn reserve(bytes: &[u8]) -> Result<(Question, Echo)> {
    parse(bytes, true)
}

pub fn streamed(bytes: &[u8]) -> Result<(Question, Echo)> {
    reserve(wire::unwrap_stream_request(bytes)?)
}

fn parse(bytes: &[u8], reserves: bool) -> Result<(Question, Echo)> {
    let mut asked = Asked::default();
    asked.merge(bytes, reserves)?;
    let scope = fields::scope(asked.user.into(), asked.namespace.into())?;
    let window = asked.window.map(fields::window).transpose()?;
    let (limit, condition) = match asked.include_originals {
        true => (MAX_ITEMS_WITH_ORIGINALS, " with include_originals"),
        false => (MAX_ITEMS, ""),
    };
    let fields::Named { keys, digests } =
        fields::named(&asked.hashes, &asked.texts, limit, condition)?;
    let (mut reservation, mut reservation_id) = (None, ReservationId::new());
    if reserves {
        let picked = asked.reservation_id.is_empty().then(random_id).transpose()?;
        let id = picked.as_deref().unwrap_or(asked.reservation_id);
        let owner = fields::owner(id)?;
        let lease_ms = asked.lease.map(fields::lease_ms).transpose()?;
        reservation = Some(Reservation { owner, lease_ms });
        reservation_id = ReservationId::from_slice(id.as_bytes());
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
