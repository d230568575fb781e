//! Each bad request gets its error, changes nothing and leaves the server up.

use std::fmt::Debug;

use super::*;

/// A user with one hold, which every request here would change if any part of it applied.
struct Bench {
    oracle: Oracle,
    alice: Writer,
}

impl Bench {
    fn new(store: Store) -> Self {
        let oracle = store.serve(&[]);
        let alice = oracle.user("alice");
        alice.hold("r", "held");
        Self { oracle, alice }
    }

    #[track_caller]
    fn refuses(&self, request: impl Rpc<Response: Debug>, reason: &str, mentions: &[&str]) {
        let status = self.alice.try_send(request).unwrap_err();
        for mention in mentions {
            assert!(status.message().contains(mention), "no {mention:?} in {status:?}");
        }
        assert_eq!(refusal(Err::<(), _>(status)), (Code::InvalidArgument, reason.into()));
        assert_eq!(self.alice.check("held new"), [Pending, New]);
    }

    /// Sends these items in each of the five calls that name items.
    #[track_caller]
    fn refuses_items(&self, hashes: &[String], texts: &[String], reason: &str, mentions: &[&str]) {
        macro_rules! with_items {
            ($($request:expr),+) => {$(
                let mut request = $request;
                (request.hashes, request.texts) = (hashes.to_vec(), texts.to_vec());
                self.refuses(request, reason, mentions);
            )+};
        }
        let alice = &self.alice;
        with_items!(alice.reserving("r", ""), alice.checking(""), alice.committing("r", "", &[]));
        with_items!(alice.releasing("r", ""), alice.forgetting("", &[]));
    }

    /// Sends each call as this writer.
    #[track_caller]
    fn refuses_scope(&self, writer: &Writer, reason: &str, mentions: &[&str]) {
        self.refuses(writer.reserving("r", "new"), reason, mentions);
        self.refuses(writer.checking("new"), reason, mentions);
        self.refuses(writer.committing("r", "held", &[]), reason, mentions);
        self.refuses(writer.releasing("r", "held"), reason, mentions);
        self.refuses(writer.forgetting("held", &[]), reason, mentions);
        self.refuses(writer.forgetting_user(false), reason, mentions);
        self.refuses(writer.importing(&[self.record("new", "")]), reason, mentions);
        if !writer.user.is_empty() {
            self.refuses(writer.counting(false), reason, mentions);
        }
    }

    fn record(&self, text: &str, receipt: &str) -> Record {
        record(text, self.oracle.now_secs(), receipt)
    }
}

pub fn a_bad_user_or_namespace_is_refused(store: Store) {
    let bench = Bench::new(store);
    for user in ["", " ", "\t\r\n", "\u{a0}\u{3000}"] {
        bench.refuses_scope(&bench.oracle.user(user), "USER_INVALID", &["user", "512"]);
    }
    let long = bench.oracle.user(&("é".repeat(256) + "x"));
    bench.refuses_scope(&long, "USER_INVALID", &["user", "513", "512"]);
    let long = bench.alice.within(&("é".repeat(64) + "x"));
    bench.refuses_scope(&long, "NAMESPACE_TOO_LONG", &["namespace", "129", "128"]);
    assert_eq!(bench.alice.send(bench.oracle.user("").counting(true)).entry_count, 1);
}

pub fn a_bad_hash_is_refused(store: Store) {
    let bench = Bench::new(store);
    let lengths = [0, 31, 33, 39, 41, 63, 65, 128].map(|n| ("a".repeat(n), format!("{n} digits")));
    let strays = [("g", 39), (" ", 39), ("+", 39), ("é", 38), ("x", 31), ("-", 63)]
        .map(|(stray, digits)| (format!("{stray}{}", "0".repeat(digits)), format!("'{stray}'")));
    for (hash, given) in lengths.into_iter().chain(strays) {
        let hashes = [sha1_hex("held"), sha1_hex("new"), hash.clone()];
        bench.refuses_items(&hashes, &[], "HASH_INVALID", &["hashes[2]", &given, "32, 40 or 64"]);
        let records = [bench.record("new", ""), Record { hash, ..bench.record("", "") }];
        bench.refuses(bench.alice.importing(&records), "HASH_INVALID", &["records[1].hash"]);
    }
}

pub fn a_bad_list_of_items_is_refused(store: Store) {
    let bench = Bench::new(store);
    let (alice, texts) = (&bench.alice, words("held new"));
    bench.refuses_items(&[sha1_hex("new")], &texts, "HASHES_AND_TEXTS", &["hashes", "texts"]);
    bench.refuses_items(&[], &[&texts[..], &["".into()]].concat(), "TEXT_EMPTY", &["texts[2]"]);

    let (reason, counts) = ("TOO_MANY_ITEMS", ["10001", "10000"]);
    bench.refuses_items(&[], &vec!["held".into(); 10_001], reason, &counts);
    bench.refuses_items(&vec![sha1_hex("new"); 10_001], &[], reason, &counts);
    bench.refuses(alice.importing(&vec![bench.record("new", ""); 10_001]), reason, &counts);
    let (items, mentions) = ("new ".repeat(1001), ["1001", "1000", "include_originals"]);
    let check = CheckRequest { include_originals: true, ..alice.checking(&items) };
    bench.refuses(check, reason, &mentions);
    let reserve = CheckAndReserveRequest { include_originals: true, ..alice.reserving("", &items) };
    bench.refuses(reserve, reason, &mentions);
}

