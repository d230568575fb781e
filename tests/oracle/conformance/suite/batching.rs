//! `Batch`.

use super::batch_call::Call;
use super::batch_result::Result as Reply;
use super::*;

/// A result's flags, or its error's reason.
fn flags(result: Reply) -> Result<Vec<bool>, String> {
    match result {
        Reply::CheckAndReserve(reply) => Ok(reply.keep),
        Reply::Check(reply) => Ok(reply.keep),
        Reply::Commit(reply) => Ok(reply.outcomes().map(|it| it == Committed).collect()),
        Reply::Release(reply) => Ok(reply.released),
        Reply::Forget(reply) => Ok(reply.forgotten),
        Reply::Renew(reply) => Ok(reply.renewed),
        Reply::Error(error) => Err(error.reason),
    }
}

pub fn a_batch_answers_each_kind_of_call_in_order(store: Store) {
    let oracle = store.serve(&[]);
    let (alice, bob) = (oracle.user("alice"), oracle.user("bob").within("notes"));
    alice.hold("r", "committed released renewed");
    alice.reserve("", "forgotten old");
    let results = alice.try_batch([
        Call::Commit(alice.committing("r", "committed", &["row"])),
        Call::CheckAndReserve(bob.reserving("", "old old")),
        Call::Release(alice.releasing("r", "released absent")),
        Call::Forget(alice.forgetting("forgotten", &[])),
        Call::CheckAndReserve(alice.reserving("", "old new")),
        Call::Renew(alice.renewing("r", "renewed", 2 * LEASE)),
        Call::Check(alice.checking("old")),
    ]);
    let results = results.unwrap();
    assert!(matches!(
        results[..],
        [
            Reply::Commit(_),
            Reply::CheckAndReserve(_),
            Reply::Release(_),
            Reply::Forget(_),
            Reply::CheckAndReserve(_),
            Reply::Renew(_),
            Reply::Check(_)
        ]
    ));
    let found: Vec<bool> = results.into_iter().flat_map(|it| flags(it).unwrap()).collect();
    assert_eq!(found, [true, true, false, true, false, true, false, true, true, false]);
    oracle.advance(LEASE);
    let items = "committed released renewed forgotten new";
    assert_eq!(alice.check(items), [Duplicate, New, Pending, New, Duplicate]);
    assert_eq!(alice.try_batch([]).unwrap(), []);
}

pub fn a_call_in_a_batch_fails_by_itself(store: Store) {
    let oracle = store.serve(&["--max-entries-per-user", "2"]);
    let (alice, bob) = (oracle.user("alice"), oracle.user("bob"));
    let calls = [
        Some(Call::CheckAndReserve(oracle.user("").reserving("", "a"))),
        Some(Call::CheckAndReserve(alice.reserving("", "a b c"))),
        None,
        Some(Call::Commit(bob.committing("", "a", &[]))),
        Some(Call::CheckAndReserve(bob.reserving("", "a"))),
    ];
    let reply = alice.send(BatchRequest { calls: calls.map(|call| BatchCall { call }).into() });
    let mut found: Vec<_> = reply.results.into_iter().map(|it| flags(it.result.unwrap())).collect();
    assert_eq!(found.pop(), Some(Ok(vec![true])));
    let reasons =
        ["USER_INVALID", "USER_ENTRY_LIMIT", "REQUEST_MALFORMED", "RESERVATION_ID_MISSING"];
    assert_eq!(found, reasons.map(|reason| Err(reason.into())));
    assert_eq!((alice.count(), bob.count()), (0, 1));
}

pub fn a_batch_keeps_to_one_requests_limits(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let calls = |count: usize, items: usize, include_originals: bool| {
        let request = |call| alice.reserving("", &numbered(&format!("{call}-"), items));
        let request = move |call| CheckAndReserveRequest { include_originals, ..request(call) };
        alice.try_batch((0..count).map(request).map(Call::CheckAndReserve))
    };
    for refused in [calls(1001, 1, false), calls(2, 5001, false), calls(2, 501, true)] {
        assert_eq!(refusal(refused), (Code::InvalidArgument, "TOO_MANY_ITEMS".into()));
    }
    assert_eq!(alice.count(), 0);
    let results = calls(1000, 10, false).unwrap();
    assert!(results.into_iter().map(flags).eq(vec![Ok(vec![true; 10]); 1000]));
}

/// The client here is a stock one, which refuses a reply over 4 MiB.
pub fn a_batchs_response_fits_a_stock_client(store: Store) {
    let oracle = store.serve(&[]);
    let (alice, items, receipt) = (oracle.user("alice"), numbered("item", 1000), "r".repeat(4096));
    alice.write("r", &items, &[receipt.as_str(); 1000]);
    let call = |item: String| {
        let request = alice.reserving(&"i".repeat(128), &item);
        Call::CheckAndReserve(CheckAndReserveRequest { include_originals: true, ..request })
    };
    let results = alice.try_batch(words(&items).into_iter().map(call)).unwrap();
    let found: Vec<_> = results.into_iter().map(flags).collect();
    let answered = found.iter().take_while(|&it| *it == Ok(vec![false])).count();
    assert!((950..1000).contains(&answered), "{answered}");
    assert!(found[answered..].iter().all(|it| *it == Err("OVERLOADED".into())));
}
