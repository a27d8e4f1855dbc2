package act

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/samples"
)

const (
	completed = `"status": {"phase": "Succeeded", "finishedAt": "2020-01-01T00:00:00Z"},`
	podGC     = `"spec": {"podGC": {"strategy": "OnWorkflowCompletion"}},`
)

func finishedPod(finalizers ...string) corev1.Pod {
	pod := samples.PodWithLeftover(0, "node")
	pod.Finalizers, pod.Status.Phase = finalizers, corev1.PodSucceeded
	pod.Status.ContainerStatuses[1].State = pod.Status.ContainerStatuses[0].State
	return pod
}

func TestEachActionIsOneWriteThatIsBoundToThePod(t *testing.T) {
	const bound, release = `"uid":"0","resourceVersion":"1"`, `"$deleteFromPrimitiveList/finalizers":["workflows.argoproj.io/status"]`
	for action, c := range map[policy.Action]struct {
		pod      corev1.Pod
		workflow string
		want     string
	}{
		policy.Label:           {finishedPod(argo.StatusFinalizer), completed, `PATCH {"metadata":{` + bound + `,"labels":{"workflows.argoproj.io/completed":"true"},` + release + `}}`},
		policy.RemoveFinalizer: {finishedPod(argo.StatusFinalizer), completed + podGC, `PATCH {"metadata":{` + bound + `,` + release + `}}`},
		policy.Delete:          {finishedPod(), completed + podGC, `DELETE {"kind":"DeleteOptions","apiVersion":"v1","gracePeriodSeconds":7,"preconditions":{` + bound + `}}`},
	} {
		t.Run(string(action), func(t *testing.T) {
			observer := newRig(t, c.pod, c.workflow, settings.Observe)
			require.NoError(t, observer.Submit(observer.view()))
			assert.Empty(t, observer.settled(t))

			r := newRig(t, c.pod, c.workflow, settings.Enforce)
			v := r.view()
			require.Equal(t, action, v.Decision.Action)
			// The watch is silent, so the second time the store is known to be behind.
			for range 2 {
				require.NoError(t, r.Submit(v))
				assert.Equal(t, []string{c.want}, r.settled(t))
			}
		})
	}
}

func TestAnActionThatIsUnknownOrNoLongerWantedSendsNothing(t *testing.T) {
	r := newRig(t, finishedPod(argo.StatusFinalizer), completed, settings.Enforce)
	v := r.view()
	v.Decision.Action = "Evict"
	require.ErrorContains(t, r.Submit(v), `"Evict" is unknown`)
	v.Decision.Action = policy.Delete
	require.NoError(t, r.Submit(v))
	assert.Empty(t, r.settled(t))
}

func TestAWriteThatAdmissionUndoesHasFailed(t *testing.T) {
	r := newRig(t, finishedPod(), completed, settings.Enforce)
	r.answerWith(func(_ *http.Request, pod *corev1.Pod) *apierrors.StatusError {
		delete(pod.Labels, argo.CompletedLabel)
		return nil
	})
	assert.ErrorIs(t, r.release(t.Context(), task{taskID: taskID{r.pod.UID, policy.Label}}), errUndone)
}

func TestTermIsSentOnceEvenIfItsRecordFailsAtFirst(t *testing.T) {
	r := newRig(t, samples.PodWithLeftover(0, "node"), "", settings.Off)
	patches := 0
	r.answerWith(func(request *http.Request, _ *corev1.Pod) *apierrors.StatusError {
		if request.Method == http.MethodPatch {
			if patches++; patches == 1 {
				return apierrors.NewServiceUnavailable("restarting")
			}
		}
		return nil
	})
	require.NoError(t, r.Submit(r.view()))
	sent := r.settled(t)
	require.Len(t, sent, 3)
	assert.Equal(t, "exec proxy", sent[0])
	assert.Contains(t, sent[1], "stop.podsweep/proxy")
	assert.Equal(t, sent[1], sent[2])
}

func TestOnlyTheRecordOfARetriedTermIsBoundToThePodsVersion(t *testing.T) {
	for _, retried := range []bool{false, true} {
		pod := samples.PodWithLeftover(0, "node")
		if retried {
			pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
			key, value, err := argo.StopRecord{Term: time.Now().Add(-time.Hour), Undeliverable: "reset", Ephemeral: time.Now(), EphemeralFault: "forbidden"}.Annotation(pod.UID, "proxy")
			require.NoError(t, err)
			pod.Annotations[key] = value
		}
		r := newRig(t, pod, "", settings.Off)
		require.NoError(t, r.Submit(r.view()))
		sent := r.settled(t)
		require.Len(t, sent, 2)
		assert.Equal(t, retried, strings.Contains(sent[1], `"resourceVersion":"1"`), sent[1])
	}
}

