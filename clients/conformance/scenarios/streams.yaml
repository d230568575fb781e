answers come in order, and a refused request does not end the stream:
  - stream: [texts: [a], {texts: [a], user: " "}, texts: [b, a]]
    gives: [[new], USER_INVALID, [new, duplicate]]
  - entries: {a: duplicate, b: duplicate}

leaving releases the requests whose answers were not read:
  - given: {old: row}
  - stream: [texts: [read], texts: [unread, old], {texts: [held], lease: 600}]
    read: 1
    during: [until: {entries: {unread: duplicate, held: pending}}]
    gives: [[new]]
  - until: {entries: {read: duplicate, unread: new, old: row, held: new}}

each answer has a deadline:
  - connect: {timeout: 0.2}
  - {fault: drop, of: CheckAndReserveStream}
  - {stream: [texts: [a]], fails: DEADLINE_EXCEEDED}

an old server is named:
  - fault: old
  - {stream: [texts: [a]], fails: upgrade}
