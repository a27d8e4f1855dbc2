package aftermath

import (
	"fmt"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	suspends  = "StepCutShort SuspendJob"
	shutsDown = "StepCutShort ShutDownChild"
)

// cases holds changes to the default world, by the gist that each should lead to.
type cases map[string]map[string]func(*world)

func (all cases) run(t *testing.T) {
	for want, named := range all {
		for name, change := range named {
			t.Run(name, func(t *testing.T) {
				w := newWorld()
				change(w)
				assert.Equal(t, want, w.gist(t))
			})
		}
	}
}

func pastDeadline(w *world) {
	w.parent.Spec.Shutdown, w.parent.Spec.ActiveDeadlineSeconds = "", ptr.To[int64](cutMinute*60)
}

func TestOnlyAStepThatWasCutShortHasItsObjectStopped(t *testing.T) {
	cases{
		suspends: {
			"the workflow was terminated": func(*world) {},
			"it reached its deadline":     pastDeadline,
			"its pod reached the deadline a second sooner": func(w *world) {
				pastDeadline(w)
				w.parent.Status.FinishedAt = minute(cutMinute - 1.0/60)
			},
			"it was an exit handler, and the workflow was terminated": func(w *world) {
				w.node("first", func(n *wfv1.NodeStatus) {
					n.Name, n.Message = "parent.onExit", "workflow shutdown with strategy:  Terminate"
				})
			},
			"it was stopped long before it was terminated": func(w *world) { w.node("first", failedWith("main: Error (exit code 64): context canceled")) },
			"Argo wrote its copy of the spec after a long exit handler": func(w *world) {
				w.parent.ManagedFields = append(w.parent.ManagedFields, metav1.ManagedFieldsEntry{
					Time: ptr.To(minute(90)), FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:status":{"f:storedWorkflowTemplateSpec":{"f:shutdown":{}}}}`)},
				})
			},
		},
		shutsDown: {"the object is a workflow": func(w *world) { w.child() }},
		"LeftOnPurpose": {
			"the step saw what it waited for": func(w *world) {
				w.node("first", succeeded)
				w.job().Status.Succeeded = 1
			},
			"the step had no successCondition": func(w *world) { w.resource().SuccessCondition = "" },
		},
		"StepFailed": {
			"the step failed before the shutdown": func(w *world) { w.node("first", failedWith("OOMKilled")) },
			"it met its failureCondition as the shutdown came": func(w *world) {
				w.node("first", func(n *wfv1.NodeStatus) { n.Message = "failure condition 'status.failed>2' evaluated true" })
				w.job().Status.Failed = 3
			},
			"the workflow only failed":           func(w *world) { w.parent.Spec.Shutdown = "" },
			"it failed well before its deadline": func(w *world) { pastDeadline(w); w.parent.Status.FinishedAt = minute(cutMinute - 1) },
			"it was an exit handler, which a stop lets run": func(w *world) {
				w.parent.Spec.Shutdown = wfv1.ShutdownStrategyStop
				w.node("first", func(n *wfv1.NodeStatus) { n.Name, n.Message = "parent.onExit[0].first", "context canceled" })
			},
			"its exit handler still runs": func(w *world) { w.parent.Status.Phase = wfv1.WorkflowRunning },
		},
	}.run(t)
}

