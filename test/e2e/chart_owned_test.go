//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
)

func TestChartStopsWhatAWorkflowOwnsUnderItsAdmissionPolicy(t *testing.T) {
	e := newOwning(t)
	installChart(t, e.Env, "singleNamespace=true", "admissionPolicy.enabled=true", "config.stopOwned=true")
	e.submitPair("pair", withWorkflowAnnotation(team.StopOwnedKey, "true"))
	e.createJob("unowned")
	client := asChartAccount(t, e.Env, chartRelease).CoreV1().RESTClient()
	refusal := func(object, body string) string {
		kind, name, _ := strings.Cut(object, "/")
		group := map[string]string{"job": "batch/v1", "workflow": "argoproj.io/v1alpha1"}[kind]
		err := client.Patch(types.MergePatchType).AbsPath("apis", group, "namespaces", e.Namespace, kind+"s", name).Param("dryRun", "All").Body([]byte(body)).Do(t.Context()).Error()
		if err == nil {
			return ""
		}
		return err.Error()
	}
	const only = "podsweep may only suspend a Job or shut down a workflow that a workflow owns"
	e.Await("the policy to take effect", func() bool { return strings.Contains(refusal("job/unowned", `{"spec": {"suspend": true}}`), only) })

	mark := fmt.Sprintf(`%q: %q`, owned.Mark, e.Workflow("pair").UID)
	patch := func(annotations, metadata, spec, rest string) string {
		return fmt.Sprintf(`{"metadata": {"annotations": {%s}%s}, "spec": {%s}%s}`, annotations, metadata, spec, rest)
	}
	const suspend, shutdown, part = `"suspend": true`, `"shutdown": "Stop"`, "may not change this part"
	assert.Empty(t, refusal("job/pair-job", patch(mark, "", suspend, "")))
	assert.Empty(t, refusal("workflow/pair-child", patch(mark, "", shutdown, "")))
	for _, c := range []struct{ object, patch, cause string }{
		{"job/unowned", patch(mark, "", suspend, ""), only},
		{"workflow/pair", patch(mark, "", shutdown, ""), only},
		{"job/pair-job", patch("", "", suspend, ""), only},
		{"workflow/pair-child", patch(mark, "", suspend, ""), only},
		{"job/pair-job", patch(mark+`, "other": "x"`, "", suspend, ""), "only set its own two"},
		{"job/pair-job", patch(mark, "", suspend+`, "parallelism": 9`, ""), part},
		{"job/pair-job", patch(mark, `, "labels": {"other": "x"}`, suspend, ""), part},
		{"workflow/pair-child", patch(mark, `, "ownerReferences": null`, shutdown, ""), part},
		{"workflow/pair-child", patch(mark, "", shutdown+`, "serviceAccountName": "admin"`, ""), part},
		{"workflow/pair-child", patch(mark, "", shutdown, `, "status": {"message": "x"}`), part},
	} {
		assert.Contains(t, refusal(c.object, c.patch), c.cause, "%s: %s", c.object, c.patch)
	}
	e.Kubectl("patch", "job/unowned", "-p", `{"spec": {"suspend": true}}`)
	assert.Contains(t, refusal("job/unowned", `{"spec": {"suspend": false}}`), only)

	e.terminate("pair")
	e.awaitSuspended("pair-job")
	e.awaitEnd("pair-child")
	e.argo("retry", "pair")
	e.awaitJob("pair-job")
	assert.NotContains(t, e.Logs(chartPod(t, e.Env, "controller"), "podsweep"), "ValidatingAdmissionPolicy")
}
