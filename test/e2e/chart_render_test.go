//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

var chartEverything = []string{
	"admissionPolicy.enabled=true", "config.excludeNamespaces={kube-system}", "networkPolicy.enabled=true", "serviceMonitor.enabled=true",
	"prometheusRule.enabled=true", "dashboard.enabled=true", "nodeAgent.enabled=true", "plugin.enabled=true", "plugin.namespaces={data}",
	"webhook.enabled=true",
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range [][]string{nil, chartEverything} {
		args := append([]string{"lint", "--strict", "--kube-version", "1.34.0", chartDir}, chartValues(values...)...)
		assert.NoError(t, runTool(t, "helm", args...).Err())
	}
}

func TestChartGrantsOnlyWhatItsSettingsNeed(t *testing.T) {
	t.Parallel()
	in := func(scope string, rights ...string) (scoped []string) {
		for _, right := range rights {
			scoped = append(scoped, scope+": "+right)
		}
		return scoped
	}
	pods := func(scope string, rights []string) []string {
		if scope == "*" {
			return append(in(scope, rights...), "*: get,list,watch namespaces", "*: list,watch nodes")
		}
		return append(in(scope, rights...), scope+": get,watch namespaces")
	}
	read := []string{"get,list,watch workflows", "list,watch pods", "list events"}
	write := append(slices.Clone(read), "get,patch,delete pods", "create,watch events")
	stop := append(slices.Clone(write), "create,get pods/exec", "patch pods/ephemeralcontainers")
	lease, settings := in("argo", "create leases", "get,update leases podsweep"), in("argo", "list,watch configmaps")
	readers := in("argo", "get,list,watch configmaps podsweep-state")
	state := append(in("argo", "list,watch,patch configmaps podsweep-state", "create leases", "get,update leases podsweep-state"), readers...)
	plugin := in("data", "get,list,watch workflows", "create,get pods/exec", "create,list,watch events", "list,watch workflowtasksets", "patch workflowtasksets/status")
	owned := []string{"list,watch jobs", "patch jobs", "patch workflows"}
	const pluginOnly = "controller.enabled=false plugin.enabled=true plugin.namespaces={data}"

	for values, want := range map[string][][]string{
		"":                                         {pods("*", stop), lease, state, settings},
		"singleNamespace=true":                     {pods("argo", stop), lease, state, settings},
		"config.dryRun=true":                       {pods("*", read), readers, settings},
		"config.stop=observe config.gc=off":        {pods("*", read), readers, settings},
		"config.stop=false":                        {pods("*", write), lease, state, settings},
		"config.execProtocol=spdy":                 {pods("*", write), in("*", "create pods/exec", "patch pods/ephemeralcontainers"), lease, state, settings},
		"rbac.ephemeralContainers=false":           {pods("*", write), in("*", "create,get pods/exec"), lease, state, settings},
		"rbac.readNodes=false":                     {in("*", stop...), in("*", "get,list,watch namespaces"), lease, state, settings},
		"config.forceDeleteLostAfter=1h":           {pods("*", stop), in("*", "get nodes"), lease, state, settings},
		"config.stopOwned=true":                    {pods("*", stop), in("*", owned...), lease, state, settings},
		"rbac.stopOwned=true singleNamespace=true": {pods("argo", stop), in("argo", owned...), lease, state, settings},
		"config.stopOwned=true config.dryRun=true": {pods("*", read), in("*", "list,watch jobs"), readers, settings},
		"config.stopOwned=true config.stop=false":  {pods("*", write), lease, state, settings},
		"config.gc=off config.instanceID= leaderElection.enabled=false": {pods("*", stop), state},
		"config.namespaces={a,b,c} config.excludeNamespaces={c} config.argoNamespace=d config.argoConfigMap=e": {
			pods("a", stop), pods("b", stop), lease, state, in("d", "list,watch configmaps e"),
		},
		"config.forceDeleteLostAfter=off":                                                       {pods("*", stop), lease, state, settings},
		"config.dryRun=true rbac.stateReaders=null":                                             {pods("*", read), readers, settings},
		"controller.enabled=false nodeAgent.enabled=true config.dryRun=true":                    {in("*", "get,list,watch pods")},
		"controller.enabled=false nodeAgent.enabled=true config.stop=observe config.gc=observe": {in("*", "get,list,watch pods")},
		pluginOnly:                              {plugin, in("data", "get,list,watch,patch pods")},
		pluginOnly + " plugin.allowDelete=true": {plugin, in("data", "get,list,watch,patch,delete pods", "get,watch namespaces")},
		"controller.enabled=false webhook.enabled=true": {
			in("argo", "get,update secrets podsweep-webhook"), in("*", "get,update mutatingwebhookconfigurations zzzz-podsweep.argo"),
		},
		"controller.enabled=false webhook.enabled=true webhook.certManager=true": nil,
		"rbac.create=false": nil,
	} {
		var granted []string
		for _, object := range renderChart(t, strings.Fields(values)...) {
			for _, rule := range object.Rules {
				words := slices.Concat([]string{strings.Join(rule.Verbs, ",")}, rule.Resources, rule.ResourceNames)
				granted = append(granted, in(cmp.Or(object.Metadata.Namespace, "*"), strings.Join(words, " "))...)
			}
		}
		assert.ElementsMatch(t, slices.Concat(want...), granted, values)
	}
}

