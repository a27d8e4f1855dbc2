package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

func runOptionsFrom(t *testing.T, file string, args ...string) (runOptions, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "podsweep.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	var o runOptions
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	o.bind(flags)
	require.NoError(t, flags.Parse(append(args, "--config", path)))
	err := o.complete(flags)
	o.file = ""
	return o, err
}

func version1Config(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/version-1.yaml")
	require.NoError(tb, err)
	return string(data)
}

func TestVersion1OfTheConfigOpensWholeHoweverItWasSaved(t *testing.T) {
	want := runOptions{
		config: cleanup.Config{
			Namespaces: []string{"data", "ml"}, ExcludeNamespaces: []string{"ml"}, Selector: "team=data",
			Argo: cleanup.ArgoConfig{
				Namespace: "workflows", ConfigMap: "settings", InstanceID: ptr.To("blue"),
				DeleteDelay: ptr.To(30 * time.Second), DeleteGrace: ptr.To(20 * time.Second),
			},
			Policy: policy.Settings{
				Stop: policy.Observe, GC: policy.Off, TeamSettings: true, Claims: true, UnknownSidecarWait: ptr.To(time.Hour), WaitTimeout: ptr.To(2 * time.Hour),
				RetainSucceeded: ptr.To(time.Hour), RetainFailed: ptr.To(72 * time.Hour), ForceDeleteLostAfter: ptr.To(10 * time.Minute),
			},
			Exec:    executor.Options{Timeout: 5 * time.Second, Protocol: executor.WebSocket},
			Recipes: []executor.Recipe{{Container: "vault-agent", Command: []string{"/bin/sh", "-c", "kill -%d 1"}}},
			Workers: 8, QPS: 200, Burst: 400,
		},
		cluster: clusterOptions{kubeconfig: "/etc/podsweep/kubeconfig", context: "production"},
		log:     logOptions{level: "debug", format: "json"},
		listen:  "127.0.0.1:9000",
		// The file asks for an election, but nothing is enforced.
		elect: false,
		lease: cleanup.Lease{Namespace: "podsweep", Name: "blue"},
	}
	plain := version1Config(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"plain": plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\uFEFF" + plain, "UTF-16": utf16, "separators": "---\n" + plain + "---\n",
	} {
		got, err := runOptionsFrom(t, file)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestFlagsWinOverTheFileAndTheFileOverTheDefaults(t *testing.T) {
	o, err := runOptionsFrom(t, "namespaces: [a]\nworkers: 2\nleaderElect: true\ngc: off", "-n", "b,c", "-n", "d")
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "c", "d"}, o.config.Namespaces)
	assert.Equal(t, 2, o.config.Workers)
	assert.True(t, o.elect)

	o, err = runOptionsFrom(t, "gc: off\nleaderElect: true", "--dry-run")
	require.NoError(t, err)
	assert.Equal(t, []policy.Mode{policy.Observe, policy.Off}, []policy.Mode{o.config.Policy.Stop, o.config.Policy.GC})
	assert.False(t, o.elect)

	o, err = runOptionsFrom(t, "version: 1")
	require.NoError(t, err)
	assert.Equal(t, cleanup.DefaultConfig(), o.config)
}

