//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const lagging = "testdata/stop/lagging.yaml"

// endHook lets the kubelet of a pod from lagging.yaml write its status again.
func endHook(e *testenv.Env, pod string) {
	e.Await("the postStart hook to be running", func() bool {
		return e.Run("kubectl", "--namespace", e.Namespace, "exec", pod, "-c", "proxy", "--", "busybox", "touch", "/tmp/go").Code == 0
	})
}

func withAbsentVolume(w *wfv1.Workflow) {
	w.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}}}
	w.Spec.Templates[0].Container.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
}

func withInitContainer(image string, command ...string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		w.Spec.Templates[0].InitContainers = []wfv1.UserContainer{{Container: corev1.Container{Name: "gate", Image: image, Command: command}}}
	}
}

func timesOut(w *wfv1.Workflow) { w.Spec.Templates[0].Timeout = "4s" }

// leaveTimeoutsToArgo keeps the kubelet from enforcing them too, which on a busy machine could come before the step begins.
func leaveTimeoutsToArgo(e *testenv.Env) {
	e.OnPodCreate("no-deadline", func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = nil })
}

func awaitTimeout(e *testenv.Env, name string) {
	e.Await("Argo to time "+name+" out", func() bool {
		// Argo looks at a timeout only when something else has changed.
		e.Kubectl("annotate", "--overwrite", "workflow", name, "looked="+time.Now().Format(time.TimeOnly))
		return e.Workflow(name).Status.Nodes[name].Phase == wfv1.NodeFailed
	})
}

func TestAStepThatTimedOutAsPendingKeepsItsWork(t *testing.T) {
	e := parallel(t)
	leaveTimeoutsToArgo(e)
	e.StartArgo()
	release := e.Bucket.Hold()
	uploading := e.Submit(lagging, testenv.Named("uploading"), timesOut)
	working := e.Submit(lagging, testenv.Named("working"), timesOut, func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"sh", "-c", "until [ -e /tmp/go ]; do sleep 0.5; done; echo worked"}
	})
	e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
	awaitTimeout(e, uploading)
	awaitTimeout(e, working)
	e.AwaitPod(working, func(pod *corev1.Pod) bool { return testenv.Status(pod, "init").State.Terminated != nil })

	podsweep := e.StartPodsweep()
	e.Consistently("nothing is deleted", 4*time.Second, func() bool { return len(podsweep.Proxy.Requests(podDeletes)) == 0 })
	require.Equal(t, corev1.PodPending, e.Pod(uploading).Status.Phase)
	u := newCLIUser(t, e, cliRules())
	u.run(3, "delete", uploading)
	endHook(e, working)
	e.AwaitPod(working, testenv.Running("main"))
	e.Consistently("the step that has begun runs on", 2*time.Second, e.ContainerProcess(working, "main").Alive)
	stopOpenGate(e, working)

	release()
	endHook(e, uploading)
	for _, name := range []string{uploading, working} {
		assert.False(t, terminating(e.AwaitPod(name, stopPodEnded)), name)
		assertLogSaved(t, e, name, name, "worked")
	}
}

// The kubelet keeps a pod's last phase until it has torn the pod down, so a quick step goes from Pending straight to its end.
func TestAPodThatFinishedWithoutSayingRunningStays(t *testing.T) {
	e := parallel(t)
	leaveTimeoutsToArgo(e)
	e.StartArgo()
	name := e.Submit(lagging, timesOut, withGrace(8), withInitContainer(cluster.BusyboxImage, "sh", "-c", "until [ -e /tmp/go ]; do sleep 0.5; done"))
	e.AwaitPod(name, testenv.Running("gate"))
	// An ephemeral container has no say in the phase, and this one draws the teardown out.
	e.Kubectl("debug", name, "--profile=baseline", "--image="+cluster.BusyboxImage, "--image-pull-policy=Never", "--", "/sidecar", "-ignore-term")
	stopOpenGateOf(e, name, "gate")
	e.Await("the step to have done its work", func() bool { return len(e.Bucket.Keys()) > 0 })
	awaitTimeout(e, name)
	e.AwaitPod(name, func(pod *corev1.Pod) bool { return testenv.Status(pod, "gate").State.Terminated != nil })

	podsweep := e.StartPodsweep()
	e.Await("the proxy to end, and its hook with it", func() bool {
		e.Run("kubectl", "--namespace", e.Namespace, "exec", name, "-c", "proxy", "--", "busybox", "kill", "1")
		return testenv.Status(e.Pod(name), "proxy").State.Terminated != nil
	})
	require.Equal(t, corev1.PodPending, e.Pod(name).Status.Phase)
	e.Await("the pod's end", func() bool {
		require.Empty(t, podsweep.Proxy.Requests(podDeletes))
		return stopPodEnded(e.Pod(name))
	})
}

