package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/executor"
)

func inputFrom(t *testing.T, file string, args ...string) (*Input, error) {
	t.Helper()
	in := NewInput()
	in.File = filepath.Join(t.TempDir(), "podsweep.yaml")
	require.NoError(t, os.WriteFile(in.File, []byte(file), 0o600))
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	in.Bind(flags)
	require.NoError(t, flags.Parse(args))
	return in, in.Load(flags)
}

func version1Config(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/version-1.yaml")
	require.NoError(tb, err)
	return string(data)
}

func TestVersion1OfTheConfigOpensWholeHoweverItWasSaved(t *testing.T) {
	want := Settings{
		Namespaces: []string{"data", "ml"}, ExcludeNamespaces: []string{"ml"}, Selector: "team=data",
		Argo: Argo{
			Namespace: "workflows", ConfigMap: "settings", InstanceID: ptr.To("blue"),
			DeleteDelay: ptr.To(30 * time.Second), DeleteGrace: ptr.To(20 * time.Second),
		},
		Policy: Policy{
			Stop: Observe, GC: Off, TeamSettings: true, Claims: true, UnknownSidecarWait: ptr.To(time.Hour), WaitTimeout: ptr.To(2 * time.Hour),
			RetainSucceeded: ptr.To(time.Hour), RetainFailed: ptr.To(72 * time.Hour), ForceDeleteLostAfter: ptr.To(10 * time.Minute),
		},
		Exec:    executor.Options{Timeout: 5 * time.Second, Protocol: executor.WebSocket},
		Recipes: []executor.Recipe{{Container: "vault-agent", Command: []string{"/bin/sh", "-c", "kill -%d 1"}}},
		Workers: 8, QPS: 200, Burst: 400,
		Kubeconfig: "/etc/podsweep/kubeconfig", Context: "production", LogLevel: "debug", LogFormat: "json", Listen: "127.0.0.1:9000",
		// The file asks for an election, but nothing is enforced.
		LeaderElect: false, Lease: types.NamespacedName{Namespace: "podsweep", Name: "blue"},
	}
	plain := version1Config(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"plain": plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\uFEFF" + plain, "UTF-16": utf16, "separators": "---\n" + plain + "---\n",
	} {
		got, err := inputFrom(t, file)
		require.NoError(t, err, name)
		assert.Equal(t, want, got.Settings, name)
	}
}

func TestFlagsWinOverTheFileAndTheFileOverTheDefaults(t *testing.T) {
	o, err := inputFrom(t, "namespaces: [a]\nworkers: 2\nleaderElect: true\ngc: off", "-n", "b,c", "-n", "d")
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "c", "d"}, o.Namespaces)
	assert.Equal(t, 2, o.Workers)
	assert.True(t, o.LeaderElect)

	o, err = inputFrom(t, "gc: off\nleaderElect: true", "--dry-run")
	require.NoError(t, err)
	assert.Equal(t, []Mode{Observe, Off}, []Mode{o.Stop, o.GC})
	assert.False(t, o.LeaderElect)

	o, err = inputFrom(t, "version: 1")
	require.NoError(t, err)
	assert.Equal(t, Default(), o.Settings)
}

func TestDurationsTakeDaysAndOff(t *testing.T) {
	o, err := inputFrom(t, "retainFailed: 1d12h\nretainSucceeded: 0s\nforceDeleteLostAfter: off\nwaitContainerTimeout: 1h\nmaxDeletes: 500 / 7d\nunknownSidecarWait: Off", "--wait-container-timeout=off")
	require.NoError(t, err)
	s := o.Policy
	assert.Nil(t, s.UnknownSidecarWait)
	assert.Equal(t, []*time.Duration{ptr.To(36 * time.Hour), ptr.To[time.Duration](0), nil, nil}, []*time.Duration{s.RetainFailed, s.RetainSucceeded, s.ForceDeleteLostAfter, s.WaitTimeout})
	assert.Equal(t, Cap{Deletes: 500, Per: 7 * 24 * time.Hour}, o.MaxDeletes)
}