func TestAnObjectIsMatchedToItsStep(t *testing.T) {
	manifest := func(metadata string) func(*world) {
		return func(w *world) { w.resource().Manifest = fmt.Sprintf(jobManifest, metadata) }
	}
	stored := func(key string, refer func(*wfv1.NodeStatus)) func(*world) {
		return func(w *world) {
			w.parent.Status.StoredTemplates, w.parent.Spec.Templates = map[string]wfv1.Template{key: w.parent.Spec.Templates[0]}, nil
			w.node("first", refer)
		}
	}
	cases{
		suspends: {
			"by a parameter of the workflow": func(w *world) {
				manifest("name: {{ workflow.parameters.job }}")(w)
				w.parent.Spec.Arguments.Parameters = []wfv1.Parameter{{Name: "job", Value: wfv1.AnyStringPtr("it")}}
			},
			"by a manifest that is itself an input": func(w *world) {
				w.node("first", func(n *wfv1.NodeStatus) {
					n.Inputs = &wfv1.Inputs{Parameters: []wfv1.Parameter{{Name: "all", Value: wfv1.AnyStringPtr(w.resource().Manifest)}}}
				})
				w.resource().Manifest = "{{inputs.parameters.all}}"
			},
			"with an expression in its name":      manifest("name: i{{=sprig.lower('T')}}"),
			"in the workflow's namespace by name": manifest("name: it, namespace: {{workflow.namespace}}"),
			"in a manifest saved on Windows": func(w *world) {
				w.resource().Manifest = "\ufeff---\r\napiVersion: batch/v1\r\nkind: Job\r\nmetadata:\r\n  name: 'it' # the Job\r\n"
			},
			"inline, in a template that is stored twice": func(w *world) {
				caller := wfv1.Template{Name: "all", DAG: &wfv1.DAGTemplate{Tasks: []wfv1.DAGTask{{Name: "first", Inline: &wfv1.Template{Resource: w.resource()}}}}}
				w.parent.Spec.Templates, w.parent.Status.StoredTemplates = []wfv1.Template{caller}, map[string]wfv1.Template{"namespaced/shared/all": caller}
				w.node("first", func(n *wfv1.NodeStatus) { n.TemplateName, n.DisplayName = "", "first(0:item)" })
			},
			"in a ClusterWorkflowTemplate": stored("cluster/shared/make", func(n *wfv1.NodeStatus) {
				n.TemplateRef = &wfv1.TemplateRef{Name: "shared", Template: "make", ClusterScope: true}
			}),
			"in the WorkflowTemplate that called it":       stored("namespaced/shared/first", func(n *wfv1.NodeStatus) { n.TemplateScope = "namespaced/shared" }),
			"beside a step that waited for a finished Job": func(w *world) { w.generated(succeeded) },
			"beside one that saw a Job fail":               func(w *world) { w.generated(failedWith("failure condition 'status.failed>2' evaluated true")) },
			"beside one that began later": func(w *world) {
				w.generated(succeeded, func(n *wfv1.NodeStatus) { n.StartedAt = minute(3) })
				w.resource().SuccessCondition = ""
			},
			"beside one that only reads": func(w *world) {
				w.addStep("second", w.resource().Manifest, succeeded)
				w.resource().Action, w.resource().SuccessCondition = "get", ""
			},
			"applied again by a retry": func(w *world) {
				w.resource().Action = "apply"
				w.node("first", func(n *wfv1.NodeStatus) { n.StartedAt = minute(30) })
			},
		},
		"StepUnknown": {
			"not by another name":           manifest("name: other"),
			"not by a prefix of its name":   manifest("generateName: i"),
			"not in another namespace":      manifest("name: it, namespace: other"),
			"not by another kind":           func(w *world) { w.resource().Manifest = childManifest },
			"not by a manifest that is bad": func(w *world) { w.resource().Manifest = "{" },
			"not by one from an artifact":   func(w *world) { w.resource().Manifest = "" },
			"not by one that is too large": func(w *world) {
				w.resource().Manifest += "\n#" + strings.Repeat("{{workflow.parameters.large}}", 1000)
				w.parent.Spec.Arguments.Parameters = []wfv1.Parameter{{Name: "large", Value: wfv1.AnyStringPtr(strings.Repeat("x", 1<<20))}}
			},
			"not if it is older than the step": func(w *world) { w.node("first", func(n *wfv1.NodeStatus) { n.StartedAt = minute(3) }) },
			"not if it was made long after":    func(w *world) { w.job().CreationTimestamp = minute(cutMinute + 3) },
			"not if the nodes are offloaded":   func(w *world) { w.parent.Status.Nodes, w.parent.Status.OffloadNodeStatusVersion = nil, "1" },
			"not beside a step that did not wait": func(w *world) {
				w.generated(succeeded)
				w.resource().SuccessCondition = ""
			},
			"not beside one that waited for a start": func(w *world) {
				w.generated(succeeded)
				w.resource().SuccessCondition = "status.active > 0"
			},
			"not beside one whose condition it has met": func(w *world) {
				w.generated(succeeded)
				w.resource().SuccessCondition, w.job().Status.Succeeded = "status.succeeded == 1", 2
			},
			"not beside one that failed for another cause": func(w *world) { w.generated(failedWith("OOMKilled")) },
			"not beside one that may have made anything":   func(w *world) { w.addStep("second", "", succeeded); w.resource().SuccessCondition = "" },
			"not if one step fits two objects, though one has ended": func(w *world) {
				w.generated()
				other := w.addJob("other")
				other.GenerateName, other.Status.Conditions = "i", []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
			},
		},
		"OwnersUnsound": {
			"not from another namespace": func(w *world) { w.job().Namespace = "other" },
			"not of an earlier namesake": func(w *world) { w.job().OwnerReferences[0].UID = "earlier" },
			"not if it owns the parent's owner": func(w *world) {
				w.addJob("middle").OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "it", UID: "it"}}
				w.parent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "middle", UID: "middle"}}
			},
		},
	}.run(t)
}

