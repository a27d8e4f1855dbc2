package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestAPauseGoesToItsSuccessorWhateverAnotherShardDoes(t *testing.T) {
	began := time.Now().Add(-24 * time.Hour)
	// ended returns one that ran for as long as given.
	ended := func(hash, namespace string, ran time.Duration) state.Install {
		install := state.Install{Name: types.NamespacedName{Name: "podsweep-" + hash + "-state"}, Settings: "namespaces: [" + namespace + "]"}
		install.Controller = state.Controller{Process: state.Process{Started: began}, Beat: began.Add(ran), Ended: true}
		return install
	}
	start := func(own state.Install, namespace string, all ...state.Install) (found legacy) {
		found.inherit(append(all, own), own.Name.Name, settings.Settings{Namespaces: []string{namespace}})
		return found
	}
	paused := ended("aaaaaaaaaa", "a", time.Hour)
	paused.Asked = policy.Pause{GC: true}

	assert.False(t, start(ended("bbbbbbbbbb", "b", time.Hour), "b", paused).Pause.Any(), "a shard that has long run beside it")
	newcomer := ended("cccccccccc", "c", 0)
	found := start(newcomer, "c", paused)
	assert.Equal(t, paused.Asked, found.Pause, "it may have replaced it")

	newcomer.Inherited = found.inherited
	assert.False(t, start(newcomer, "c", paused).Pause.Any(), "only once")
	assert.Equal(t, paused.Asked, start(ended("dddddddddd", "a", 0), "a", paused, newcomer).Pause)
}
