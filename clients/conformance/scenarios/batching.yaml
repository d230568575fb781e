a lone call is its own RPC:
  - {reserve: [a, b], lease: 60, reservation: id}
  - check: [a]
  - {renew: [a], lease: 60, reservation: id}
  - {commit: [a], reservation: id}
  - {release: [b], reservation: id}
  - forget: [a]
  - requests: {CheckAndReserve: 1, Check: 1, Renew: 1, Commit: 1, Release: 1, Forget: 1, all: 6}

calls that wait together travel together:
  - given: {old: row}
  - fault: hold
  - together:
      - {reserve: [text $n, old], user: $user $n, gives: [new, new]}
      - {check: [old], originals: true, gives_receipts: [row]}
      - {commit: [absent], reservation: id, gives: [expired]}
      - {release: [absent, absent], reservation: id, gives: [false, false]}
      - {renew: [absent], reservation: id, lease: 1, gives: [false]}
      - {forget: [absent], gives: [false]}
    times: 30
    # A call without items needs no server, so its answer shows that the others have started.
    meanwhile: &then_deliver [filter: [], until: {requests: {all: {min: 1}}}, relay: deliver]
  - calls: {all: 180}
  - requests: {Batch: {min: 1}, all: {max: 20}}
  - in_flight: 4

one call's error touches no other:
  - server: [--max-entries-per-user, 1]
  - fault: hold
  - together:
      - {reserve: [a], user: user $n, gives: [new]}
      - {reserve: [a, b], user: greedy $n, fails: RESOURCE_EXHAUSTED.*USER_ENTRY_LIMIT}
      - {check: [a], user: " ", fails: INVALID_ARGUMENT.*USER_INVALID}
      - {check: null, hashes: [xyz], fails: INVALID_ARGUMENT.*HASH_INVALID}
    times: 25
    meanwhile: *then_deliver
  - requests: {Batch: {min: 1}}

one call's cancellation touches no other:
  - needs: cancel_guard
  - fault: hold
  - together:
      - {guard: [kept $n], strict: true, gives: [written]}
      - {guard: [cancelled $n], lease: 600, meanwhile: [cancel: call], fails: CANCELLED}
    times: 20
    meanwhile: [filter: [], filter: [], until: {requests: {all: {min: 1}}}, relay: deliver]
  - until: {entry_count: 20}

a call that is refused as unavailable in a Batch is retried by itself:
  - {fault: refuse_first, of: Batch, times: 1, reply: {code: 14, message: no room}}
  - {fault: delay, seconds: 0.2}
  - together: [{reserve: [text $n], gives: [new]}]
    times: 50
  - calls: {CheckAndReserve: 51}
  - reservations: 50

a Batch whose reply is lost is retried under the same ids:
  - {fault: reset_reply, of: Batch, times: 1}
  - {fault: delay, seconds: 0.2}
  - together: [{filter: [text $n], gives: [text $n], failed_open: 0}]
    times: 50
  - calls: {CheckAndReserve: {min: 52}}

# The runner checks every Batch of every scenario against the bounds.
a Batch keeps to its bound on $name:
  - each:
      - {name: items, call: {check: !numbered [3000]}}
      - {name: originals, call: {check: !numbered [300], originals: true}}
      - name: bytes
        call: {commit: !numbered [350], reservation: id, receipts: !repeat [[!repeat [r, 4096]], 350]}
  - fault: hold
  - {together: [$call], times: 12, meanwhile: *then_deliver}
  - requests: {Batch: {min: 1}}

time in the client's own queue is no timeout:
  - connect: {timeout: 3}
  - {fault: delay, seconds: 0.3}
  # No two fit one Batch, so the last waits for at least ten rounds.
  - together: [{check: !numbered [401], originals: true}]
    times: 44

$method does not wait behind a burst of reserves:
  - each:
      - {method: Commit, call: {commit: [a], reservation: id}}
      - {method: Release, call: {release: [a], reservation: id}}
      - {method: Renew, call: {renew: [a], reservation: id, lease: 1}}
  - fault: hold
  - together: [{reserve: !numbered [401], originals: true}]
    times: 30
    meanwhile: [filter: [], {together: [$call], meanwhile: *then_deliver}]
  - {overtakes: $method, calls: 8}

a burst of 5,000 guards for stored items writes none:
  - filter: !numbered [5000]
  - connect: &burst {direct: true, timeout: 3}
  - together: [{guard: [text $n], gives: [duplicate], failed_open: 0}]
    times: 5000

a burst of 5,000 strict filters for new items keeps all:
  - connect: *burst
  - together: [{filter: [text $n], strict: true, gives: [text $n], failed_open: 0}]
    times: 5000

a burst of 5,000 against a hanging oracle ends within a few timeouts:
  - connect: {timeout: 0.5}
  - fault: drop
  - together: [{filter: [text $n], gives: [text $n]}]
    times: 5000
  # This leaves room for the breaker's probes on a slow machine.
  - requests: {all: {max: 50}}

a failed Batch counts once for the breaker:
  - {fault: DEADLINE_EXCEEDED, of: Batch, times: 1}
  - {fault: delay, seconds: 0.2}
  - together: [{filter: [text $n]}]
    times: 50
  - {check: [a], gives: [new]}
  - requests: {Batch: {min: 1}}
