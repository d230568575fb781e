$mode mode drops nothing:
  - each: [{mode: shadow, state: duplicate}, {mode: "off", state: new}]
  - server: [--mode, $mode]
  - repeat:
      - {filter: [a, a], gives: [a, a]}
      - {filter: [b, b], strict: true, gives: [b, b]}
      - {guard: [c, c], writes: [[c, c]], gives: [written, written]}
      - {idempotent: key, result: run $n, gives: run $n}
    times: 2
  - entries: {a: $state, b: $state, c: $state}
  - logs: []

an item with an unknown verdict is kept:
  - {fault: answer, of: CheckAndReserve, reply: {keep: [false], verdicts: [99]}}
  - {reserve: [a], gives: [unknown]}
  - {filter: [a], gives: [a]}
  - {filter: [a], strict: true, gives: [a]}
  - {guard: [a], gives: [written]}

a short reply fails open:
  - {fault: answer, of: CheckAndReserve, reply: {keep: [false], verdicts: [VERDICT_DUPLICATE]}}
  - {filter: [a, b], gives: [a, b], failed_open: 1}
  - logged: REPLY_MALFORMED

a short reply to a Batch fails open:
  - {fault: answer, of: Batch, reply: {results: [check_and_reserve: {keep: [false], verdicts: [2]}]}}
  - {fault: delay, seconds: 0.2}
  - together: [{filter: [text $n], gives: [text $n]}]
    times: 50
  - requests: {Batch: {min: 1}}

an old server fails open, and the warning says to upgrade ($call):
  - each: [{call: filter, gives: [a]}, {call: guard, gives: [written]}]
  - fault: old
  - {repeat: [{$call: [a], gives: $gives}], times: 5}
  - logged: failing open.*upgrade
  - relay: heal
  - {check: [a], gives: [new], failed_open: 5}

an old server fails every typed call, with no fallback:
  - fault: old
  - {reserve: [a], fails: &upgrade upgrade}
  - {check: [a], fails: *upgrade}
  - {commit: [a], reservation: id, fails: *upgrade}
  - {release: [a], reservation: id, fails: *upgrade}
  - {forget: [a], fails: *upgrade}
  - {renew: [a], reservation: id, lease: 1, fails: *upgrade}
  - {idempotent: key, fails: *upgrade, runs: 0}
  - together: [{check: [a], fails: *upgrade}]
    times: 200
  - calls: {Check: 201}

SHA-1 items travel as digests, and others as hashes:
  - {reserve: [a], gives: [new]}
  - {sent: CheckAndReserve, digests: &a hvfkN/qlp/zhXR3cuerq6jd2Z7g=, hashes: null}
  - {check: null, hashes: [86F7E437FAA5A7FCE15D1DDCB9EAEAEA377667B8], gives: [duplicate]}
  - {sent: Check, digests: *a, hashes: null}
  - check: null
    hashes: &mixed [86f7e437faa5a7fce15d1ddcb9eaeaea377667b8, !repeat [a, 32], !repeat [b, 64]]
    gives: [duplicate, new, new]
  - {sent: Check, digests: null, hashes: *mixed}
