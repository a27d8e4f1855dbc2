package settings

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/executor"
)

// everything sets each setting to something other than its default.
const everything = `
kubeconfig: a
context: a
namespaces: [a, "no", "1"]
excludeNamespaces: [b]
namespaceSelector: c
selector: d in (e,f)
dryRun: false
stop: observe
gc: "off"
stopOwned: true
teamSettings: false
kubeletStop: false
claims: false
unknownSidecarWait: "off"
waitContainerTimeout: 1h
failUnstartableAfter: 2h
retainSucceeded: 0s
retainFailed: 7d
forceDeleteLostAfter: 3h
maxDeletes: 5/1h
stateConfigMap: a/b
argoNamespace: "null"
argoConfigMap: a
instanceID: ""
gcDeleteDelay: 0s
gcGracePeriod: 4h
execTimeout: 1s
execProtocol: spdy
workers: 1
qps: 1
burst: 1
leaderElect: true
leaderElectNamespace: a
leaderElectName: a
listen: ""
logLevel: warn
logFormat: json
recipes: [{container: a, image: "*/a", stop: kubelet, network: true, native: false}]
`

func TestEverySettingThatBearsOnADecisionIsPublishedAndAdopted(t *testing.T) {
	running, err := inputFrom(t, everything)
	require.NoError(t, err)
	published, err := running.Publish()
	require.NoError(t, err)
	adopted, err := NewInput().Adopt(published)
	require.NoError(t, err, published)

	want := Default()
	want.Namespaces, want.ExcludeNamespaces, want.NamespaceSelector, want.Selector = running.Namespaces, running.ExcludeNamespaces, running.NamespaceSelector, running.Selector
	want.Policy, want.MaxDeletes, want.Argo, want.Recipes = running.Policy, running.MaxDeletes, running.Argo, running.Recipes
	assert.Equal(t, want, adopted, published)
}

func TestNoFieldOfThePolicyLacksItsRow(t *testing.T) {
	var s Settings
	for _, row := range s.table() {
		if row.group.published() {
			// One of these suits each kind of value.
			_ = errors.Join(row.value.Set("true"), row.value.Set("1h"), row.value.Set("enforce"))
		}
	}
	fields := reflect.ValueOf(s.Policy)
	for i := range fields.NumField() {
		assert.False(t, fields.Field(i).IsZero(), "no published setting writes to %s", fields.Type().Field(i).Name)
	}
}

func TestVersion1OfThePublishedSettingsIsStillWhatIsWritten(t *testing.T) {
	s := Default()
	s.Namespaces, s.GC, s.RetainFailed = []string{"data"}, Off, ptr.To(7*24*time.Hour)
	s.Argo.InstanceID, s.Argo.DeleteDelay = ptr.To(""), ptr.To(5*time.Second)
	s.Recipes = []executor.Recipe{{Container: "agent", Command: []string{"quit", "--token=secret"}}, {Image: "*/shipper", Command: []string{"sh", "-c", "sleep 1"}}}
	published, err := s.Publish()
	require.NoError(t, err)
	assert.Equal(t, `argoNamespace: argo
claims: true
failUnstartableAfter: "off"
forceDeleteLostAfter: "off"
gc: "off"
gcDeleteDelay: 5s
instanceID: ""
kubeletStop: true
maxDeletes: "off"
namespaces:
- data
recipes:
- container: agent
  stop: exec
- image: '*/shipper'
  stop: never
retainFailed: 1w
retainSucceeded: "off"
stop: enforce
stopOwned: false
teamSettings: true
unknownSidecarWait: 1h
version: 1
waitContainerTimeout: "off"
`, published)
}

func TestPublishedSettingsNeverSupplyACommand(t *testing.T) {
	adopted, err := NewInput().Adopt("recipes: [{container: proxy, stop: exec, command: [echo, hello], newer: true}]\nnewer: true")
	require.NoError(t, err)
	assert.Equal(t, []executor.Recipe{{Container: "proxy", Stop: executor.StopByExec}}, adopted.Recipes)
}

func TestAProgramThatTheChartPublishesSparesASidecarOnlyIfItDoesNothing(t *testing.T) {
	for program, want := range map[string]executor.StopMode{"curl": executor.StopByKubelet, "busybox": executor.StopByKubelet, "sh": executor.StopByKubelet, "sleep": executor.StopNever} {
		recipes := "recipes: [{container: a, stop: kubelet, program: " + program + "}]"
		adopted, err := NewInput().Adopt(recipes)
		require.NoError(t, err)
		assert.Equal(t, []executor.Recipe{{Container: "a", Stop: want}}, adopted.Recipes, program)
		_, err = inputFrom(t, recipes)
		assert.ErrorContains(t, err, `unknown key "program"`)
	}
}

func TestWhatAPersonHasChosenWinsOverWhatIsPublishedButForTheScope(t *testing.T) {
	in, err := inputFrom(t, "retainFailed: 1h\nselector: mine", "--gc=enforce", "-n", "mine")
	require.NoError(t, err)
	before := in.Settings
	adopted, err := in.Adopt("dryRun: true\nretainFailed: 2h\nretainSucceeded: 3h\nnamespaces: [theirs]")
	require.NoError(t, err)
	assert.Equal(t, []*time.Duration{ptr.To(time.Hour), ptr.To(3 * time.Hour)}, []*time.Duration{adopted.RetainFailed, adopted.RetainSucceeded})
	assert.Equal(t, []Mode{Observe, Enforce}, []Mode{adopted.Stop, adopted.GC})
	assert.Equal(t, []string{"theirs"}, adopted.Namespaces)
	assert.Empty(t, adopted.Selector)
	assert.Equal(t, before, in.Settings, "the next install is read afresh")
}

func TestNoInstallHidesTheMilderSettingsOfAnother(t *testing.T) {
	harsh, mild := Default(), Default()
	harsh.Recipes, harsh.WaitTimeout, harsh.UnknownSidecarWait = []executor.Recipe{{Container: "collector", Stop: executor.StopByKubelet}}, ptr.To(time.Second), ptr.To(time.Second)
	mild.Recipes, mild.KubeletStop = []executor.Recipe{{Container: "collector", Stop: executor.StopNever}}, false

	assert.Equal(t, harsh, Default().StoppingAs(harsh))
	for _, serving := range [][]Settings{{harsh, mild}, {mild, harsh}} {
		both := Default().StoppingAs(serving...)
		assert.Equal(t, mild.Recipes[0], both.Recipes[0])
		assert.Equal(t, mild.Policy, both.Policy)
	}
}

// A new name would let a replica of each release lead at once.
func TestReleasedNamesOfTheLease(t *testing.T) {
	s := Default()
	assert.Equal(t, "podsweep-439d1acf1e", s.LeaseName().Name)

	s.Namespaces, s.ExcludeNamespaces, s.Selector = []string{"ml", "data", "ml", "test"}, []string{"test", "dev", "test"}, "team=data"
	s.Argo.InstanceID = ptr.To("blue")
	assert.Equal(t, "podsweep-6acb6c2b4a", s.LeaseName().Name)
	s.Lease.Name = "mine"
	assert.Equal(t, "mine", s.LeaseName().Name)
}
