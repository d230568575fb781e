a repeat in any language gets the first result:
  - {idempotent: 注文, payload: café 😀, result: &result "v1:r:\n茶 😀", gives: *result}
  - {idempotent: 注文, by: each, payload: café 😀, gives: *result, runs: 0}
  - {idempotent: 注文, by: each, payload: tea, strict: false, fails: PAYLOAD_MISMATCH, runs: 0}
  - {idempotent: empty, result: "", gives: ""}
  - {idempotent: empty, gives: "", runs: 0}

a concurrent repeat waits for the result:
  - together:
      - idempotent: key
        result: first
        during: [until: {calls: {CheckAndReserve: {min: 10}}}]
        gives: first
    times: 8
  - stored: [key]

writers in all languages that race run it once:
  - {idempotent: key, by: each, result: first, gives: first}
  - stored: [key]

a sure failure frees the key, and an unsure one holds it:
  - {idempotent: key, ends: not_written, fails: WRITE_FAILED}
  - {idempotent: key, payload: corrected, wait: 0, lease: 600, ends: fail, fails: WRITE_FAILED}
  - {idempotent: key, wait: 0, fails: STILL_PENDING, runs: 0}

keys are apart from texts and from other namespaces:
  - filter: [key]
  - {idempotent: key, result: plain, gives: plain}
  - connect: {namespace: mail}
  - {idempotent: key, result: mail, gives: mail}
  - {idempotent: key, namespace: idempotent, gives: plain}
  - {idempotent: key, by: other, namespace: mail/idempotent, gives: mail}

an empty key is refused:
  - {idempotent: "", fails: INVALID_ARGUMENT.*key is empty, runs: 0}

it is strict by default, but a failed commit does not hide the result:
  - {idempotent: a, during: [fault: cut], result: ran, gives: ran}
  - {idempotent: b, fails: UNAVAILABLE, runs: 0}
  - {idempotent: b, strict: false, result: ran, gives: ran}

a result that is no string is named, then and on a repeat in any language:
  - needs: untyped_results
  - {idempotent: key, result: null, fails: "\\bstr", runs: 1}
  - {idempotent: key, by: each, fails: UNKNOWN_RECEIPT.*no string, runs: 0}
  - entries: {key: "v1:148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940:n:"}
    namespace: idempotent

a server without room for receipts refuses before the work is done:
  - server: [--max-receipt-bytes, 16KiB]
  - {reserve: &four [a, b, c, d], lease: 600, reservation: id}
  - idempotent: granted
    during: [{commit: *four, reservation: id, receipts: !repeat [[!repeat [r, 4096]], 4]}]
    result: &long !repeat [r, 4000]
  - {idempotent: granted, gives: *long, runs: 0}
  - {idempotent: refused, fails: RECEIPT_BYTES_LIMIT, runs: 0}
  - {guard: [e], gives: [written], failed_open: 1}

a large result is replayed in every language ($name):
  - each:
      - {name: 5 KB, result: &large !repeat [0123456789 茶😀, 300]}
      - {name: 256 KiB, result: !repeat [0123456789abc茶, 16384]}
  - {idempotent: key, result: $result, gives: $result}
  - calls: {Commit: 1}
  - {idempotent: key, by: each, gives: $result, runs: 0}
  - {idempotent: key, payload: other, fails: PAYLOAD_MISMATCH}

many large results are replayed at once:
  - {idempotent: key, result: &largest !repeat [x, 262144]}
  - together: [{idempotent: key, gives: *largest, runs: 0}]
    times: 40

a new result never takes parts from the last:
  - {idempotent: key, result: *largest}
  - {rpc: Forget, namespace: idempotent, texts: [key]}
  - {idempotent: key, result: *large}
  - {idempotent: key, gives: *large, runs: 0}
  - entry_count: 3

a result over 256 KiB is given once, and leaves no parts:
  - {idempotent: key, result: *large}
  - {rpc: Forget, namespace: idempotent, texts: [key]}
  - {idempotent: key, result: &huge !repeat [x, 262145], gives: *huge}
  - entry_count: 1
  - {idempotent: key, by: each, fails: RESULT_TOO_LARGE, runs: 0}

if the parts cannot be stored the function still runs once ($method):
  - each: [{method: Forget, after: 0}, {method: CheckAndReserve, after: 1}]
  - {fault: RESOURCE_EXHAUSTED, of: $method, after: $after, times: 1}
  - {idempotent: key, result: *large, gives: *large}
  - {idempotent: key, fails: RESULT_TOO_LARGE, runs: 0}

a failure to read the parts is that failure:
  - {idempotent: key, result: *large}
  - {fault: INTERNAL, of: Check}
  - {idempotent: key, fails: relay says INTERNAL, runs: 0}
  - {idempotent: key, strict: false, fails: relay says INTERNAL, runs: 0}

# The hashes are those of `key` and of its first two parts.
parts are used only if $name:
  - each:
      - {name: all are there, second: []}
      - name: all have one count
        second: [{hash: &second babb6ccf97f5b2b802a0928e05bd811859ecb68b, receipt: "p1:3:b"}]
      - name: all are as old as the key's entry
        second: [{hash: *second, receipt: "p1:2:b", age: 60}]
  - records:
      - hash: a62f2225bf70bfaccbc7f1ef2a397836717377de
        receipt: "v1:148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940:x:"
      - {hash: 39203bb3193a72e87f6543b03bb8fb7106767bbc, receipt: "p1:2:a"}
      - {hash: *second, receipt: "p1:2:b"}
    namespace: idempotent
  - {idempotent: key, gives: ab, runs: 0}
  - {rpc: Forget, namespace: idempotent, hashes: [*second]}
  - {records: $second, namespace: idempotent}
  - {idempotent: key, fails: RESULT_TOO_LARGE, runs: 0}
