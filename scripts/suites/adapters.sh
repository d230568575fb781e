# shellcheck shell=bash
# One set of scenarios on agent-memory-server, mem0 and MemOS. Arguments go to pytest.
source scripts/lib.sh
source scripts/hosts.sh

postgres_store
valkey_store
server_binary
for hosts in adapter_hosts memos_host; do
  (
    "$hosts"
    pytest --quiet --numprocesses 2 --dist loadgroup clients/python/tests_adapters "$@"
  )
done