func TestTermSparesASuccessorOfTheSameName(t *testing.T) {
	r := newRig(t, samples.PodWithLeftover(0, "node"), "", settings.Off)
	r.answerWith(func(_ *http.Request, pod *corev1.Pod) *apierrors.StatusError {
		pod.UID = "successor"
		return nil
	})
	require.Equal(t, policy.Term, r.view().Decision.Action)
	require.NoError(t, r.Submit(r.view()))
	assert.Empty(t, r.settled(t))
}

func TestAnImageThatAdmissionRewritesIsOnlyEverTriedInADryRun(t *testing.T) {
	r := newRig(t, samples.PodWithLeftover(0, "node"), "", settings.Off)
	r.answerWith(func(_ *http.Request, pod *corev1.Pod) *apierrors.StatusError {
		pod.Spec.Containers[1].Image = "mirror/proxy:1"
		return nil
	})
	_, err := AdmittedImagePatch(t.Context(), r.Client, &r.pod, "proxy", argo.StopRecord{})
	require.ErrorIs(t, err, ErrRefused)
	sent := r.settled(t)
	assert.Len(t, sent, len(argo.StoppedImages("")))
	for _, line := range sent {
		assert.Regexp(t, "^PATCH All", line)
	}
}

func TestWorkThatKeepsFailingNeedsAPersonUnlessItIsAnExec(t *testing.T) {
	errDown := errors.New("the API server is down")
	assert.NoError(t, lasting(pool.Status{Failures: failuresToReport - 1, Err: errDown}))
	assert.Equal(t, errDown, lasting(pool.Status{Failures: failuresToReport, Err: errDown}))
	assert.NoError(t, lasting(pool.Status{Failures: failuresToReport, Err: &executor.Error{Err: errDown}}))
}

// Each dry run and each patch waits for admission, so a pod that keeps changing may never last through both.
func TestAnImagePatchThatConflictsIsRepeatedWithoutItsDryRun(t *testing.T) {
	pod := samples.PodWithLeftover(0, "node")
	key, value, err := argo.StopRecord{Term: time.Now().Add(-time.Hour), Undeliverable: "timed out"}.Annotation(pod.UID, "proxy")
	require.NoError(t, err)
	pod.Annotations[key] = value
	r := newRig(t, pod, "", settings.Off)
	var dryRuns []bool
	r.answerWith(func(request *http.Request, _ *corev1.Pod) *apierrors.StatusError {
		if request.Method == http.MethodPatch {
			if dryRuns = append(dryRuns, request.URL.Query().Has("dryRun")); len(dryRuns) == 2 {
				return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, assert.AnError)
			}
		}
		return nil
	})
	require.Equal(t, policy.KubeletStop, r.view().Decision.Action)
	require.NoError(t, r.Submit(r.view()))
	assert.Contains(t, r.settled(t)[2], argo.StoppedImages("")[0])
	assert.Equal(t, []bool{true, false, false}, dryRuns)
}

// The store still wants each action, as it would in the moment after a pause.
func TestWorkThatIsQueuedWhenAPauseBeginsSendsNothing(t *testing.T) {
	withRecord := func(record argo.StopRecord) corev1.Pod {
		pod := samples.PodWithLeftover(0, "node")
		key, value, err := record.Annotation(pod.UID, "proxy")
		require.NoError(t, err)
		pod.Annotations[key], pod.Labels[argo.CompletedLabel] = value, "true"
		return pod
	}
	long := time.Now().Add(-time.Hour)
	for action, c := range map[policy.Action]struct {
		pod      corev1.Pod
		workflow string
	}{
		policy.Term:            {samples.PodWithLeftover(0, "node"), ""},
		policy.KubeletStop:     {withRecord(argo.StopRecord{Term: long}), ""},
		policy.Deadline:        {withRecord(argo.StopRecord{Term: long, Refused: long}), completed},
		policy.Label:           {finishedPod(), completed},
		policy.RemoveFinalizer: {finishedPod(argo.StatusFinalizer), completed + podGC},
		policy.Delete:          {finishedPod(), completed + podGC},
	} {
		r := newRig(t, c.pod, c.workflow, settings.Enforce)
		v := r.view()
		require.Equal(t, action, v.Decision.Action)
		ownHalf := policy.Pause{Stop: v.Decision.Stopping, GC: !v.Decision.Stopping}
		r.pause(ownHalf)()
		require.NoError(t, r.Submit(v))
		assert.Empty(t, r.settled(t), action)

		r.pause(policy.Pause{Stop: !ownHalf.Stop, GC: !ownHalf.GC})()
		require.NoError(t, r.Submit(v))
		assert.NotEmpty(t, r.settled(t), action)
	}
}

func TestAPauseInTheMiddleOfAJobLetsNoFurtherRequestOut(t *testing.T) {
	r := newRig(t, samples.PodWithLeftover(0, "node"), "", settings.Off)
	r.answerWith(func(*http.Request, *corev1.Pod) *apierrors.StatusError {
		r.pause(policy.Pause{Stop: true})
		return nil
	})
	require.NoError(t, r.Submit(r.view()))
	assert.Empty(t, r.settled(t))
}