func TestWhatSomebodyElseHasASayInIsLeft(t *testing.T) {
	retriedAt := func(when float64) func(*world) {
		return func(w *world) {
			status := &w.child().Status
			status.StartedAt, status.Conditions = minute(when), wfv1.Conditions{{Type: wfv1.ConditionTypeCompleted, Status: metav1.ConditionFalse}}
		}
	}
	cases{
		"InOtherHands": {
			"a Job in a queue of Kueue":    func(w *world) { w.job().Labels = map[string]string{"kueue.x-k8s.io/queue-name": "gpus"} },
			"one that Kueue has written":   func(w *world) { w.job().ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kueue"}} },
			"one with another controller":  func(w *world) { w.job().Spec.ManagedBy = ptr.To("example.com/other") },
			"one that was resumed by hand": func(w *world) { annotate(&w.job().ObjectMeta, owned.Mark, "parent") },
			"one with a second owner": func(w *world) {
				w.job().OwnerReferences = append(w.job().OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "other", UID: "other"})
			},
			"one that was there before the workflow": func(w *world) { w.resource().Action, w.job().CreationTimestamp = "apply", minute(-5) },
			"a child that was retried since":         retriedAt(cutMinute + 1),
			"a copy of the child": func(w *world) {
				w.child().Labels = map[string]string{"workflows.argoproj.io/resubmitted-from-workflow": "x"}
			},
		},
		shutsDown: {
			"a child that was retried while the step waited": retriedAt(cutMinute - 1),
			"one that has only now left the queue":           func(w *world) { w.child().Status.StartedAt = minute(cutMinute + 1) },
		},
		"RetryNeedsChild": {"a child that is applied": func(w *world) { w.child(); w.resource().Action = "apply" }},
		"AlreadyHalted": {
			"a Job that is suspended":     func(w *world) { w.job().Spec.Suspend = ptr.To(true) },
			"a child in its exit handler": func(w *world) { w.child().Spec.Shutdown = wfv1.ShutdownStrategyStop },
		},
	}.run(t)
}

