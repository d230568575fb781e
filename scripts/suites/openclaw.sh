# shellcheck shell=bash
# The example plugin in real OpenClaw, with the real server, a slow store and a scripted model.
source scripts/lib.sh
source clients/node/tools.sh

OPENCLAW=openclaw@2026.9.6

server_binary
project=$(mktemp -d)
trap 'wait; rm -rf "$project"' EXIT
conda_tools openclaw-node nodejs=24.16.0
once "$TOOLS/openclaw" "$OPENCLAW" \
  npm install --ignore-scripts --prefix "$TOOLS/openclaw" "$OPENCLAW" &
openclaw_install=$!
install_node_client "$project"
wait "$openclaw_install"
PATH=$TOOLS/openclaw/node_modules/.bin:$PATH

# The plugin gets the client by its own package.json, which looks for it two folders up.
plugin=$project/examples/openclaw-plugin
cp -r clients/node/examples "$project"
npm install --ignore-scripts --prefer-offline --prefix "$plugin"
cp -r --parents tests/openclaw clients/node/test/support "$project"

cd "$project" || exit
node --test --test-timeout=1800000 --test-reporter=spec tests/openclaw/openclaw.test.js