func TestChartRefusesBadValuesByName(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replica=2":                                            "replica",
		"config.dryrun=true":                                   "dryrun",
		"image.tag=1":                                          "tag",
		"config.gc=on":                                         "gc",
		"config.maxDeletes=5/0s":                               "maxDeletes",
		"config.maxDeletes=5/1h1d":                             "maxDeletes",
		"config.maxDeletes=5/1h rbac.create=false":             "set config.stateConfigMap",
		"config.maxDeletes=500":                                "maxDeletes",
		"config.retainFailed=3days":                            "retainFailed",
		"config.namespaces={Not_Valid}":                        "namespaces",
		"plugin.enabled=true":                                  "needs plugin.namespaces",
		"singleNamespace=true config.namespaces={a}":           "choose one",
		"config.namespaces={a} config.excludeNamespaces={a}":   "every namespace to serve",
		"replicas=2 leaderElection.enabled=false":              "more than one replica",
		"controller.enabled=false prometheusRule.enabled=true": "needs controller.enabled",
	} {
		assert.Contains(t, templateChart(t, chartDir, chartValues(strings.Fields(values)...)...).Stderr, cause, values)
	}
	assert.Contains(t, templateChart(t, chartDir, "--kube-version", "1.29.0", "--set", "admissionPolicy.enabled=true").Stderr, "needs Kubernetes 1.30")
}

func TestChartCarriesItsSettingsToThePluginAndTheNodeAgent(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, "config.excludeNamespaces={prod}", "config.stop=observe", "config.gc=off", "config.kubeletStop=false",
		"nodeAgent.enabled=true", "plugin.enabled=true", "plugin.namespaces={argo,data}", "plugin.createWorkflowTokens=false")
	agent := string(objects.one(t, "DaemonSet", "podsweep-node").Spec)
	assert.Contains(t, agent, "--exclude-namespace=prod")
	assert.Contains(t, agent, "--dry-run")
	assert.Contains(t, objects.one(t, "ConfigMap", "podsweep-executor-plugin").Data["sidecar.container"], "--kubelet-stop=false")

	var made []string
	for _, o := range objects {
		if o.Kind == "Secret" || o.Metadata.Name == "podsweep-executor-plugin" {
			made = append(made, o.Kind+" in "+o.Metadata.Namespace)
		}
	}
	assert.ElementsMatch(t, []string{"ConfigMap in argo", "ServiceAccount in argo", "ServiceAccount in data", "Secret in argo", "Secret in data"}, made,
		"Argo would add the plugin twice if data had a ConfigMap too")
}

