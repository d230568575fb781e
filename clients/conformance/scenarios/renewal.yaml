# A renewal is due every third of the lease, so the fourth comes after the first lease has ended.
a write may outlast its lease:
  - guard: [a]
    lease: 3
    during: [until: {calls: {Renew: {min: 4}}}]
  - entries: {a: duplicate}
  - calls: {CheckAndReserve: 1, Check: 0}
  - {sent: Renew, lease: 3s}
  - logs: []

it ends with the write:
  - {guard: [a], lease: 1, ends: fail, fails: WRITE_FAILED}
  - until: {entries: {a: new}}

it undoes neither a Forget nor a release:
  - {fault: hold, of: Renew}
  - guard: [forgotten, released, a]
    lease: 4.5
    during:
      - until: {calls: {Renew: 1}}
      - {rpc: Forget, texts: [forgotten]}
      - settle: {released: null}
      - relay: deliver
      - until: {calls: {Renew: {min: 2}}}
  - entries: {forgotten: new, released: new, a: duplicate}
  # This is the digest of `a` alone: an item that was not renewed is not committed.
  - {sent: Commit, digests: hvfkN/qlp/zhXR3cuerq6jd2Z7g=}
  - logs: []

a failed renewal is followed by another:
  - {fault: INTERNAL, of: Renew, times: 1}
  - {guard: [a], lease: 4.5, during: [until: {calls: {Renew: {min: 2}}}]}
  - entries: {a: duplicate}

an item that another writer took stays theirs:
  - guard: [a]
    during:
      - {rpc: Forget, texts: [a]}
      - given: {a: their row}
    gives: [written]
  - entries: {a: their row}
  - logged: lease lost

the typed method extends only its own holds:
  - given: {theirs: pending}
  - {reserve: [mine], lease: 60, reservation: id}
  - {renew: [mine, theirs, absent], lease: 600, reservation: id, gives: [true, false, false]}
  - {sent: Renew, lease: 600s}
  - entries: {absent: new}
