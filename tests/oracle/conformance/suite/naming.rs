//! What makes two items the same, and what a batch's reply holds.

use super::*;

fn reserve_hashes(writer: &Writer, hashes: &[String]) -> Vec<Verdict> {
    writer.verdicts(CheckAndReserveRequest { hashes: hashes.to_vec(), ..writer.reserving("", "") })
}

pub fn users_and_namespaces_are_compared_byte_for_byte(store: Store) {
    let oracle = store.serve(&[]);
    #[rustfmt::skip]
    let scopes = [
        ("alice", ""), ("Alice", ""), ("alice ", ""), (" alice", ""), ("alice\0", ""), ("bob", ""),
        ("alice", "a"), ("alice", "A"), ("alice", " "), ("alice", "\0"), ("alicea", ""),
        ("alice:a", ""), ("alice", ":a"), ("alice:", "a"), ("alice%3Aa", ""), ("a", "alice"),
        ("\u{e9}", ""), ("e\u{301}", ""), ("{alice}", ""), ("{}", "{x}"), ("}{", "*"),
        ("*", "?"), ("a\r\nb", "\\"), ("😀", "😀"),
    ];
    let writers = scopes.map(|(user, namespace)| oracle.user(user).within(namespace));
    for expected in [New, Duplicate] {
        for (writer, scope) in writers.iter().zip(scopes) {
            assert_eq!(writer.reserve("", "a"), [expected], "{scope:?}");
        }
    }
    assert_eq!(writers[0].send(oracle.user("").counting(true)).entry_count, scopes.len() as u64);
    for (writer, scope) in writers.iter().zip(scopes) {
        assert_eq!(writer.forget_user(false), 1, "{scope:?}");
    }
}

pub fn a_text_and_its_sha1_in_either_case_are_one_item(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let abc = "a9993e364706816aba3e25717850c26c9cd0d89d".to_owned();
    assert_eq!(alice.send(alice.holding("r", "abc", LEASE)).hashes, [abc.as_str()]);
    let hashes = vec![abc.to_uppercase()];
    let commit = CommitRequest { hashes: hashes.clone(), ..alice.committing("r", "", &[]) };
    assert_eq!(alice.send(commit).outcomes, [Committed as i32]);
    assert_eq!(reserve_hashes(&alice, &[abc.to_uppercase(), abc]), [Duplicate, Repeated]);
    let forget = ForgetRequest { hashes: hashes.clone(), ..alice.forgetting("", &[]) };
    assert_eq!(alice.send(forget).forgotten, [true]);
    assert_eq!(alice.reserve("s", "abc"), [New]);
    assert_eq!(alice.send(ReleaseRequest { hashes, ..alice.releasing("s", "") }).released, [true]);
}

pub fn texts_are_not_trimmed_or_normalised(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let texts = ["a", "A", "a ", " a", "a\n", " ", "\u{e9}", "e\u{301}", "\u{feff}a", "\0"];
    let request =
        CheckAndReserveRequest { texts: texts.map(Into::into).into(), ..alice.reserving("", "") };
    let reply = alice.send(request);
    assert_eq!(reply.verdicts, [New as i32; 10]);
    assert_eq!(reply.hashes, texts.map(sha1_hex));
}

pub fn every_bit_and_the_length_of_a_digest_count(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let mut hashes = Vec::new();
    for length in [16, 20, 32] {
        hashes.push("00".repeat(length));
        for bit in 0..length * 8 {
            let mut digest = vec![0; length];
            digest[bit / 8] = 1 << (bit % 8);
            hashes.push(hex::encode(digest));
        }
    }
    assert_eq!(reserve_hashes(&alice, &hashes), vec![New; hashes.len()]);
    assert_eq!(reserve_hashes(&alice, &hashes), vec![Duplicate; hashes.len()]);
}

pub fn hashes_made_from_a_counter_stay_apart(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let hashes: Vec<_> = (0..6000).map(|number| format!("{number:040x}")).collect();
    for batch in hashes[..5000].chunks(500) {
        assert_eq!(reserve_hashes(&alice, batch), [New; 500]);
    }
    assert_eq!(reserve_hashes(&alice, &hashes), [&[Duplicate; 5000][..], &[New; 1000]].concat());
}

