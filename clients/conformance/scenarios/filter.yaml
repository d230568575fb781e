keeps the first of each new text, in order (strict $strict):
  - each: &both [{strict: false}, {strict: true}]
  - connect: {strict: $strict}
  - {filter: [b, a, b, "a "], gives: [b, a, "a "]}
  - {filter: [c, a, " a"], gives: [c, " a"]}
  - {filter: [], gives: [], failed_open: 0}
  - entries: {a: duplicate, b: duplicate, c: duplicate}

users and namespaces are apart:
  - connect: {namespace: notes}
  - {filter: [a], gives: [a]}
  - {filter: [a], user: "$user ", gives: [a]}
  - {filter: [a], namespace: "", gives: [a]}
  - {filter: [a], namespace: notes, gives: []}

takes one request:
  - {filter: [a, b], gives: [a, b]}
  - requests: {CheckAndReserve: 1, all: 1}
  - {sent: CheckAndReserve, lease: null}

keeps what another writer only holds:
  - given: {a: pending}
  - {filter: [a], gives: [a]}

always keeps an empty text (strict $strict):
  - each: *both
  - repeat: [{filter: ["", ""], strict: $strict, gives: ["", ""]}]
    times: 2
  - logged: empty text

a shorter window makes an old item new:
  - records: [{hash: 86f7e437faa5a7fce15d1ddcb9eaeaea377667b8, age: 86400}]
  - connect: {window: 3600}
  - {filter: [a], window: 172800, gives: []}
  - {filter: [a], gives: [a]}

a window that the server cuts is logged once:
  - server: [--window, 1h]
  - connect: {window: 7200}
  - {repeat: [{filter: [a]}], times: 2}
  - logs: [cut the window]

a cancelled call leaves nothing recorded (strict $strict, $fault):
  - each:
      - {strict: false, fault: hold}
      - {strict: false, fault: hold_reply}
      - {strict: true, fault: hold}
      - {strict: true, fault: hold_reply}
  - needs: cancel_filter
  - {fault: $fault, of: CheckAndReserve}
  - filter: [a]
    strict: $strict
    fails: CANCELLED
    meanwhile: [{until: {calls: {CheckAndReserve: 1}}}, cancel: call, relay: deliver]
  - until: {calls: {Release: 1}}
  - until: {entries: {a: new}}

strict, it holds for 4 timeouts and at least 5 s, then commits ($lease):
  - each: [{timeout: 1.2, lease: 5s}, {timeout: 30, lease: 120s}]
  - connect: {strict: true, timeout: $timeout}
  - {filter: [a], gives: [a]}
  - {sent: CheckAndReserve, lease: $lease}
  - requests: {CheckAndReserve: 1, Commit: 1, all: 2}

strict, it asks again about pending items, and commits only then:
  - given: {stored: pending, dropped: pending}
  - filter: [stored, dropped, own]
    strict: true
    gives: [dropped, own]
    meanwhile:
      - until: {calls: {CheckAndReserve: {min: 3}}}
      - entries: {own: pending}
      - {rpc: Commit, texts: [stored], reservation_id: theirs}
      - {rpc: Release, texts: [dropped], reservation_id: theirs}
  - entries: {dropped: duplicate, own: duplicate}
  - reservations: 1

strict, it keeps what is still pending after one timeout:
  - given: {held: pending}
  - connect: {strict: true, timeout: 2}
  - {filter: [held, own], gives: [held, own]}
  - calls: {CheckAndReserve: {min: 2, max: 14}}
  - entries: {held: pending, own: duplicate}

strict, a request that arrives after its release loses nothing:
  - connect: {strict: true, timeout: 1}
  - {fault: hold, of: CheckAndReserve}
  - {filter: [a], fails: DEADLINE_EXCEEDED}
  - until: {calls: {Release: 1}}
  - relay: deliver
  - {filter: [a], gives: [a]}

strict, a call that threw leaves no record though its release is lost:
  - connect: {strict: true, timeout: 1}
  - {fault: drop_reply, of: CheckAndReserve}
  - {fault: drop, of: Release}
  - {filter: [a], fails: DEADLINE_EXCEEDED}
  - {filter: [a], by: other, gives: [a]}

strict, a call whose replies are all lost frees what it held:
  - {fault: cut_reply, of: CheckAndReserve}
  - {filter: [a], strict: true, fails: UNAVAILABLE}
  - until: {entries: {a: new}}

strict, a failure while it asks again frees what it held:
  - given: {held: pending}
  - {fault: INTERNAL, of: CheckAndReserve, after: 1}
  - {filter: [held, own], strict: true, fails: relay says INTERNAL}
  - until: {entries: {own: new}}
  - calls: {Commit: 0}

strict, it returns its items once the commit is sent ($fault):
  - each: [{fault: cut_reply}, {fault: INTERNAL}]
  - {fault: $fault, of: Commit}
  - {filter: [a], strict: true, gives: [a], failed_open: 1}
  - logged: failing open

strict, an item that is forgotten before its commit is no cause for a warning:
  - {fault: hold, of: Commit}
  - filter: [a]
    strict: true
    gives: [a]
    meanwhile: [{until: {calls: {Commit: 1}}}, {rpc: Forget, texts: [a]}, relay: deliver]
  - entries: {a: new}
  - logs: []

strict, a call that is cancelled during its commit forgets its items:
  - needs: cancel_filter
  - given: {old: row}
  - {fault: hold, of: Commit}
  - filter: [old, a]
    strict: true
    fails: CANCELLED
    meanwhile: [{until: {calls: {Commit: 1}}}, cancel: call, relay: deliver]
  - until: {calls: {Forget: 1}}
  - until: {entries: {old: row, a: new}}
