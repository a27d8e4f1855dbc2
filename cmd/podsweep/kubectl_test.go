package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutCluster keeps a test from finding the cluster of whoever runs it.
func withoutCluster(t *testing.T) {
	t.Helper()
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
}

func TestOperatorCommandsRejectABadCommandLine(t *testing.T) {
	withoutCluster(t)
	for line, cause := range map[string]string{
		"delete":                            "give the pods to delete",
		"delete -A --selector=":             "not empty",
		"delete web-0 -l app=web":           "not both",
		"delete web-0 -A":                   "across all namespaces",
		"delete pod web-0":                  `leave out "pod"`,
		"delete deployment/web":             "is not a pod",
		"delete pod/":                       "not a pod's name",
		"delete pod/a,b":                    "not a pod's name",
		"delete a\x1b[2J":                   `"a\x1b[2J"`,
		"delete a -n ../b":                  "want a namespace name",
		"delete a --force --grace-period=5": "drop either",
		"delete a --grace-period=5s":        "whole number of seconds",
		"delete a --dry-run=maybe":          "none, client, server",
		"stop":                              "either the pods to stop or --workflow",
		"stop a --workflow b":               "either the pods to stop or --workflow",
		"status --workflow a,b=c":           "want a workflow's name",
		"status -o table":                   "wide, json, yaml",
		"status -o jsonpath={.a":            "unclosed action",
		"status -o custom-columns=NAME":     "want columns such as",
		"status --state lost":               "want some of [Stuck",
		"status wf/a b":                     "give one workflow",
		"status wf a":                       "write wf/NAME",
		"report -o name":                    "wide, json, yaml",
		"stauts":                            "did you mean status?",
		"status --wacth":                    "did you mean --watch?",
		"doctor a b":                        "at most 1",
	} {
		t.Run(line, func(t *testing.T) {
			var stdout, stderr strings.Builder
			assert.Equal(t, exitUsage, execute(t.Context(), strings.Fields(line), &stdout, &stderr))
			assert.Contains(t, stderr.String(), cause)
			assert.Empty(t, stdout.String())
		})
	}
}

func TestAnEmptyKubeconfigDoesNotMeanLocalhost(t *testing.T) {
	withoutCluster(t)
	var options kubectlOptions
	_, err := options.restConfig()
	assert.ErrorContains(t, err, "no cluster is configured")
}

func TestAKubeconfigIsReadOnceSinceItMayBeAPipe(t *testing.T) {
	withoutCluster(t)
	options := kubectlOptions{kubeconfig: filepath.Join(t.TempDir(), "piped")}
	require.NoError(t, os.WriteFile(options.kubeconfig, []byte(`{"current-context": "a",
		"contexts": [{"name": "a", "context": {"cluster": "a", "namespace": "data"}}],
		"clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}]}`), 0o600))
	namespace, err := options.namespace()
	require.NoError(t, err)
	require.NoError(t, os.Truncate(options.kubeconfig, 0))
	config, err := options.restConfig()
	require.NoError(t, err)
	assert.Equal(t, []string{"data", "https://127.0.0.1:1"}, []string{namespace, config.Host})
}

func TestOperatorExamplesUseFlagsThatExist(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/cli.md")
	require.NoError(t, err)
	text := string(page)
	for _, command := range newRootCommand().Commands() {
		text += command.Example + "\n"
	}
	examples := regexp.MustCompile(`(?m)^(?:\$|  ) ?podsweep ((?:status|report|stop|delete|doctor).*)$`).FindAllStringSubmatch(text, -1)
	require.Greater(t, len(examples), 15)
	for _, example := range examples {
		command, args, err := newRootCommand().Find(strings.Fields(example[1]))
		require.NoError(t, err)
		assert.NoError(t, command.ParseFlags(args), example[0])
	}
}

func TestTheVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	var flag, command strings.Builder
	require.Zero(t, execute(t.Context(), []string{"--version"}, &flag, &flag))
	require.Zero(t, execute(t.Context(), []string{"version"}, &command, &command))
	assert.Equal(t, command.String(), flag.String())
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
