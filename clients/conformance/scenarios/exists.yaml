a live original stands:
  - given: {a: old}
  - {guard: [a], exists: [[a, old]], writes: [], gives: [duplicate], gives_receipts: [old]}

a dead original is replaced:
  - given: {a: old}
  - {guard: [a], exists: [], receipt: row, gives: [written]}
  - entries: {a: row}

one of the writers who find it dead takes over:
  - given: {a: old}
  - together:
      - guard: [a]
        strict: true
        exists: [[a, row]]
        asked: [until: {calls: {CheckAndReserve: {min: 4}}}]
        receipt: row
        gives_receipts: [row]
    times: 4
  - stored: [a]

a late takeover leaves the successor alone:
  - given: {a: old}
  - guard: [a]
    exists: [[a, successor]]
    asked: [{guard: [a], by: other, exists: [[a, successor]], receipt: successor}]
    writes: []
    gives: [duplicate]
    gives_receipts: [successor]

a writer that keeps losing the takeover writes:
  - given: {a: old}
  - guard: [a]
    exists: []
    asked: [{guard: [a], by: other, exists: [], receipt: $original+}]
    gives: [written]

an original without a receipt cannot be checked, so the item is written:
  - given: {a: ""}
  - {guard: [a], exists: [[a, ""]], gives: [written]}

an oracle that fails during a takeover does not stop it:
  - given: {a: old}
  - {guard: [a], exists: [], asked: [fault: cut], gives: [written]}

a check that fails writes the item:
  - given: {a: old}
  - {guard: [a], exists: fail, gives: [written], failed_open: 1}
  - logs: [failing open.*exists]

strict, a check that fails is the call's error, after the new items are written:
  - given: {a: old}
  - {guard: [a, b], exists: fail, strict: true, fails: EXISTS_FAILED, writes: [[b]]}
  - entries: {a: old, b: duplicate}
  - stored: [b]
