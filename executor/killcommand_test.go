package executor_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/executor"
)

const annotation = "workflows.argoproj.io/kill-cmd-sidecar"

func stepPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argo", Name: "step", UID: "first"},
		Spec: corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{
			{Name: "wait", Command: []string{"argoexec", "wait"}},
			{Name: "main", Command: []string{"/var/run/argo/argoexec", "emissary", "--", "train"}},
			{Name: "moved", Command: []string{"/argo-bin/argoexec", "emissary", "--", "serve"}},
			{Name: "lookalike", Command: []string{"/bin/not-argoexec"}},
			{Name: "sidecar"}, {Name: "istio-proxy"}, {Name: "linkerd-proxy"},
		}},
	}
}

func annotated(value string) *corev1.Pod {
	pod := stepPod()
	pod.Annotations = map[string]string{annotation: value}
	return pod
}

func TestKillCommandTakesTheFirstWayThatApplies(t *testing.T) {
	recipes := append([]executor.Recipe{
		{Container: "sidecar", Command: []string{"outranked"}},
		{Container: "moved", Command: []string{"term-only"}},
		{Container: "lookalike", Command: []string{"term-only"}},
		{Container: "lookalike", Command: []string{"stop", "--signal=%d"}},
	}, executor.DefaultRecipes()...)
	for _, test := range []struct {
		container string
		signal    syscall.Signal
		recipes   []executor.Recipe
		want      string
	}{
		{"sidecar", syscall.SIGTERM, recipes, "annotated"},
		{"sidecar", syscall.SIGKILL, recipes, "annotated"},
		{"moved", syscall.SIGTERM, recipes, "term-only"},
		{"moved", syscall.SIGKILL, recipes, "/argo-bin/argoexec|kill|9|1"},
		{"lookalike", syscall.SIGTERM, recipes, "term-only"},
		{"lookalike", syscall.SIGKILL, recipes, "stop|--signal=9"},
		{"lookalike", syscall.SIGTERM, nil, "/bin/sh|-c|kill -15 1"},
		{"main", syscall.SIGTERM, recipes, "/var/run/argo/argoexec|kill|15|1"},
		{"wait", syscall.SIGTERM, recipes, "argoexec|kill|15|1"},
		{"istio-proxy", syscall.SIGTERM, recipes, "pilot-agent|request|POST|quitquitquit"},
		{"istio-proxy", syscall.SIGKILL, recipes, "/bin/sh|-c|kill -9 1"},
	} {
		got, err := executor.KillCommand(annotated(`["annotated"]`), test.container, test.signal, test.recipes)
		require.NoError(t, err)
		assert.Equal(t, test.want, strings.Join(got, "|"))
	}
	assert.Equal(t, "--signal=%d", recipes[3].Command[1], "the recipe was changed")
}