func TestAFaultInTheConfigIsNamed(t *testing.T) {
	for file, want := range map[string]string{
		"qps: 5\nworkres: 3":                    `line 2: unknown key "workres": did you mean workers?`,
		"exec-timeout: 3s":                      "did you mean execTimeout?",
		"namespace: a":                          "did you mean namespaces or",
		"zzzzzz: 1":                             "the keys are version, recipes, kubeconfig",
		"execTimeout: 10":                       `line 1: execTimeout: "10" is invalid: want a duration with its unit`,
		"retainFailed: 7 days":                  "such as 30s, 5m, 12h, 7d or 1d12h, or off",
		"execTimeout: off":                      "want a duration with its unit",
		"maxDeletes: 500":                       "N/DURATION such as 500/1h",
		"maxDeletes: 0/1h":                      "one delete and one second at least",
		"stateConfigMap: a/b/c":                 "want an object name",
		"namespaceSelector: a b":                "want a label selector",
		"stop: false":                           "want one of enforce, observe, off",
		"dryRun: yes":                           "want true or false",
		"dryRun:":                               "dryRun has no value",
		"workers: [1]":                          "workers takes a single value",
		"workers: 0":                            "want a whole number",
		"qps: .nan":                             "0 for no limit",
		"namespaces: [Data]":                    "want a namespace name",
		"selector: a==b==c":                     "want a label selector",
		"qps: 1\nqps: 2":                        `"qps" is already set on line 1`,
		"qps: 1\n---\nburst: 2":                 "a second YAML document",
		"version: 2":                            `version "2" is unknown`,
		"# cut short":                           "holds no settings",
		"- a":                                   "key: value",
		"a: [":                                  "yaml: line 1",
		"recipes: [{container: a}]":             "needs a command, a stop or network: true",
		"recipes: [{stop: never}]":              "needs a container or an image",
		"recipes: [{image: a, stop: later}]":    "want exec, kubelet or never",
		"recipes: [{image: a, network: maybe}]": "want true or false",
		"recipes: [{image: a, native: }]":       "want true or false",
		`recipes: [{image: "[a", stop: never}]`: "want an image",
		"recipes: [{image: a b, stop: never}]":  "want an image",
		"recipes: [{image: a, stop: never, command: [b]}]":     "takes no command",
		`recipes: [{image: a, command: ["%d %s"]}]`:            `the recipe for "a"`,
		"recipes: [{container: a, cmd: [b]}]":                  `unknown key "cmd"`,
		"recipes: [{container: a, command: b}]":                "want a list",
		`recipes: [{container: a, command: [kill, "-%d %s"]}]`: "bad kill command",
		strings.Repeat("#", maxConfigBytes+1):                  "larger than 1 MiB",
	} {
		_, err := inputFrom(t, file)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheConfigIsReadUpToItsLimit(t *testing.T) {
	const last = "\nworkers: 17"
	full := strings.Repeat("#", 1<<20-len(last)) + last
	o, err := inputFrom(t, full)
	require.NoError(t, err)
	assert.Equal(t, 17, o.Workers)
	_, err = inputFrom(t, full+"\n")
	assert.ErrorContains(t, err, "larger than 1 MiB")
}

func TestAliasesCannotTakeTheConfigPastItsLimit(t *testing.T) {
	recipes := func(aliases int) string {
		return "recipes: [&r {container: a, command: [" + strings.Repeat("x", 1023) + "]}" + strings.Repeat(", *r", aliases) + "]"
	}
	o, err := inputFrom(t, recipes(1023))
	require.NoError(t, err)
	assert.Len(t, o.Recipes, 1024)
	_, err = inputFrom(t, recipes(1024))
	assert.ErrorContains(t, err, "the recipes are larger than 1 MiB")
}

func TestARecipeSaysHowASidecarEnds(t *testing.T) {
	o, err := inputFrom(t, `recipes: [{image: "*/collector", stop: never}, {container: mesh, stop: kubelet, network: true, command: [/quit]},
  {container: a, native: true}, {container: b, native: false}]`)
	require.NoError(t, err)
	assert.Equal(t, []executor.Recipe{
		{Image: "*/collector", Stop: executor.StopNever},
		{Container: "mesh", Stop: executor.StopByKubelet, Network: true, Command: []string{"/quit"}},
		{Container: "a", Native: ptr.To(true)},
		{Container: "b", Native: ptr.To(false)},
	}, o.Recipes)
}

func TestARecipeThatCouldMatchNoContainerIsRefused(t *testing.T) {
	for _, name := range []string{"Vault", "vault agent", "a,b", "'vault-*'", "null", "~", "[a]"} {
		_, err := inputFrom(t, "recipes:\n- command: [stop]\n  container: "+name)
		assert.ErrorContains(t, err, "line 3: want a container's exact name", name)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(version1Config(f))
	f.Add("recipes: &a [*a]")
	f.Add("selector: a in (b,c),!d,e>1")
	f.Add("recipes: [{container: a, command: [b]}]")
	f.Add("? [a]\n: b\n<<: {qps: 1}")
	f.Fuzz(func(t *testing.T, content string) {
		o := NewInput()
		if (&file{into: &o.Settings, given: o.given}).read(strings.NewReader(content)) == nil {
			assert.Positive(t, o.Workers)
			assert.Positive(t, o.Exec.Timeout)
			assert.Contains(t, []Mode{Enforce, Observe, Off}, o.Stop)
			assert.True(t, o.QPS == 0 || o.QPS >= 1)
			for _, namespace := range slices.Concat(o.Namespaces, o.ExcludeNamespaces, []string{o.Argo.Namespace}) {
				assert.Empty(t, validation.IsDNS1123Label(namespace), "an empty name would mean every namespace")
			}
			if o.Selector != "" {
				_, err := labels.Parse(argo.WorkflowLabel + "," + o.Selector)
				assert.NoError(t, err, "the selector is joined to Argo's label")
			}
			for _, recipe := range o.Recipes {
				assert.True(t, len(validation.IsDNS1123Label(recipe.Container)) == 0 || (recipe.Container == "" && recipe.Image != ""))
				assert.True(t, len(recipe.Command) > 0 || recipe.Stop != "" || recipe.Network || recipe.Native != nil)
			}
		}
	})
}