pub fn bad_digests_are_refused(store: Store) {
    let bench = Bench::new(store);
    let request = |bytes, texts| CheckAndReserveRequest {
        digests: vec![7; bytes],
        ..bench.alice.reserving("r", texts)
    };
    for bytes in [1, 19, 21, 32] {
        bench.refuses(request(bytes, ""), "HASH_INVALID", &["digests", &bytes.to_string(), "20"]);
    }
    bench.refuses(request(20, "new"), "HASHES_AND_TEXTS", &["digests", "texts"]);
    let with_hashes = CheckAndReserveRequest { hashes: vec![sha1_hex("new")], ..request(20, "") };
    bench.refuses(with_hashes, "HASHES_AND_TEXTS", &["digests", "hashes"]);
    for count in [10_001, 800_000] {
        bench.refuses(request(20 * count, ""), "TOO_MANY_ITEMS", &[&count.to_string(), "10000"]);
    }
}

pub fn a_bad_reservation_id_is_refused(store: Store) {
    let bench = Bench::new(store);
    let (alice, long) = (&bench.alice, "r".repeat(129));
    let (reason, mentions) = ("RESERVATION_ID_TOO_LONG", ["reservation_id", "129", "128"]);
    bench.refuses(alice.reserving(&long, "new"), reason, &mentions);
    bench.refuses(alice.committing(&long, "held", &[]), reason, &mentions);
    bench.refuses(alice.releasing(&long, "held"), reason, &mentions);
    bench.refuses(alice.committing("", "held", &[]), "RESERVATION_ID_MISSING", &mentions[..1]);
    bench.refuses(alice.releasing("", "held"), "RESERVATION_ID_MISSING", &mentions[..1]);
}

pub fn bad_receipts_are_refused(store: Store) {
    let bench = Bench::new(store);
    let (alice, long) = (&bench.alice, "x".repeat(4097));
    let reason = "RECEIPT_TOO_LONG";
    let commit = alice.committing("r", "held new", &["", &long]);
    bench.refuses(commit, reason, &["receipts[1]", "4097", "4096"]);
    bench.refuses(alice.forgetting("held new", &["", &long]), reason, &["if_receipts[1]"]);
    let records = [bench.record("new", ""), bench.record("b", &long)];
    bench.refuses(alice.importing(&records), reason, &["records[1].receipt"]);
    for receipts in [&["a"][..], &["a", "b", "c"]] {
        let reason = "RECEIPT_COUNT_MISMATCH";
        bench.refuses(alice.committing("r", "held new", receipts), reason, &["receipts", "2"]);
        bench.refuses(alice.forgetting("held new", receipts), reason, &["if_receipts", "2"]);
    }
}

pub fn a_bad_lease_or_window_is_refused(store: Store) {
    let bench = Bench::new(store);
    let alice = &bench.alice;
    let never = [(0, 0), (-1, 0), (0, -1), (5, -1), (5, 1_000_000_000), (i64::MIN, i32::MIN)];
    let given = |&(seconds, nanos)| Some(prost_types::Duration { seconds, nanos });
    for lease in never.iter().chain(&[(86_400, 1), (86_401, 0), (i64::MAX, 0)]).map(given) {
        let request = CheckAndReserveRequest { lease, ..alice.reserving("r", "new") };
        bench.refuses(request, "LEASE_INVALID", &["lease", "24 h"]);
    }
    for window in never.iter().chain(&[(0, 999_999_999)]).map(given) {
        let request = CheckAndReserveRequest { window, ..alice.reserving("r", "new") };
        bench.refuses(request, "WINDOW_INVALID", &["window", "1 s"]);
        bench.refuses(CheckRequest { window, ..alice.checking("new") }, "WINDOW_INVALID", &[]);
    }
}

pub fn a_bad_record_time_is_refused(store: Store) {
    let bench = Bench::new(store);
    let now = bench.oracle.now_secs();
    let times = [(now + 61, 0), (now * 1000, 0), (i64::MAX, 0), (now, -1), (now, 1_000_000_000)];
    let times = times.map(|(seconds, nanos)| Some(prost_types::Timestamp { seconds, nanos }));
    for record_time in times.into_iter().chain([None]) {
        let (good, bad) =
            (bench.record("new", ""), Record { record_time, ..bench.record("b", "") });
        let import = bench.alice.importing(&[good.clone(), good, bad]);
        bench.refuses(import, "RECORD_TIME_INVALID", &["records[2].record_time"]);
    }
}

/// Bytes where the real requests have strings and messages.
#[derive(Clone, prost::Message)]
struct Mangled {
    #[prost(bytes, tag = "1")]
    user: Vec<u8>,
    #[prost(bytes, repeated, tag = "3")]
    texts_or_records: Vec<Vec<u8>>,
}

pub fn bytes_that_are_no_request_are_refused(store: Store) {
    let Bench { oracle, alice } = Bench::new(store);
    let mut grpc = tonic::client::Grpc::new(channel(oracle.server.address()));
    for method in ["CheckAndReserve", "Check", "Forget", "ImportRecords"] {
        for (user, last) in [(&b"alice\xff"[..], &b"a"[..]), (b"alice", b"\xff\xfe")] {
            let texts_or_records = vec![b"held".into(), b"new".into(), last.into()];
            let request = tonic::Request::new(Mangled { user: user.into(), texts_or_records });
            let path = format!("/dedup.v1.DedupService/{method}").try_into().unwrap();
            block_on(grpc.ready()).unwrap();
            let codec = tonic_prost::ProstCodec::<Mangled, ()>::default();
            let refused = refusal(block_on(grpc.unary(request, path, codec)));
            assert_eq!(refused, (Code::InvalidArgument, "REQUEST_MALFORMED".into()), "{method}");
            assert_eq!(alice.check("held new"), [Pending, New]);
        }
    }
}
