//! `Renew`.

use super::*;

pub fn renew_extends_only_its_own_live_holds(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    alice.hold("r", "own");
    alice.hold("s", "theirs");
    alice.reserve("r", "recorded");
    alice.write("r", "committed", &["row"]);
    oracle.advance(LEASE - MILLISECOND);
    let items = "own theirs recorded committed own";
    assert_eq!(alice.renew("r", items, LEASE), [true, false, false, false, true]);
    oracle.advance(LEASE - MILLISECOND);
    assert_eq!(alice.check("own theirs recorded committed"), [Pending, New, Duplicate, Duplicate]);
    oracle.advance(MILLISECOND);
    assert_eq!(alice.check("own"), [New]);
}

pub fn renew_never_shortens_a_hold_or_claims_an_item(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    alice.hold("r", "kept forgotten released");
    alice.forget("forgotten", &[]);
    alice.release("r", "released");
    let items = "kept forgotten released unknown";
    assert_eq!(alice.renew("r", items, SECOND), [true, false, false, false]);
    oracle.advance(LEASE - MILLISECOND);
    assert_eq!(alice.check(items), [Pending, New, New, New]);
    oracle.advance(MILLISECOND);
    assert_eq!(alice.renew("r", "kept", LEASE), [false]);
    assert_eq!(alice.count(), 0);
}

pub fn a_renewal_outlives_a_restart(store: Store) {
    let mut oracle = store.serve(&[]);
    oracle.user("alice").hold("r", "a");
    oracle.user("alice").renew("r", "a", 2 * LEASE);
    oracle.advance(LEASE);
    oracle.server.restart_abruptly();
    let expected = if oracle.store.survives_restart { Pending } else { New };
    assert_eq!(oracle.user("alice").check("a"), [expected]);
}

pub fn a_bad_renewal_is_refused(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    for (request, reason) in [
        (RenewRequest { lease: None, ..alice.renewing("r", "a", LEASE) }, "LEASE_INVALID"),
        (alice.renewing("r", "a", 25 * 3600 * SECOND), "LEASE_INVALID"),
        (alice.renewing("", "a", LEASE), "RESERVATION_ID_MISSING"),
        (oracle.user("").renewing("r", "a", LEASE), "USER_INVALID"),
    ] {
        assert_eq!(refusal(alice.try_send(request)), (Code::InvalidArgument, reason.into()));
    }
}