func TestAnAnnotationGivesTheExactArgv(t *testing.T) {
	for value, want := range map[string][]string{
		`["sh", "-c", "kill -%d 1"]`:            {"sh", "-c", "kill -15 1"},
		`["pilot-agent", "request", ""]`:        {"pilot-agent", "request", ""},
		`["sh", "-c", "kill -%d 7 -%d"]`:        {"sh", "-c", "kill -15 7 -15"},
		`["stop", "%d", "100%", "+%s", "%%"]`:   {"stop", "15", "100%", "+%s", "%%"},
		`["sh", "-c", "date +%%d; kill -%d 1"]`: {"sh", "-c", "date +%d; kill -15 1"},
		"\r\n [\"stop\"]\r\n":                   {"stop"},
	} {
		got, err := executor.KillCommand(annotated(value), "sidecar", syscall.SIGTERM, nil)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestABadAnnotationIsNamedWithItsFault(t *testing.T) {
	for value, fault := range map[string]string{
		``:                                      "is empty",
		`[]`:                                    "names no program",
		`null`:                                  "names no program",
		`[""]`:                                  "names no program",
		`kill -15 1`:                            "not a JSON array of strings",
		`"kill"`:                                "not a JSON array of strings",
		`["kill", 15]`:                          "not a JSON array of strings",
		`["kill", null]`:                        "not a JSON array of strings",
		`["sh", "-c", "kill -%d %s"]`:           `stray "%s"`,
		`["sh", "-c", "kill -%d 1 %"]`:          `stray "%"`,
		`["kill\u0000"]`:                        "NUL byte",
		`["` + strings.Repeat("x", 4093) + `"]`: "4097 bytes, over the limit of 4096",
	} {
		_, err := executor.KillCommand(annotated(value), "sidecar", syscall.SIGTERM, nil)
		require.ErrorIs(t, err, executor.ErrBadKillCommand, value)
		assert.ErrorContains(t, err, annotation)
		assert.ErrorContains(t, err, fault)
	}
}

func TestKillCommandRejectsBadArguments(t *testing.T) {
	_, err := executor.KillCommand(nil, "main", syscall.SIGTERM, nil)
	assert.ErrorContains(t, err, "needs a pod")
	_, err = executor.KillCommand(stepPod(), "mian", syscall.SIGTERM, nil)
	assert.ErrorContains(t, err, `no container "mian"`)
	_, err = executor.KillCommand(stepPod(), "main", -1, nil)
	assert.ErrorContains(t, err, "signal -1")
	_, err = executor.KillCommand(stepPod(), "main", syscall.SIGTERM, []executor.Recipe{{Container: "main"}})
	assert.ErrorIs(t, err, executor.ErrBadKillCommand)
	assert.ErrorContains(t, err, `recipe for "main" names no program`)
}

func TestASharedPIDOneIsNeverSignalled(t *testing.T) {
	for field, share := range map[string]func(*corev1.Pod){
		"hostPID":               func(pod *corev1.Pod) { pod.Spec.HostPID = true },
		"shareProcessNamespace": func(pod *corev1.Pod) { pod.Spec.ShareProcessNamespace = ptr.To(true) },
	} {
		check := func(pod *corev1.Pod, container string, safe bool) {
			share(pod)
			got, err := executor.KillCommand(pod, container, syscall.SIGTERM, executor.DefaultRecipes())
			if safe {
				assert.NoError(t, err, "%s %v", container, pod.Annotations)
				return
			}
			assert.ErrorIs(t, err, executor.ErrSharedProcesses, "%s: %q", container, got)
			assert.ErrorContains(t, err, field)
		}
		for container, safe := range map[string]bool{"main": false, "wait": false, "sidecar": false, "istio-proxy": true, "linkerd-proxy": true} {
			check(stepPod(), container, safe)
		}
		for value, safe := range map[string]bool{
			`["kill", "1"]`:                                               false,
			`["kill", "-%d", "--", "-1"]`:                                 false,
			`["/app/stop", "%d", "01"]`:                                   false,
			`["sh", "-c", "sleep 1; kill -%d '1'"]`:                       false,
			`["sh", "-c", "kill -%d 1 2>&1"]`:                             false,
			`["sh", "-c", "P=1; kill $P"]`:                                false,
			`["killall5", "-%d"]`:                                         false,
			`["/sbin/killall5"]`:                                          false,
			`["sh", "-c", "kill -%d $(pidof entrypoint.sh) 2>&1"]`:        true,
			`["sh", "-c", "kill $(pgrep app | head -n 1)"]`:               true,
			`["curl", "-XPOST", "127.0.0.1:15020/v1/quit"]`:               true,
			`["/usr/lib/linkerd/linkerd-await","sleep","1","--shutdown"]`: true,
		} {
			check(annotated(value), "sidecar", safe)
		}
	}
}

func FuzzKillCommand(f *testing.F) {
	for _, seed := range []string{`["sh", "-c", "kill -%d 1"]`, `["%%d%d%"]`, `["a%%%d"]`, `[null]`, `["%d\u001b\n%"]`, `{`, ``} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, value string, hostPID bool) {
		pod := annotated(value)
		pod.Spec.HostPID = hostPID
		got, err := executor.KillCommand(pod, "sidecar", syscall.SIGTERM, nil)
		if err != nil {
			require.ErrorContains(t, err, annotation)
			require.NotRegexp(t, `[\x00-\x1f]`, err.Error())
			require.Less(t, len(err.Error()), 2500)
			return
		}
		// Whatever is accepted must be what fmt would make of it, as in Argo.
		var want []string
		require.NoError(t, json.Unmarshal([]byte(value), &want))
		for i, argument := range want {
			if strings.Contains(argument, "%d") {
				signals := strings.Count(strings.ReplaceAll(argument, "%%", ""), "%d")
				want[i] = fmt.Sprintf(argument, slices.Repeat([]any{15}, signals)...)
			}
		}
		require.Equal(t, want, got)
		require.NotEmpty(t, got[0])
	})
}
