#!/bin/sh
# Builds DIR/argo/workflow-controller: Argo's controller, with podsweep's SignalContainer in place of its own.
# The change and the commands are read from docs/library.md, so that the page is what gets tested.
set -eu
dir=${1:?usage: swap-argo.sh DIR}
cd "$(dirname "$0")/../.."
page=$PWD/docs/library.md
module=github.com/argoproj/argo-workflows/v3
file=workflow/controller/pod/queue.go

block() { sed -n '/^## SignalContainer in Argo/,$p' "$page" | sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/p" | grep -v '^```'; }

go mod download $module
stock=$(go list -m -f '{{.Dir}}' $module)
rm -rf "$dir/argo" "$dir/podsweep"
mkdir -p "$dir"
cp -R "$stock" "$dir/argo"
chmod -R u+w "$dir/argo"
ln -s "$PWD" "$dir/podsweep"
cd "$dir/argo"

awk -v old="$(block diff | sed -n 's/^-//p')" -v new="$(block diff | sed -n 's/^+//p')" \
	'$0 == old { $0 = new; swapped++ } { print } END { exit swapped != 1 }' "$stock/$file" >$file || {
	echo "the diff in $page does not apply to $file" >&2
	exit 1
}
block sh | GOWORK=off sh -eux
