package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/executor"
)

func TestNoInstallHidesTheMilderSettingsOfAnother(t *testing.T) {
	harsh, mild := config.Default(), config.Default()
	harsh.Recipes, harsh.Policy.WaitTimeout = []executor.Recipe{{Container: "collector", Stop: executor.StopByKubelet}}, ptr.To(time.Second)
	mild.Recipes, mild.Policy.KubeletStop = []executor.Recipe{{Container: "collector", Stop: executor.StopNever}}, false

	alone := mildest(config.Default(), []config.Config{harsh})
	assert.Equal(t, harsh.Recipes, alone.Recipes)
	assert.Equal(t, harsh.Policy.WaitTimeout, alone.Policy.WaitTimeout)
	for _, serving := range [][]config.Config{{harsh, mild}, {mild, harsh}} {
		both := mildest(config.Default(), serving)
		assert.Equal(t, mild.Recipes[0], both.Recipes[0])
		assert.Nil(t, both.Policy.WaitTimeout)
		assert.False(t, both.Policy.KubeletStop)
	}
}