func TestDurationsTakeDaysAndOff(t *testing.T) {
	o, err := runOptionsFrom(t, "retainFailed: 1d12h\nretainSucceeded: 0s\nforceDeleteLostAfter: off\nwaitContainerTimeout: 1h\nmaxDeletes: 500 / 7d\nunknownSidecarWait: Off", "--wait-container-timeout=off")
	require.NoError(t, err)
	s := o.config.Policy
	assert.Nil(t, s.UnknownSidecarWait)
	assert.Equal(t, []*time.Duration{ptr.To(36 * time.Hour), ptr.To[time.Duration](0), nil, nil}, []*time.Duration{s.RetainFailed, s.RetainSucceeded, s.ForceDeleteLostAfter, s.WaitTimeout})
	assert.Equal(t, cleanup.DeleteCap{Deletes: 500, Per: 7 * 24 * time.Hour}, o.config.MaxDeletes)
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
		_, err := runOptionsFrom(t, file)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheConfigIsReadUpToItsLimit(t *testing.T) {
	const last = "\nworkers: 17"
	full := strings.Repeat("#", 1<<20-len(last)) + last
	o, err := runOptionsFrom(t, full)
	require.NoError(t, err)
	assert.Equal(t, 17, o.config.Workers)
	_, err = runOptionsFrom(t, full+"\n")
	assert.ErrorContains(t, err, "larger than 1 MiB")
}

func TestAliasesCannotTakeTheConfigPastItsLimit(t *testing.T) {
	recipes := func(aliases int) string {
		return "recipes: [&r {container: a, command: [" + strings.Repeat("x", 1023) + "]}" + strings.Repeat(", *r", aliases) + "]"
	}
	o, err := runOptionsFrom(t, recipes(1023))
	require.NoError(t, err)
	assert.Len(t, o.config.Recipes, 1024)
	_, err = runOptionsFrom(t, recipes(1024))
	assert.ErrorContains(t, err, "the recipes are larger than 1 MiB")
}

func TestARecipeSaysHowASidecarEnds(t *testing.T) {
	o, err := runOptionsFrom(t, `recipes: [{image: "*/collector", stop: never}, {container: mesh, stop: kubelet, network: true, command: [/quit]},
  {container: a, native: true}, {container: b, native: false}]`)
	require.NoError(t, err)
	assert.Equal(t, []executor.Recipe{
		{Image: "*/collector", Stop: executor.StopNever},
		{Container: "mesh", Stop: executor.StopByKubelet, Network: true, Command: []string{"/quit"}},
		{Container: "a", Native: ptr.To(true)},
		{Container: "b", Native: ptr.To(false)},
	}, o.config.Recipes)
}

func TestARecipeThatCouldMatchNoContainerIsRefused(t *testing.T) {
	for _, name := range []string{"Vault", "vault agent", "a,b", "'vault-*'", "null", "~", "[a]"} {
		_, err := runOptionsFrom(t, "recipes:\n- command: [stop]\n  container: "+name)
		assert.ErrorContains(t, err, "line 3: want a container's exact name", name)
	}
}

func TestABadCommandLineGetsOneLine(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"run --wrokers=3", exitUsage, "unknown flag: --wrokers: did you mean --workers? (see 'podsweep run --help')"},
		{"run --stop=\x1b[2J", exitUsage, "want one of enforce, observe, off"},
		{"run --exec-timeout=0s", exitUsage, "above zero"},
		{"run --config=/no/such/file", exitUsage, "--config: open /no/such/file"},
		{"run extra", exitUsage, `"extra"`},
		{"rn", exitUsage, `unknown command "rn"`},
		{"run", exitFailure, "no cluster is configured: pass --kubeconfig"},
	} {
		var stdout, stderr bytes.Buffer
		assert.Equal(t, c.code, execute(t.Context(), strings.Fields(c.args), &stdout, &stderr), c.args)
		assert.Contains(t, stderr.String(), c.want)
		assert.Equal(t, 1, strings.Count(stderr.String(), "\n"), stderr.String())
		assert.NotContains(t, stderr.String(), "\x1b")
		assert.Empty(t, stdout.String())
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(version1Config(f))
	f.Add("recipes: &a [*a]")
	f.Add("selector: a in (b,c),!d,e>1")
	f.Add("recipes: [{container: a, command: [b]}]")
	f.Add("? [a]\n: b\n<<: {qps: 1}")
	f.Fuzz(func(t *testing.T, file string) {
		var o runOptions
		config := configFile{flags: pflag.NewFlagSet("run", pflag.ContinueOnError)}
		o.bind(config.flags)
		if config.read(strings.NewReader(file)) == nil {
			assert.Positive(t, o.config.Workers)
			assert.Positive(t, o.config.Exec.Timeout)
			assert.Contains(t, []policy.Mode{policy.Enforce, policy.Observe, policy.Off}, o.config.Policy.Stop)
			assert.True(t, o.config.QPS == 0 || o.config.QPS >= 1)
			for _, namespace := range slices.Concat(o.config.Namespaces, o.config.ExcludeNamespaces, []string{o.config.Argo.Namespace}) {
				assert.Empty(t, validation.IsDNS1123Label(namespace), "an empty name would mean every namespace")
			}
			if o.config.Selector != "" {
				_, err := labels.Parse(argo.WorkflowLabel + "," + o.config.Selector)
				assert.NoError(t, err, "the selector is joined to Argo's label")
			}
			for _, recipe := range config.recipes {
				assert.True(t, len(validation.IsDNS1123Label(recipe.Container)) == 0 || (recipe.Container == "" && recipe.Image != ""))
				assert.True(t, len(recipe.Command) > 0 || recipe.Stop != "" || recipe.Network || recipe.Native != nil)
			}
		}
	})
}