func TestSettingsSayWhetherItIsStopped(t *testing.T) {
	off := func(change func(*world)) func(*world) {
		return func(w *world) { w.setup.StopOwned = false; change(w) }
	}
	onWorkflow := func(key, value string) func(*world) {
		return func(w *world) { annotate(&w.parent.ObjectMeta, key, value) }
	}
	cases{
		"StopOwnedOff": {
			"by default":                         func(w *world) { w.setup.Policy = settings.Default().Policy },
			"with stops off":                     func(w *world) { w.setup.Stop = settings.Off },
			"with the workflow's stops off":      onWorkflow("podsweep/stop", "off"),
			"if the workflow says no":            onWorkflow(team.StopOwnedKey, " No "),
			"if its value is not understood":     onWorkflow(team.StopOwnedKey, "maybe"),
			"if its key is not understood":       onWorkflow("podsweep/stop-onwed", "false"),
			"if the Namespace says no":           func(w *world) { w.annotateNamespace(team.StopOwnedKey, "false") },
			"if the Job says no, even on demand": func(w *world) { w.demanded = true; annotate(&w.job().ObjectMeta, team.StopOwnedKey, "false") },
			"if the step's pod says no": func(w *world) {
				w.parent.Spec.PodMetadata = &wfv1.Metadata{Labels: map[string]string{"podsweep/stop": "off"}}
			},
			"if only the Job says yes":    off(func(w *world) { annotate(&w.job().ObjectMeta, team.StopOwnedKey, "true") }),
			"if teams may not turn it on": off(func(w *world) { onWorkflow(team.StopOwnedKey, "true")(w); w.setup.TeamSettings = false }),
		},
		suspends: {
			"if the workflow asks":  off(onWorkflow("podsweep.io/stopOwned", "Yes")),
			"if the Namespace asks": off(func(w *world) { w.annotateNamespace(team.StopOwnedKey, "true") }),
			"if the workflow overrules that": func(w *world) {
				w.annotateNamespace(team.StopOwnedKey, "false")
				onWorkflow(team.StopOwnedKey, "true")(w)
			},
			"if a person asks":        off(func(w *world) { w.demanded = true; onWorkflow("podsweep/stop", "off")(w) }),
			"while only GC is paused": func(w *world) { w.setup.Pause.GC = true },
		},
		"KeepRequested":               {"not if its pods are to be kept": func(w *world) { w.annotateNamespace("podsweep/keep", "true") }},
		suspends + " Paused":          {"not under a pause": func(w *world) { w.setup.Pause.Stop = true }},
		suspends + " NamespaceUnread": {"not while the Namespace may say no": func(w *world) { w.denied = true }},
		suspends + " Observed": {
			"not in a dry run":         func(w *world) { w.setup.Policy = w.setup.Observing() },
			"not if the team observes": onWorkflow("podsweep/stop", "observe"),
		},
	}.run(t)
}

func TestOnlyWhatPodsweepHasSuspendedIsResumed(t *testing.T) {
	suspended := func(mark string, phase wfv1.WorkflowPhase, shutdown wfv1.ShutdownStrategy) func(*world) {
		return func(w *world) {
			w.job().Spec.Suspend, w.parent.Status.Phase, w.parent.Spec.Shutdown = ptr.To(true), phase, shutdown
			annotate(&w.job().ObjectMeta, owned.Mark, mark)
		}
	}
	cases{
		"ParentRetried ResumeJob": {
			"the parent runs again":             suspended("parent", wfv1.WorkflowRunning, ""),
			"Argo 4 has yet to take it":         suspended("parent", "", ""),
			"a later run has applied it":        suspended("an-earlier-run", wfv1.WorkflowRunning, ""),
			"the retry has already failed":      suspended("parent", wfv1.WorkflowFailed, ""),
			"the retry is in its exit handlers": suspended("parent", wfv1.WorkflowRunning, wfv1.ShutdownStrategyStop),
		},
		"AlreadyHalted": {"the parent stays terminated": suspended("parent", wfv1.WorkflowFailed, wfv1.ShutdownStrategyTerminate)},
		"StepFailed":    {"a person has suspended it": suspended("", wfv1.WorkflowRunning, "")},
	}.run(t)
}

func TestAStepWhoseObjectNoOwnerLeadsToGetsANote(t *testing.T) {
	w := newWorld()
	w.addStep("unread", "")
	w.addStep("elsewhere", fmt.Sprintf(jobManifest, "name: a, namespace: other"))
	w.addStep("stray", fmt.Sprintf(jobManifest, "name: b"))
	w.resource().SetOwnerReference = false
	w.addStep("done", "", succeeded)
	c, _ := w.read(t)
	notes := c.Loose()
	require.Len(t, notes, 3)
	assert.Regexp(t, "step elsewhere .* in namespace other", notes[0])
	assert.Regexp(t, "step stray .* setOwnerReference", notes[1])
	assert.Regexp(t, "step unread .* cannot be read", notes[2])
}

func BenchmarkAFanOut(b *testing.B) {
	for _, size := range []int{100, 2000} {
		w := newWorld()
		w.generated()
		for i := range size - 1 {
			node := w.parent.Status.Nodes["first"]
			if i%2 == 0 {
				succeeded(&node)
			} else {
				w.addJob(fmt.Sprint("i", i)).GenerateName = "i"
			}
			w.parent.Status.Nodes[fmt.Sprint(i)] = node
		}
		c, index := w.read(b)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, SuspendJob, c.Decide(index, w.setup)[0].Action)
			}
		})
	}
}
