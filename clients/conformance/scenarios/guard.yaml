writes the new items, and gives every item a receipt:
  - given: {old: row-old}
  - guard: [a, old, a, b, old, c]
    during:
      - entries: {a: pending, b: pending, c: pending}
      - settle: {a: row-a, b: row-b}
    writes: [[a, b, c]]
    places: [[0, 3, 5]]
    gives: [written, duplicate, repeated, written, repeated, written]
    gives_receipts: [row-a, row-old, row-a, row-b, row-old, ""]
  - {guard: [b, c], writes: [], gives_receipts: [row-b, ""]}
  - {sent: CheckAndReserve, lease: 30s}

no items make no write:
  - {guard: [], gives: [], writes: []}

always writes an empty text:
  - repeat: [{guard: ["", ""], gives: [written, written]}]
    times: 2

a released item and its repeats are not written:
  - guard: [a, b, a]
    during: [settle: {a: null}]
    gives: [not_written, written, not_written]
  - entries: {a: new, b: duplicate}

items are settled while the write goes on:
  - guard: [a, b, c]
    lease: 6
    during:
      - settle: {a: row, b: null}
      - until: {entries: {a: row, b: new, c: pending}}
    gives: [written, not_written, written]

only a sure failure releases ($ends):
  - each: [{ends: not_written, state: new}, {ends: fail, state: pending}]
  - {guard: [stored, failed], during: [settle: {stored: row}], ends: $ends, fails: WRITE_FAILED}
  - entries: {stored: row, failed: $state}

after an unsure failure a retry writes once the lease ends:
  - {guard: [a], lease: 0.3, ends: fail, fails: WRITE_FAILED}
  - {guard: [a], strict: true, receipt: second, gives: [written], gives_receipts: [second]}

a receipt that is too long is left out:
  - {guard: [a], receipt: !repeat [r, 4097], gives: [written]}
  - entries: {a: duplicate}
  - logged: receipt left out

settles its own items, then waits for another writer's:
  - given: {stored: pending, dropped: pending}
  - guard: [stored, dropped, own, dropped]
    strict: true
    meanwhile:
      - until: {entries: {own: duplicate}}
      - {rpc: Commit, texts: [stored], reservation_id: theirs, receipts: [row]}
      - {rpc: Release, texts: [dropped], reservation_id: theirs}
    writes: [[own], [dropped]]
    gives: [duplicate, written, written, repeated]
    gives_receipts: [row, "", "", ""]
  - entries: {dropped: duplicate}

backs off, and writes when the wait runs out:
  - given: {held: pending}
  - {guard: [held], wait: 0.5, gives: [written], failed_open: 1}
  - calls: {CheckAndReserve: {max: 8}}
  - entries: {held: pending}
  - logged: another writer still holds 1

strict, it fails when the wait runs out:
  - given: {held: pending}
  - {guard: [held, own], wait: 0, strict: true, fails: STILL_PENDING, writes: [[own]]}
  - entries: {own: duplicate}

a reserve that times out leaves no hold (strict):
  - connect: {strict: true, timeout: 1}
  - {fault: drop_reply, of: CheckAndReserve}
  - {guard: [a], lease: 600, fails: DEADLINE_EXCEEDED, writes: []}
  - until: {entries: {a: new}}

a reserve that times out leaves no hold (the write succeeds):
  - connect: {timeout: 1}
  - {fault: drop_reply, of: CheckAndReserve}
  - {guard: [a], lease: 600, receipt: row, gives: [written], failed_open: 1}
  - until: {entries: {a: row}}

a reserve that times out leaves no hold (the write surely fails):
  - connect: {timeout: 1}
  - {fault: drop_reply, of: CheckAndReserve}
  - {guard: [a], lease: 600, ends: not_written, fails: WRITE_FAILED}
  - until: {entries: {a: new}}

a write that fails during an outage is not recorded:
  - connect: {timeout: 0.5}
  - {fault: hold}
  - {guard: [a], ends: fail, fails: WRITE_FAILED}
  - relay: deliver
  - calls: {Commit: 0}
  - {filter: [a], by: other, gives: [a]}

a call that is cancelled before its write leaves no hold:
  - needs: cancel_guard
  - {fault: hold_reply, of: CheckAndReserve}
  - guard: [a]
    lease: 600
    meanwhile: [{until: {entries: {a: pending}}}, cancel: call, relay: deliver]
    fails: CANCELLED
    writes: []
  - until: {entries: {a: new}}

a call can be cancelled while it waits:
  - needs: cancel_guard
  - given: {a: pending}
  - guard: [a]
    wait: 600
    meanwhile: [{until: {calls: {CheckAndReserve: {min: 2}}}}, cancel: call]
    fails: CANCELLED

a failed commit does not fail the call, even a strict one:
  - server: []
  - connect: {strict: true, direct: true}
  - {guard: [a], during: [server: kill], gives: [written], failed_open: 1}
  - logged: failing open.*commit

a failed release does not hide the write's error:
  - {fault: cut, of: Release}
  - {guard: [a], ends: not_written, fails: WRITE_FAILED}

a writer that is killed before its commit loses nothing:
  - {guard: [a, b], lease: 1, during: [writer: kill], fails: DIED}
  - together: [{guard: [a, b], by: each, strict: true, receipt: row, gives_receipts: [row, row]}]
  # The first two are the dead writer's, which it never reported.
  - stored: [a, b, a, b]

writers in all languages that race store each text once:
  - together:
      - {guard: ["a$n", "b$n", shared], by: each, receipt: $text, gives_receipts: ["a$n", "b$n", shared]}
      - {guard: [shared, "b$n", "a$n"], by: each, receipt: $text, failed_open: 0}
      - {filter: ["c$n"], by: each, strict: true}
      - {filter: ["d$n"], by: each}
    times: 30
  - stored: !join
      - [shared]
      - !numbered [30, a$n]
      - !numbered [30, b$n]
      - !numbered [30, c$n]
      - !numbered [30, d$n]
