package team

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// readEither fails unless a label reads as an annotation does.
func readEither(t *testing.T, key, value string) *Settings {
	t.Helper()
	pairs := map[string]string{key: value}
	s := Read(&metav1.ObjectMeta{Annotations: pairs})
	assert.Equal(t, s, Read(&metav1.ObjectMeta{Labels: pairs}), key)
	return s
}

func TestWhatIsPlainIsFollowedHoweverItWasTyped(t *testing.T) {
	week := &Settings{RetainSucceeded: Period{Given: true, After: 7 * 24 * time.Hour}}
	for _, c := range []struct {
		key, value string
		want       *Settings
	}{
		{stopKey, " Observe\n", &Settings{Stop: "observe"}},
		{gcKey, "OFF", &Settings{GC: "off"}},
		{gcKey, "false", &Settings{GC: "off"}},
		{keepKey, "True", &Settings{Keep: true}},
		{keepKey, "yes", &Settings{Keep: true}},
		{keepKey, "false", nil},
		{"podsweep/Keep", "true", &Settings{Keep: true}},
		{"podsweep.io/keep", "true", &Settings{Keep: true}},
		{"podsweep-keep", "true", &Settings{Keep: true}},
		{"pod-sweep/keep", "true", &Settings{Keep: true}},
		{retainFailedKey, "1d12h ", &Settings{RetainFailed: Period{Given: true, After: 36 * time.Hour}}},
		{retainSucceededKey, "0s", &Settings{RetainSucceeded: Period{Given: true}}},
		{retainSucceededKey, "off", &Settings{RetainSucceeded: never}},
		{retainSucceededKey, "7D", week},
		{"podsweep/retainSucceeded", "7d", week},
		{"podsweep/retain_succeeded", "1w", week},
	} {
		assert.Equal(t, c.want, readEither(t, c.key, c.value), "%s=%s", c.key, c.value)
	}
}

func TestOthersKeysAndPodsweepsOwnNotesAskForNothing(t *testing.T) {
	for key, value := range map[string]string{
		"podsweep/let-finish": "proxy", "podsweep/native": "proxy", "podsweep/moved": "proxy", "podsweep/would-move": "proxy", "stop.podsweep/keep": "{}",
		"podsweep": "enabled", "podsweep.example.com/shard": "a", "example.com/keep": "true", "operators.coreos.com/podsweep.argo": "",
		"pod-step": "build", "pod-step/name": "build", "pod-security.kubernetes.io/enforce": "restricted", "prometheus.io/port": "80",
	} {
		assert.Nil(t, readEither(t, key, value), key)
	}
	sharded := &metav1.ObjectMeta{Labels: map[string]string{"podsweep/shard": "a", keepKey: "true"}}
	assert.Equal(t, &Settings{Keep: true}, Read(sharded, "podsweep/shard", keepKey), "the operator selects by it")
}

func TestAValueThatDoesNotParseIsTheMildestAndIsNamed(t *testing.T) {
	assert.Equal(t, &Settings{GC: "off", Fault: `podsweep/gc is "enforce": want observe or off. It counts as off.`}, readEither(t, gcKey, "enforce"))
	assert.Equal(t, &Settings{Keep: true, KeepFault: `podsweep/keep is "no": want true or false. It counts as true.`}, readEither(t, keepKey, "no"))
	for _, value := range []string{"", "7", "-1h", "7 days", "1.5d", "999999999d", "\x1b[2J", strings.Repeat("9", 200_000), "1M", "1M15d"} {
		s := readEither(t, retainFailedKey, value)
		require.Equal(t, never, s.RetainFailed, value)
		assert.Regexp(t, `want .* 5m.*, or off`, s.Fault)
		assert.Less(t, len(s.Fault), 220)
		assert.NotContains(t, s.Fault, "\x1b")
	}
	assert.Contains(t, readEither(t, retainSucceededKey, "1M").Fault, "months or minutes")
}

func TestALabelAndAnAnnotationThatDisagreeAreTheMildest(t *testing.T) {
	both := func(label, annotation string) *Settings {
		return Read(&metav1.ObjectMeta{Labels: map[string]string{retainFailedKey: label}, Annotations: map[string]string{retainFailedKey: annotation}})
	}
	assert.Equal(t, &Settings{RetainFailed: Period{Given: true, After: 24 * time.Hour}}, both("1d", "24h"))
	assert.Equal(t, never, both("0s", "7d").RetainFailed)
	assert.Regexp(t, `"7d".*"0s"`, both("0s", "7d").Fault)
}

func TestAKeyThatIsNotUnderstoodKeepsAndIsNamed(t *testing.T) {
	for key, stop := range map[string]string{
		"podsweep/kep": "", "podsweep/retention": "", "podsweep/retain-fail": "", "podsweep.io/ttl": "", "podswep/retain-failed": "", "podsweeper/keep": "",
		"podsweep.argoproj.io/keep": "", "example.com/podsweep-keep": "", "podsweep_ignore": "", "podsweep": "",
		"podsweep/stp": "off", "podsweep/let-finsh": "off", "podswep/stop": "off",
	} {
		s := readEither(t, key, "0s")
		require.NotNil(t, s, key)
		assert.Equal(t, &Settings{Keep: true, FailUnstartable: never, StopOwned: No, Stop: stop, KeepFault: s.KeepFault}, s, key)
		assert.Contains(t, s.KeepFault, key+` is "0s"`)
		assert.Contains(t, s.KeepFault, "want one of podsweep/keep, ")
	}

	misplaced := ReadOwner(&metav1.ObjectMeta{Annotations: map[string]string{"podsweep/let-finish": "collector"}})
	assert.Equal(t, "off", misplaced.Stop)
	assert.Contains(t, misplaced.KeepFault, "podMetadata")

	many := map[string]string{}
	for i := range 10_000 {
		many[fmt.Sprint("podsweep/key-", i)] = "true"
	}
	assert.Less(t, len(Read(&metav1.ObjectMeta{Annotations: many}).KeepFault), 1024)
}

func TestAListOfContainersIsReadHoweverItsKeyWasTyped(t *testing.T) {
	meta := &metav1.ObjectMeta{Labels: map[string]string{"podsweep/let-finish": "a"}, Annotations: map[string]string{"podsweep.io/letFinish": "b", "podsweep/native": "c"}}
	assert.ElementsMatch(t, []string{"a", "b"}, Values(meta, "podsweep/let-finish"))
}