func TestChartTakesAnAlertSelectorOfSeveralLines(t *testing.T) {
	t.Parallel()
	objects := decodeChart(t, templateChart(t, chartDir, "--set-json", `prometheusRule={"enabled": true, "selector": "a=\"b\",\nc=\"d\"\n"}`))
	assert.Contains(t, string(objects.one(t, "PrometheusRule", chartRelease).Spec), `absent(podsweep_leader{a=\"b\", c=\"d\"})`)
}

func TestChartWorksAsASubchart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(parent, "charts/podsweep"), os.DirFS(chartDir)))
	for name, content := range map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: platform, version: 1.0.0, " +
			"dependencies: [{name: podsweep, version: '*', alias: sweeper, condition: sweeper.enabled}]}",
		// Helm reads this gc as false.
		"values.yaml": "{global: {team: data}, sweeper: {enabled: true, config: {gc: off}, image: {tag: '20260101'}, dashboard: {enabled: true}}}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(parent, name), []byte(content), 0o600))
	}
	objects := decodeChart(t, templateChart(t, parent))
	assert.Contains(t, string(objects.one(t, "Deployment", "podsweep-sweeper").Spec), `"podsweep:20260101"`)
	assert.Contains(t, objects.one(t, "ConfigMap", "podsweep-sweeper").Data["config.yaml"], `gc: "off"`)
	assert.Contains(t, objects.one(t, "ConfigMap", "podsweep-sweeper-dashboard").Data["podsweep.json"], "podsweep_leader")
	disabled := templateChart(t, parent, "--set", "sweeper.enabled=false")
	require.NoError(t, disabled.Err())
	assert.NotContains(t, disabled.Stdout, "kind:")
}

