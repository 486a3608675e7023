# Installs the `make dist` packages outside the checkout, and runs the official client against each.
# Usage: installed.sh CHECKOUT [another installed binary]
set -eu
checkout=$1
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

tar -xzf "$checkout"/dist/*.tar.gz --strip-components 1
npm install --prefix npm --offline --no-audit --no-fund "$checkout"/dist/*.tgz
(cd npm && npx --offline file-manager-mcp --version)
cp "$checkout/target/fixtures/find-duplicates.wasm" plugin.wasm

for server in "$temp_directory/file-manager-mcp" "$temp_directory/npm/node_modules/.bin/file-manager-mcp" ${2:+"$2"}; do
    rm -rf box home && mkdir box
    SERVER=$server FILE_SANDBOX=box FILE_MANAGER_HOME=home node "$checkout/host/tests/clients/workflow.mjs" v2
    echo "ok $server"
done