func TestATerminatedStepThatSaysPendingFinishesItsUpload(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep("--log-level=debug")
	release := e.Bucket.Hold()
	name := e.Submit(lagging)
	e.Await("the upload to begin", func() bool { return e.Bucket.Waiting() > 0 })
	// Argo now and then misses that outputs are still to come. This is how it then leaves the pod.
	e.Kubectl("label", "--overwrite", "pod", name, "workflows.argoproj.io/completed=true")
	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	e.Await("the kubelet to be asked", func() bool {
		require.Empty(t, podsweep.Proxy.Requests(podDeletes))
		return len(stopExecs(podsweep, name, testenv.Uploader())) > 1
	})
	u := newCLIUser(t, e, cliRules())
	assert.EqualValues(t, "StatusInDoubt", u.status(name)[name].Reason)
	assert.Contains(t, u.run(3, "delete", name).Stderr, "it says Pending, but container "+testenv.Uploader()+" is running")

	release()
	e.Await("the log", func() bool { return len(e.Bucket.Keys()) > 0 })
	assertLogSaved(t, e, name, name, "worked")
}

func TestATerminatedStepThatCannotStartGoesUnlessItIsKeptOrGCIsPaused(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	podsweep.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)
	submit := func(name string, changes ...func(*wfv1.Workflow)) string {
		return e.Submit(unstartable, append(changes, testenv.Named(name), noRetry, withGrace(1))...)
	}
	names := []string{
		submit("image"), submit("volume", withAbsentVolume), submit("init", withInitContainer(cluster.BusyboxImage, "/sidecar")),
		// Here only the kubelet's Events can tell.
		submit("stalled", withInitContainer("127.0.0.1:1/absent:1", "true")),
	}
	kept := submit("kept", withAbsentVolume, func(w *wfv1.Workflow) { w.Labels = map[string]string{"podsweep/keep": "true"} })
	e.AwaitPod("image", testenv.Running(testenv.Uploader()))
	e.AwaitPod("init", testenv.Running("gate"))
	e.AwaitEvent("stalled", "Failed")
	e.AwaitEvent("volume", "FailedMount")

	asOperator(t, e, "pause", "--gc")
	for _, name := range append(names, kept) {
		e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	}
	e.AwaitPhase("volume", wfv1.WorkflowFailed)
	e.AwaitPhase(kept, wfv1.WorkflowFailed)
	e.Consistently("a pause of GC stops every delete", 2*time.Second, func() bool { return len(podsweep.Proxy.Requests(podDeletes)) == 0 })

	asOperator(t, e, "resume")
	for _, name := range names {
		e.AwaitPodGone(name)
	}
	assert.False(t, terminating(e.AwaitPod(kept, testenv.LabelledCompleted)))
}

func TestADeleteOfAPendingPodThatKeepsFailingIsReported(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	podsweep.Proxy.On(podDeletes, apiproxy.Refuse(http.StatusForbidden))
	name := e.Submit(unstartable, noRetry, withAbsentVolume)
	e.AwaitEvent(name, "FailedMount")
	e.Shutdown(name, wfv1.ShutdownStrategyTerminate)
	assert.Contains(t, e.AwaitEvent(name, "ActionFailing").Message, "delete pod")
}

func TestAStepWhoseSecretCameLateIsNotFailedForItsOldStatus(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	podsweep := e.StartPodsweep()
	secret := `env: [{name: X, valueFrom: {secretKeyRef: {name: late, key: k}}}]`
	name := e.Submit(lagging, func(w *wfv1.Workflow) {
		step := &w.Spec.Templates[0]
		step.RetryStrategy = &wfv1.RetryStrategy{Limit: ptr.To(intstr.FromInt32(1))}
		step.PodSpecPatch = "containers: [{name: main, " + secret + "}]"
		step.Metadata.Annotations[cluster.InjectAnnotation] += secret
	})
	pod := e.StepPod(name, "main")
	blocked := func(pod *corev1.Pod) bool {
		return ptr.Deref(testenv.Status(pod, "main").State.Waiting, corev1.ContainerStateWaiting{}).Reason == "CreateContainerConfigError"
	}
	e.AwaitPod(pod, blocked)
	// The kubelet looks again at once when the uploader has started, and then only after a pause.
	e.Await("the kubelet to try again", func() bool {
		return slices.ContainsFunc(e.Events(pod), func(event corev1.Event) bool {
			return strings.Contains(event.InvolvedObject.FieldPath, "proxy") && event.Reason == "Failed" && event.Count > 1
		})
	})
	e.Kubectl("create", "secret", "generic", "late", "--from-literal=k=v")
	e.Await("the step to have done its work", func() bool { return len(e.Bucket.Keys()) > 0 })

	e.Kubectl("annotate", "workflow", name, "podsweep/fail-unstartable-after=0s")
	e.Consistently("the step is not failed", 4*time.Second, func() bool { return !hasDeadline(e.Pod(pod)) })
	require.True(t, blocked(e.Pod(pod)), "its status was out of date throughout")
	assert.NotEmpty(t, podsweep.Proxy.Requests(apiproxy.Is("watch", "events")), "podsweep had cause to fail it")
	endHook(e, pod)
	stopAllNodesSucceeded(t, e.AwaitPhase(name, wfv1.WorkflowSucceeded))
	assert.Len(t, e.WorkflowPods(name), 1)
}
