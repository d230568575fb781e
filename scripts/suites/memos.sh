# shellcheck shell=bash
# The MemOS plugin, through MemOS's REST app, on PostgreSQL and Neo4j. Arguments go to pytest.
source scripts/lib.sh
source scripts/hosts.sh

tests=clients/python/tests_memos
for program in java mvn; do
  command -v "$program" >/dev/null || fail "$program is needed to run Neo4j"
done

once "$TOOLS/neo4j" "$(<"$tests/neo4j.pom.xml")" mvn --quiet --batch-mode \
  --file "$tests/neo4j.pom.xml" -Dmaven.repo.local="$TOOLS/maven" \
  -DoutputDirectory="$TOOLS/neo4j/lib" \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies &
neo4j_job=$!
postgres_store
memos_host
wait "$neo4j_job"

server_binary
export DEDUP_TEST_NEO4J=$TOOLS/neo4j
# One process for each GRAPH_DB_BACKEND.
pytest --quiet --numprocesses 3 --dist loadgroup -o pythonpath=tests_adapters "$tests" "$@"
