#!/bin/sh
# Builds DIR/argo/workflow-controller: Argo's controller, with podsweep's SignalContainer in place of its own.
# The change and the commands are read from docs/reference/library.md, so that the page is what gets tested.
set -eu
dir=${1:?usage: swap-argo.sh DIR}
cd "$(dirname "$0")/../.."
page=$PWD/docs/reference/library.md
module=github.com/argoproj/argo-workflows/v3
file=workflow/controller/pod/queue.go

# block HEADING LANGUAGE prints the code under a heading.
block() { sed -n "/^### $1\$/,/^##/p" "$page" | sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/p" | grep -v '^```'; }
change=$(block 'Argo 3.6 and 3.7' diff)
commands=$(block Build sh)

go mod download $module
stock=$(go list -m -f '{{.Dir}}' $module)
rm -rf "$dir/argo" "$dir/podsweep"
mkdir -p "$dir"
cp -R "$stock" "$dir/argo"
chmod -R u+w "$dir/argo"
ln -s "$PWD" "$dir/podsweep"
cd "$dir/argo"

awk -v old="$(echo "$change" | sed -n 's/^-//p')" -v new="$(echo "$change" | sed -n 's/^+//p')" \
	'$0 == old { $0 = new; swapped++ } { print } END { exit swapped != 1 }' "$stock/$file" >$file || {
	echo "the diff in $page does not apply to $file" >&2
	exit 1
}
echo "$commands" | GOWORK=off sh -eux
