//! The vectors that the clients of all languages pass.

use dedup_oracle::client::*;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::support::*;

async fn charge(once: Idempotent, result: &str) -> Result<String, Error> {
    once.run(|| async { Ok(result.to_owned()) }).await
}

fn cases(name: &str) -> Vec<Value> {
    let vectors: Value =
        serde_json::from_str(include_str!("../../../clients/vectors.json")).unwrap();
    let cases: Vec<Value> = field(&vectors, name);
    assert!(!cases.is_empty(), "{name}");
    cases
}

fn field<T: DeserializeOwned>(case: &Value, name: &str) -> T {
    T::deserialize(&case[name]).unwrap()
}

fn text(case: &Value, name: &str) -> String {
    field(case, name)
}

async fn stored_receipt(client: &Client, hash: &str) -> String {
    let (client, items) = (client.with_namespace("idempotent"), Items::hashes([hash]));
    let mut found = client.check_with_originals(USER, &items).await.unwrap();
    found.decisions.remove(0).original.unwrap().receipt
}

#[test]
fn hashes() {
    for case in cases("hashes") {
        assert_eq!(content_hash(&text(&case, "text")), case["sha1"], "{case}");
    }
    for case in cases("utf16_hashes") {
        let text = String::from_utf16_lossy(&field::<Vec<u16>>(&case, "utf16"));
        assert_eq!(content_hash(&text), case["sha1"], "{case}");
    }
}

#[test]
fn exactly_the_listed_code_points_are_trimmed() {
    let is_trimmed = |c: &char| distinct(["", c.encode_utf8(&mut [0; 4])]).len() == 1;
    // No language has white space past the first plane.
    let trimmed: Vec<Value> =
        ('\0'..='\u{ffff}').filter(is_trimmed).map(|c| u32::from(c).into()).collect();
    assert_eq!(trimmed, cases("white_space"));
    assert!(cases("not_white_space").iter().all(|point| !trimmed.contains(point)));
    for case in cases("trims") {
        assert_eq!(distinct([text(&case, "text"), text(&case, "trimmed")]).len(), 1, "{case}");
    }
}

#[test]
fn distinct_lists() {
    for case in cases("distinct") {
        let ranked = field::<Vec<String>>(&case, "texts").into_iter().enumerate();
        let found = distinct_by(ranked, |(_, text)| text, field(&case, "limit"));
        let indexes: Vec<_> = found.items.iter().map(|(index, _)| *index).collect();
        let expected = (field(&case, "indexes"), field(&case, "unique"), field(&case, "total"));
        assert_eq!((indexes, found.unique, found.total), expected, "{case}");
    }
}

#[tokio::test]
async fn receipts() {
    let (_server, client) = start(&[]);
    for case in cases("receipts") {
        let payload = hex::decode(text(&case, "payload_hex")).unwrap();
        let once = || client.idempotent(USER, &text(&case, "key"), &payload);
        charge(once(), &text(&case, "result")).await.unwrap();
        assert_eq!(stored_receipt(&client, &text(&case, "key_sha1")).await, case["receipt"]);
        assert_eq!(charge(once(), "again").await.unwrap(), case["result"]);
    }
}

#[tokio::test]
async fn receipt_sizes() {
    let (_server, client) = start(&[]);
    for case in cases("receipt_sizes") {
        let (key, result) =
            (text(&case, "name"), text(&case, "unit").repeat(field(&case, "count")));
        let once = || client.idempotent(USER, &key, text(&case, "payload"));
        assert_eq!(charge(once(), &result).await.unwrap(), result);
        let inline = if field(&case, "fits") { result.as_str() } else { "" };
        let receipt = text(&case, "receipt_prefix") + inline;
        assert_eq!(stored_receipt(&client, &content_hash(&key)).await, receipt);
        assert_eq!(charge(once(), "again").await.unwrap(), result);
    }
}

#[tokio::test]
async fn foreign_receipts() {
    let (_server, client) = start(&[]);
    for (key, receipt) in numbered(100).iter().zip(cases("foreign_receipts")) {
        let (keys, receipt) = ([key], receipt.as_str().unwrap());
        let guard = client.with_namespace("idempotent").guard(USER, &keys);
        let write = guard.run(|mut claims| async move {
            claims.remove(0).commit(receipt);
            Ok(())
        });
        write.await.unwrap();
        let error = charge(client.idempotent(USER, key, "p"), "ran").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownReceipt, "{receipt}");
    }
}
