a bad hash after 10,000 good ones is refused whole ($call):
  - each: [call: import, call: reserve, call: forget]
  - $call: null
    hashes: &hashes !join [!sha1 [!numbered [10000]], [xyz]]
    fails: INVALID_ARGUMENT.*\[10000\]
  - requests: {all: 0}

a bad hash after 10,000 good ones is refused whole (reserve under the caller's id):
  - {reserve: null, hashes: *hashes, reservation: id, fails: 'INVALID_ARGUMENT.*\[10000\]'}
  - requests: {all: 0}

an empty text after 10,001 others is refused whole:
  - reserve: !join [!numbered [10001], [""]]
    fails: INVALID_ARGUMENT.*texts\[10001\] is empty
  - requests: {all: 0}

a long receipt after 10,000 others is refused whole:
  - commit: !numbered [10001]
    reservation: id
    receipts: !join [!repeat [[row], 10000], [!repeat [r, 4097]]]
    fails: INVALID_ARGUMENT.*\[10000\]
  - requests: {all: 0}

a window under 1 s is an error when it is given:
  - {connect: {window: 0.5}, fails: INVALID_ARGUMENT.*window}
  - connect: {}
  - {filter: [a], window: 0.5, fails: &window INVALID_ARGUMENT.*window}
  - {guard: [a], window: 0.5, fails: *window, writes: []}
  - {check: [a], window: 0.5, fails: *window, failed_open: 0}
  - requests: {all: 0}

a lease of $lease s is an error:
  - each: [{lease: 0}, {lease: 86401}]
  - {guard: [a], lease: $lease, fails: &lease INVALID_ARGUMENT.*lease, writes: []}
  - {reserve: [a], lease: $lease, fails: *lease}
  - {renew: [a], lease: $lease, reservation: id, fails: *lease, failed_open: 0}
  - requests: {all: 0}

forget with too few receipts removes nothing:
  - given: {a: row, b: row}
  - {forget: [a, b], receipts: [], fails: RECEIPT_COUNT_MISMATCH}
  - {forget: [a, b], receipts: [row], fails: RECEIPT_COUNT_MISMATCH}
  - {forget: [a, b], receipts: [row, other], gives: [true, false]}
  - entries: {a: new, b: row}
