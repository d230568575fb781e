a repeat in a later request is still a repeat:
  - reserve: &repeats !join [&texts !numbered [10001], [text 0, text 10000, text 0]]
    lease: 600
    reservation: id
    gives: !join [!repeat [[new], 10001], [repeated, repeated, repeated]]
  - {commit: *repeats, reservation: id, receipts: *repeats, gives: !repeat [[committed], 10004]}
  - {check: [text 10000, absent, text 9999], originals: true, gives_receipts: [text 10000, null, text 9999]}
  - {check: &some !numbered [1500], originals: true, gives_receipts: *some}
  - forget: !join [*texts, [absent, text 0]]
    gives: !join [!repeat [[true], 10001], [false, true]]
  - {filter: *repeats, strict: true, gives: *texts}

one text more often than a request allows:
  - {filter: !repeat [[a], 10001], strict: true, gives: [a]}

a large guard is one write, and its originals keep their places:
  - {guard: &even !numbered [1050, even $n], strict: true, receipt: $text}
  - guard: &all !join [&odd !numbered [1050, odd $n], *even, [odd 0]]
    strict: true
    receipt: $text
    writes: [*odd]
    gives: !join [!repeat [[written], 1050], !repeat [[duplicate], 1050], [repeated]]
    gives_receipts: *all
  - {guard: *all, writes: []}

receipts past the size of a request:
  - server: []
  - connect: {direct: true}
  - {reserve: &many !numbered [4200], lease: 600, reservation: id}
  - commit: *many
    reservation: id
    receipts: &receipts !repeat [[!repeat [r, 4096]], 4200]
    gives: !repeat [[committed], 4200]
  - {check: *many, originals: true, gives_receipts: *receipts}

records past the limit of a request:
  - {import: null, hashes: !sha1 [*texts], gives: 10001}

a strict filter that fails halfway leaves nothing:
  - server: [--max-entries-per-user, 10000]
  - {filter: *texts, strict: true, fails: USER_ENTRY_LIMIT}
  - until: {entry_count: 0}
  - {filter: !join [*texts, [text 10000]], gives: *texts, failed_open: 1}

a strict filter whose commit fails halfway returns all:
  - {fault: INTERNAL, of: Commit, after: 1}
  - {filter: *texts, strict: true, gives: *texts, failed_open: 1}

a call that fails halfway uses the answers that it got:
  - server: [--max-entries-per-user, 10000]
  - filter: [old]
  - {guard: !join [[old], &rest !numbered [10000]], writes: [*rest], failed_open: 1}
  - {filter: !join [[old], *rest, [text 9999]], gives: [text 9999], failed_open: 2}