func TestChartSchemaTakesEverySettingOfRun(t *testing.T) {
	t.Parallel()
	var schema struct {
		Properties map[string]struct{ Properties map[string]json.RawMessage }
	}
	require.NoError(t, json.Unmarshal(readFile(t, chartDir, "values.schema.json"), &schema))
	// The chart decides these itself.
	keys := []string{"config", "kubeconfig", "context", "listen", "leaderelect", "leaderelectname", "leaderelectnamespace", "help"}
	for key := range schema.Properties["config"].Properties {
		keys = append(keys, regexp.MustCompile(`(namespace)s$`).ReplaceAllString(strings.ToLower(key), "$1"))
	}
	settings := []string{"recipes"}
	for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`).FindAllStringSubmatch(runTool(t, "podsweep", "run", "--help").Stdout, -1) {
		settings = append(settings, strings.ReplaceAll(flag[1], "-", ""))
	}
	assert.ElementsMatch(t, settings, keys)
}

func TestChartFixesNoUserIDButTheNodeAgents(t *testing.T) {
	t.Parallel()
	rendered := templateChart(t, chartDir, append(chartValues(append(slices.Clone(chartEverything), "nodeAgent.enabled=false")...), "--api-versions=v1/Pod")...)
	decodeChart(t, rendered).one(t, "Pod", chartRelease+"-test")
	assert.NotRegexp(t, "(runAsUser|runAsGroup|fsGroup):", rendered.Stdout)
}

// Roles that the chart did not make may lack the rights to it, and podsweep would then refuse to start.
func TestChartNamesNoStateConfigMapUnderRolesOfYourOwn(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, renderChart(t, "rbac.create=false").one(t, "ConfigMap", chartRelease).Data["config.yaml"], "stateConfigMap")
	renderChart(t, "rbac.create=false", "config.stateConfigMap=mine").one(t, "ConfigMap", "mine")
}

func TestChartCanKeepItsStateFromOtherUsers(t *testing.T) {
	t.Parallel()
	rendered := templateChart(t, chartDir, "--set-json=rbac.stateReaders=[]")
	decodeChart(t, rendered).one(t, "ConfigMap", chartState)
	assert.NotContains(t, rendered.Stdout, "kind: Group")
}

func TestChartConfinesTheWebhookToTheSelectedNamespaces(t *testing.T) {
	t.Parallel()
	const selector = "a=b, c in (x, y),!d,example.com/e,f!=g,h notin (z),i=="
	rendered := templateChart(t, chartDir, "--set=webhook.enabled=true", "--set-literal=config.namespaceSelector="+selector, "--show-only=templates/webhook/configuration.yaml")
	var configuration registrationv1.MutatingWebhookConfiguration
	require.NoError(t, yaml.Unmarshal([]byte(rendered.Stdout), &configuration), rendered.Stderr)
	require.Len(t, configuration.Webhooks, 2)
	for _, entry := range configuration.Webhooks {
		got, err := metav1.LabelSelectorAsSelector(entry.NamespaceSelector)
		require.NoError(t, err)
		assert.Equal(t, "a in (b),c in (x,y),!d,example.com/e,f notin (g),h notin (z),i in (),kubernetes.io/metadata.name,!podsweep/stop", got.String())
	}
}

func TestChartAndPodsweepTakeOffInEitherSpelling(t *testing.T) {
	t.Parallel()
	for _, off := range []string{"off", "false"} {
		var values []string
		for _, key := range []string{"unknownSidecarWait", "waitContainerTimeout", "failUnstartableAfter", "retainSucceeded", "retainFailed", "forceDeleteLostAfter", "maxDeletes"} {
			values = append(values, "config."+key+"="+off)
		}
		install := runTool(t, "helm", append([]string{"install", chartRelease, chartDir, "--dry-run=client"}, chartValues(values...)...)...)
		require.NoError(t, install.Err())
		assert.Contains(t, install.Stdout, "Retention: off after success, off after failure")
		assert.NotContains(t, install.Stdout, "is zero")

		read, err := settings.NewInput().Adopt(renderChart(t, values...).one(t, "ConfigMap", chartRelease).Data["config.yaml"])
		require.NoError(t, err)
		want := settings.Default().Policy
		want.UnknownSidecarWait = nil
		assert.Equal(t, want, read.Policy)
	}
}

func TestChartAndPodsweepRefuseABareZero(t *testing.T) {
	t.Parallel()
	const unclear = "a bare 0 is unclear: want 0s for at once, or off"
	for flag, key := range map[string]string{
		"retain-succeeded": "retainSucceeded", "retain-failed": "retainFailed", "fail-unstartable-after": "failUnstartableAfter",
		"force-delete-lost-after": "forceDeleteLostAfter", "unknown-sidecar-wait": "unknownSidecarWait",
	} {
		assert.Contains(t, templateChart(t, chartDir, "--set=config."+key+"=0").Stderr, "config."+key+": "+unclear)
		assert.Contains(t, runTool(t, "podsweep", "run", "--"+flag+"=0").Stderr, unclear)
		assert.Contains(t, runTool(t, "podsweep", "run", "--config", tempFile(t, key+": 0\n")).Stderr, unclear)
	}
}

func TestChartPublishesWhatARecipeMeansInADryRunAndNoneOfItsArguments(t *testing.T) {
	t.Parallel()
	rendered := templateChart(t, chartDir, "--set=config.dryRun=true", `--set-json=config.recipes=[{"container": "a", "command": ["busybox", "kill", "--token=secret"]},
		{"container": "b", "command": ["/bin/true"]}, {"container": "c", "command": ["quit"], "stop": "kubelet"}]`)
	published := decodeChart(t, rendered).one(t, "ConfigMap", chartState).Data["dryRunSettings"]
	assert.NotContains(t, published, "secret")
	adopted, err := settings.NewInput().Adopt(published)
	require.NoError(t, err)
	assert.Equal(t, []executor.Recipe{
		{Container: "a", Stop: executor.StopByExec}, {Container: "b", Stop: executor.StopNever}, {Container: "c", Stop: executor.StopByKubelet},
	}, adopted.Recipes)
}