pub fn a_reply_has_hashes_only_for_texts(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    assert_eq!(alice.send(alice.checking("b a b")).hashes, ["b", "a", "b"].map(sha1_hex));
    let hashes = vec![sha1_hex("a")];
    let check = CheckRequest { hashes: hashes.clone(), ..alice.checking("") };
    assert!(alice.send(check).hashes.is_empty());
    let reserve = CheckAndReserveRequest { hashes, ..alice.reserving("", "") };
    assert!(alice.send(reserve).hashes.is_empty());
}

pub fn an_empty_batch_gets_an_empty_reply(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    let expected = CheckAndReserveResponse { reservation_id: "r".into(), ..Default::default() };
    assert_eq!(alice.send(alice.reserving("r", "")), expected);
    assert_eq!(alice.send(alice.checking("")), CheckResponse::default());
    assert!(alice.commit("r", "", &[]).is_empty());
    assert!(alice.release("r", "").is_empty());
    assert!(alice.forget("", &[]).is_empty());
    assert_eq!(alice.import(&[]), (0, 0));
    assert_eq!(alice.count(), 0);
}

pub fn later_places_in_a_batch_are_repeated(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    assert_eq!(alice.send(alice.reserving("", "a a b")).keep, [true, false, true]);
    alice.hold("other", "held");
    let expected = [Duplicate, Pending, New, Repeated, Repeated, Repeated];
    assert_eq!(alice.check("a held c c held a"), expected);
    let reply = alice.send(alice.reserving("", "a held c c held a"));
    assert_eq!(reply.verdicts().collect::<Vec<_>>(), expected);
    assert_eq!(reply.keep, [false, true, true, false, false, false]);
}

pub fn in_other_calls_the_first_place_decides(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    alice.hold("r", "a b c");
    assert_eq!(
        alice.commit("r", "a x a c", &["1", "", "2", "3"]),
        [Committed, Expired, Committed, Committed]
    );
    assert_eq!(alice.release("r", "b a b"), [true, false, true]);
    assert_eq!(alice.forget("a a", &["2", "1"]), [false, false]);
    assert_eq!(alice.forget("a a", &["1", "2"]), [true, true]);
    assert_eq!(alice.forget("c b c", &[]), [true, false, true]);
}

pub fn originals_come_on_request_for_each_duplicate(store: Store) {
    let oracle = store.serve(&[]);
    let (alice, start) = (oracle.user("alice"), oracle.now_secs());
    alice.reserve("", "plain");
    oracle.advance(5 * SECOND + 999 * MILLISECOND);
    alice.write("r", "noted", &["nœud\0\r\n7"]);
    alice.hold("other", "held");
    let items = "new noted noted held plain";
    assert_eq!(
        alice.originals(items),
        [(1, start + 5, "nœud\0\r\n7".into()), (4, start, "".into())]
    );
    assert!(alice.send(alice.checking(items)).originals.is_empty());
    let checked = alice.send(CheckRequest { include_originals: true, ..alice.checking(items) });
    let asking = CheckAndReserveRequest { include_originals: true, ..alice.reserving("", items) };
    assert_eq!(alice.send(asking).originals, checked.originals);
    assert!(alice.send(alice.reserving("", items)).originals.is_empty());
}

pub fn a_digest_is_the_same_item_as_its_hex_in_every_call(store: Store) {
    let oracle = store.serve(&[]);
    let alice = oracle.user("alice");
    macro_rules! by_digests {
        ($request:expr) => {{
            let mut request = $request;
            let digest = |text: String| hex::decode(sha1_hex(&text)).unwrap();
            request.digests = request.texts.drain(..).flat_map(digest).collect();
            alice.send(request)
        }};
    }
    alice.reserve("", "old");
    let reply = by_digests!(alice.holding("r", "a old b c a", LEASE));
    assert_eq!(reply.verdicts().collect::<Vec<_>>(), [New, Duplicate, New, New, Repeated]);
    assert!(reply.hashes.is_empty());
    assert_eq!(by_digests!(alice.renewing("r", "a old", LEASE)).renewed, [true, false]);
    assert_eq!(by_digests!(alice.committing("r", "a", &["row"])).outcomes, [Committed as i32]);
    assert_eq!(by_digests!(alice.releasing("r", "b")).released, [true]);
    assert_eq!(by_digests!(alice.forgetting("old", &[])).forgotten, [true]);
    assert_eq!(by_digests!(alice.checking("a b")).keep, [false, true]);
    assert_eq!(alice.check("a b c old"), [Duplicate, New, Pending, New]);
}
