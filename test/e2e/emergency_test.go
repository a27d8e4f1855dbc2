//go:build e2e

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// emergencyPage runs the commands of docs/emergency.md, one section at a time.
type emergencyPage struct {
	t   *testing.T
	dir string
	// variables is the page's first block, for this test's install.
	variables string
	unrun     map[string][]string
}

func readEmergencyPage(t *testing.T, e *testenv.Env, sidecar bool) *emergencyPage {
	t.Helper()
	sections := strings.Split(string(readFile(t, "../../docs/emergency.md")), "\n## ")
	p := &emergencyPage{t: t, dir: t.TempDir(), unrun: map[string][]string{}}
	p.variables = strings.Replace(tutorialStep.FindStringSubmatch(sections[0])[1], "NS=argo", "NS="+e.Namespace, 1)
	if sidecar {
		p.variables += "PODS=" + regexp.MustCompile("`PODS` is `(.*?)`").FindStringSubmatch(sections[0])[1] + "\n"
	}
	for _, section := range sections[1:] {
		title, _, _ := strings.Cut(section, "\n")
		if step := tutorialStep.FindStringSubmatch(section); step != nil {
			p.unrun[title] = step[1:]
		}
	}
	return p
}

// follow returns what a section's commands print, and what the page says that they do.
func (p *emergencyPage) follow(title string) (printed, shown string) {
	p.t.Helper()
	require.Contains(p.t, p.unrun, title)
	script, shown := p.unrun[title][0], p.unrun[title][1]
	delete(p.unrun, title)
	cmd := exec.CommandContext(p.t.Context(), "sh", "-ec", p.variables+script)
	cmd.Dir = p.dir
	result := cluster.Run(cmd)
	require.NoError(p.t, result.Err(), title)
	return result.Stdout, shown
}

func failedAgo(e *testenv.Env, name string, count int, age time.Duration) {
	e.CreateSteps(testenv.StepOptions{Name: name, Count: count, Small: true, Age: age}).Record(wfv1.WorkflowFailed)
}

func podNames(t *testing.T, e *testenv.Env) (names []string) {
	t.Helper()
	for _, pod := range listPods(t, e, "workflows.argoproj.io/workflow") {
		names = append(names, pod.Name)
	}
	return names
}

const day = 24 * time.Hour

func TestTheEmergencyPageWorksAsWritten(t *testing.T) {
	e := parallel(t)
	data := testenv.New(t, shared)
	page := readEmergencyPage(t, e, false)
	values := []string{"config.namespaces={" + data.Namespace + "}", "admissionPolicy.enabled=true"}
	installChart(t, e, append(values, "config.retainFailed=7d")...)
	failedAgo(data, "lost", 1, day)
	data.AwaitPod("lost-0", testenv.LabelledCompleted)
	installChart(t, e, append(values, "config.retainFailed=7m")...)
	data.AwaitPodGone("lost-0")

	page.follow("1. Pause it")
	failedAgo(data, "yesterday", 3, day)
	failedAgo(data, "last-month", 2, 30*day)
	events, _ := page.follow("2. Save what it did")
	assert.Contains(t, events, "Deleted pod lost-0")
	assert.Regexp(t, `Deleted pod.*pod=lost-0`, string(readFile(t, page.dir, "podsweep.log")))

	u := newCLIUser(t, data, viewRules())
	u.argoNamespace = e.Namespace
	bad := u.status("--state=paused")["yesterday-0"]
	assert.Equal(t, "Paused Delete Retention Paused", gistOf(bad))
	assert.WithinDuration(t, time.Now().Add(7*time.Minute-day), bad.At, 10*time.Minute)
	assert.Regexp(t, `podsweep would +Delete 5 pods`, u.run(0, "report").Stdout)
	assert.Contains(t, asOperator(t, e, "resume", "--dry-run"), "On resume: Delete 5 pods.")

	page.follow("3. Go back to the good setting")
	previewed := strings.Fields(asOperator(t, e, "resume", "--dry-run", "--output=name"))
	preview, shown := page.follow("4. See what a resume would do")
	// The pods that stay have had no label under the pause.
	labels := regexp.MustCompile(`(?m)Label 3 pods\. |^\S+ +Label +Kept +3 .*\n`)
	require.Len(t, labels.FindAllString(preview, -1), 2, preview)
	assert.Regexp(t, shownAs(strings.NewReplacer("argo/", e.Namespace+"/", "\ndata ", "\n"+data.Namespace+" ").Replace(shown)), labels.ReplaceAllString(preview, ""))
	assert.Len(t, previewed, 5)
	assert.Len(t, podNames(t, data), 5)

	resumed, _ := page.follow("5. Resume")
	assert.Contains(t, resumed, "At once: Label 3 pods. Delete 2 pods.")
	for _, pod := range []string{"yesterday-0", "yesterday-1", "yesterday-2"} {
		data.AwaitPod(pod, testenv.LabelledCompleted)
	}
	data.AwaitPodGone("last-month-0")
	data.AwaitPodGone("last-month-1")

	page.follow("To pause with only kubectl")
	old := chartPod(t, e, "controller")
	e.AwaitLog(old, "podsweep", "Paused", "gcPaused=true", "stopPaused=true")
	page.follow("If the pause is not confirmed")
	e.AwaitPodGone(old)
	awaitLeaderLog(t, e, "Paused")
	assert.Empty(t, page.unrun)
	assert.Equal(t, []string{"yesterday-0", "yesterday-1", "yesterday-2"}, podNames(t, data))
}

