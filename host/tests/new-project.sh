# Creates a project outside the checkout, and builds it with the command that `new` prints.
# Usage: new-project.sh SERVER LANGUAGE|extractor OUTPUT
set -eu
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
if [ "$2" = extractor ]; then option=--kind; else option=--lang; fi
FILE_MANAGER_HOME=home "$1" new "new-$2" "$option" "$2" > instructions
cd "new-$2"
sh -c "$(sed -n 3p ../instructions)"
cp "$(sed -n 's/^To install it, copy \([^ ]*\) .*/\1/p' ../instructions)" "$3"
