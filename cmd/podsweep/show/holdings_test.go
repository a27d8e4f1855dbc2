package show

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

func TestHoldingsFitANarrowTerminalButForTheirCommands(t *testing.T) {
	command := "kubectl delete " + strings.Repeat("long ", 20) + "\x1b[2J"
	held := holdings.Held{Namespace: "data", Name: "scratch", Label: "job/cruncher", Workflow: "train", Hours: 3, Command: command}
	work := holdings.Work{
		Held: held, Pods: []string{"a"}, Reserved: argo.Resources{GPU: 8}, Origin: aftermath.CutOff, Reason: policy.InOtherHands, Detail: "x\x1b[2J manages it",
	}
	all := &holdings.Holdings{Work: []holdings.Work{work, work, work}, Claims: []holdings.Claim{{Held: held, Bytes: 500_000_000_000, UsedBy: "a"}}}
	printed := holdingsPrinter{terminal: terminal{width: 60}, allNamespaces: true, limit: reportPrinter{}.limit}.print(all)

	assert.NotContains(t, printed, "\x1b")
	assert.Equal(t, shownHoldings+1, strings.Count(printed, "\n  kubectl delete "))
	assert.Regexp(t, `(?s)GPU\ndata +job/cruncher +wf/train +3 .* 8\n.*and 1 more.*pvc/scratch .* 500G\n  Pod a still uses it`, printed)
	for line := range strings.SplitSeq(printed, "\n") {
		if !strings.HasPrefix(line, "  kubectl ") {
			assert.LessOrEqual(t, len(line), 60, line)
		}
	}
}
