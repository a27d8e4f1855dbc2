//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/testenv"
)

// Helm takes podsweep's rights away before its pod is told to end.
func TestChartGivesClaimsBackBeforeItsRightsGo(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"uninstall": {"uninstall", chartRelease},
		"dry run":   {"upgrade", chartRelease, chartDir, "--reuse-values", "--set=config.dryRun=true"},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			controller := e.StartArgo()
			installChart(t, e, "singleNamespace=true", "admissionPolicy.enabled=true")
			confinedPods(t, e, chartRelease)
			step := holdClaim(e, controller)

			e.Helm(command...)
			assert.NotContains(t, e.Pod(step.name).Annotations, killCmd+"proxy")
			step.ends()
			assert.True(t, testenv.Terminated("proxy")(e.Pod(step.name)))
		})
	}
}