// followEmergencyPageInTheSidecar takes an Argo that has podsweep in its pod.
func followEmergencyPageInTheSidecar(t *testing.T, e *testenv.Env) {
	t.Helper()
	page := readEmergencyPage(t, e, true)
	paused, _ := page.follow("1. Pause it")
	assert.Contains(t, paused, "podsweep-sidecar-state: stopping is paused")
	page.follow("2. Save what it did")
	assert.Contains(t, string(readFile(t, page.dir, "podsweep.log")), "retainFailed is too short")

	// With no chart to say so, the rollout shows only in the Deployment.
	e.Kubectl("rollout", "pause", "deployment/workflow-controller")
	e.Kubectl("set", "env", "deployment/workflow-controller", "--containers=podsweep", "MENDED=true")
	assert.Regexp(t, "rollout of Deployment .*/workflow-controller is under way.*--force", e.Run("podsweep", "resume", "-n", e.Namespace).Stderr)
	e.Kubectl("rollout", "resume", "deployment/workflow-controller")
	e.Kubectl("rollout", "status", "deployment/workflow-controller")
	page.follow("4. See what a resume would do")
	resumed, _ := page.follow("5. Resume")
	assert.Contains(t, resumed, "stopping is not paused")
	page.follow("To pause with only kubectl")
	page.follow("If the pause is not confirmed")
}

func TestAResumeInTheMiddleOfARolloutLosesNoPod(t *testing.T) {
	e := parallel(t)
	installChart(t, e, "singleNamespace=true", "replicas=2", "config.retainFailed=7m")
	asOperator(t, e, "pause", "--reason=a bad period")
	failedAgo(e, "yesterday", 3, day)
	resume := func() cluster.Result { return e.Run("podsweep", "resume", "-n", e.Namespace) }

	// That holds the rollout at its very start.
	e.Kubectl("rollout", "pause", "deployment/"+chartRelease)
	e.Helm("upgrade", chartRelease, chartDir, "--reuse-values", "--set=config.retainFailed=7d")
	assert.Regexp(t, "a rollout of Deployment .* is under way.*--force", resume().Stderr)
	// Neither an account that may not see the Deployment gets past, nor a resume by hand.
	assert.Regexp(t, "a rollout of .* is under way.*--force", newCLIUser(t, e, testenv.Rules{testenv.Allow("configmaps", "list", "patch")}).run(3, "resume").Stderr)
	e.Kubectl("patch", "configmap", chartState, "--field-manager=podsweep", "--patch", `{"data": {"pauseStop": "false", "pauseGC": "false"}}`)
	e.Await("the controller to put the pause back", func() bool { return stateOf(t, e, chartState)["pauseGC"] == "true" })
	assert.Regexp(t, "while a rollout was replacing this controller.*: a bad period$", stateOf(t, e, chartState)["reason"])

	e.Kubectl("rollout", "resume", "deployment/"+chartRelease)
	var accepted cluster.Result
	e.Await("a resume to be accepted", func() bool {
		accepted = resume()
		return accepted.Code == 0
	})
	assert.Contains(t, accepted.Stdout, "At once: Label 3 pods.\n")
	for _, pod := range []string{"yesterday-0", "yesterday-1", "yesterday-2"} {
		e.AwaitPod(pod, testenv.LabelledCompleted)
	}
	e.Kubectl("rollout", "status", "deployment/"+chartRelease)
	assert.Len(t, podNames(t, e), 3)
}
