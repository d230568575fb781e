//! The limits on a whole local store. On Valkey, `maxmemory` takes their place.

use super::driver::*;
use super::memory;

fn exhausted(reason: &str) -> (Code, String) {
    (Code::ResourceExhausted, reason.into())
}

#[test]
fn the_entry_limit_refuses_a_whole_call_and_evicts_nothing() {
    let oracle = memory().serve(&["--max-entries", "3"]);
    let (alice, bob) = (oracle.user("alice"), oracle.user("bob"));
    alice.hold("r", "a b");
    assert_eq!(refusal(bob.try_send(bob.reserving("", "a b"))), exhausted("ENTRY_LIMIT"));
    assert_eq!(bob.reserve("", "b"), [New]);
    assert_eq!(alice.commit("r", "a", &[]), [Committed]);
    assert_eq!(alice.reserve("", "a b"), [Duplicate, Pending]);
    oracle.advance(LEASE);
    oracle.server.sweep();
    assert_eq!(bob.reserve("", "a b"), [New, Duplicate]);
}

#[test]
fn the_user_limit_counts_only_users_with_entries() {
    let oracle = memory().serve(&["--max-users", "1"]);
    let (alice, bob) = (oracle.user("alice"), oracle.user("bob"));
    alice.reserve("", "a");
    for newcomer in [&bob, &alice.within("notes")] {
        assert_eq!(refusal(bob.try_send(newcomer.reserving("", "a"))), exhausted("USER_LIMIT"));
        assert_eq!(newcomer.check("a"), [New]);
    }
    assert_eq!(alice.reserve("", "b"), [New]);
    alice.forget_user(true);
    assert_eq!(bob.reserve("", "a"), [New]);
    oracle.advance(WINDOW);
    oracle.server.sweep();
    assert_eq!(alice.reserve("", "a"), [New]);
}

#[test]
fn at_the_receipt_limit_holds_are_committed_and_no_more_are_granted() {
    let oracle = memory().serve(&["--max-receipt-bytes", "10"]);
    let (alice, full) = (oracle.user("alice"), exhausted("RECEIPT_BYTES_LIMIT"));
    alice.hold("r", "a b c");
    assert_eq!(alice.commit("r", "a b", &["123456", "12345"]), [Committed, Committed]);
    assert_eq!(refusal(alice.try_send(alice.holding("s", "d", LEASE))), full);
    assert_eq!(alice.hold("r", "a c"), [Duplicate, New]);
    assert_eq!(alice.commit("r", "c", &["123"]), [Committed]);
    assert_eq!(alice.originals("c")[0].2, "123");

    // A record that was made in one step has no such promise, and is stored as it is.
    assert_eq!(alice.reserve("s", "d"), [New]);
    assert_eq!(refusal(alice.try_send(alice.committing("s", "d", &["1"]))), full);
    alice.forget("a", &[]);
    assert_eq!(alice.hold("s", "e"), [New]);
}

#[test]
fn past_the_overdraft_holds_are_committed_without_their_receipts() {
    let oracle = memory().serve(&["--max-receipt-bytes", "1", "--admin-listen", "127.0.0.1:0"]);
    let (alice, receipt) = (oracle.user("alice"), "r".repeat(4096));
    let batches: Vec<String> = (0..9).map(|batch| numbered(&format!("{batch}-"), 2048)).collect();
    batches.iter().for_each(|items| drop(alice.hold("r", items)));
    for items in &batches {
        assert_eq!(alice.commit("r", items, &[receipt.as_str(); 2048]), [Committed; 2048]);
    }
    let receipts: Vec<_> = alice.originals("7-0 8-0").into_iter().map(|it| it.2).collect();
    assert_eq!(receipts, [receipt, String::new()]);
    let metric = |name| crate::server::probes::metric(oracle.server.admin_address(), name);
    assert_eq!(metric("dedup_oracle_receipt_bytes"), f64::from(64 << 20));
    assert_eq!(metric("dedup_oracle_commits_without_receipts_total"), 1.0);
}

#[test]
fn the_default_limits_hold_a_uuid_for_every_entry() {
    let oracle = memory().serve(&["--admin-listen", "127.0.0.1:0"]);
    let metric = |name| crate::server::probes::metric(oracle.server.admin_address(), name);
    assert!(
        metric("dedup_oracle_receipt_bytes_limit") > 36.0 * metric("dedup_oracle_entries_limit")
    );
}
