package argo

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

var moment = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func stepPod() *corev1.Pod {
	wrapper := []string{"/var/run/argo/argoexec", "emissary", "--"}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "flow-123", UID: "pod-uid",
			Labels:          map[string]string{WorkflowLabel: "flow"},
			Annotations:     map[string]string{"workflows.argoproj.io/node-id": "flow-123"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "flow", UID: "flow-uid", Controller: ptr.To(true)}},
		},
		Spec: corev1.PodSpec{
			RestartPolicy:  corev1.RestartPolicyNever,
			InitContainers: []corev1.Container{{Name: "init", Env: []corev1.EnvVar{{Name: "ARGO_TEMPLATE", Value: `{"container":{}}`}}}},
			Containers: []corev1.Container{
				{Name: "wait", Command: []string{"argoexec", "wait"}},
				{Name: "main", Command: wrapper},
				{Name: "declared", Command: wrapper},
				{Name: "injected", Image: "proxy:1"},
			},
		},
	}
}

func TestAPodNeedsAllOfArgosMarks(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		want   Kind
	}{
		"a step pod":                        {func(*corev1.Pod) {}, StepPod},
		"an orphaned step pod":              {func(p *corev1.Pod) { p.OwnerReferences = nil }, StepPod},
		"only the label":                    {func(p *corev1.Pod) { p.OwnerReferences, p.Annotations = nil, nil }, Foreign},
		"no label":                          {func(p *corev1.Pod) { p.Labels = nil }, Foreign},
		"one that a resource template made": {func(p *corev1.Pod) { p.Annotations = nil }, Foreign},
		"an owner of another name":          {func(p *corev1.Pod) { p.OwnerReferences[0].Name = "other" }, Foreign},
		"another project's Workflow":        {func(p *corev1.Pod) { p.OwnerReferences[0].APIVersion = "example.com/v1" }, Foreign},
		"a Job's pod with copied metadata":  {func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Job" }, Foreign},
		"an agent":                          {func(p *corev1.Pod) { p.Name, p.Labels[componentLabel] = "flow-1-agent", "agent" }, AgentPod},
		"an unknown component":              {func(p *corev1.Pod) { p.Labels[componentLabel] = "other" }, Foreign},
		"an artifact-GC pod": {func(p *corev1.Pod) {
			p.Labels[componentLabel], p.OwnerReferences[0].Kind = "artifact-gc", "WorkflowArtifactGCTask"
		}, ArtifactGCPod},
	} {
		pod := stepPod()
		c.change(pod)
		assert.Equal(t, c.want, ReadPod(pod, nil).Kind, name)
	}
}

func TestRolesComeFromTheTemplate(t *testing.T) {
	for template, want := range map[string][]Role{
		`{"container":{}}`: {Wait, Main, Sidecar, Sidecar},
		`{"containerSet":{"containers":[{"name":"declared"}]}}`: {Wait, Sidecar, Main, Sidecar},
		`{"script":{"source":"x"},"name":"containerSet"}`:       {Wait, Main, Sidecar, Sidecar},
		`{"container":{},"daemon":true}`:                        {Wait, Main, Sidecar, Sidecar},
		`offloaded`:                                             {Wait, Main, PossibleMain, Sidecar},
		`{"containerSet":[}`:                                    {Wait, Main, PossibleMain, Sidecar},
	} {
		pod := stepPod()
		pod.Spec.InitContainers[0].Env[0].Value = template
		var roles []Role
		for _, c := range ReadPod(pod, nil).Containers {
			roles = append(roles, c.Role)
		}
		assert.Equal(t, want, roles, template)
		assert.Equal(t, strings.Contains(template, "daemon"), ReadPod(pod, nil).Daemon, template)
	}
}

func TestOnlySomeExitsLeaveNoExitCodeFile(t *testing.T) {
	for reason, want := range map[string]bool{"OOMKilled": true, "StartError": true, "Error": false} {
		pod := stepPod()
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: reason, FinishedAt: metav1.NewTime(moment)},
		}}}
		facts := ReadPod(pod, nil)
		assert.Equal(t, want, facts.Containers[1].NoExitFile, reason)
		assert.Equal(t, moment, facts.LastExit)
	}
}

func TestAnExitWithNoTimeIsNoEarlierThanThePodsLastChange(t *testing.T) {
	pod := stepPod()
	exit := func(at time.Time) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(at)}}}}
	}
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = exit(moment.Add(-2*time.Hour)), exit(time.Time{})
	pod.Status.Conditions = []corev1.PodCondition{{LastTransitionTime: metav1.NewTime(moment)}}
	assert.Equal(t, moment, ReadPod(pod, nil).LastExit)
}

func TestARetryStrategyShowsInTheNodesName(t *testing.T) {
	for name, want := range map[string]bool{"flow(0)": true, "flow(1)[0].apply": true, "flow[0].apply(0:red)(2)": true, "flow[0].apply(0:7)": false, "flow": false} {
		pod := stepPod()
		pod.Annotations["workflows.argoproj.io/node-name"] = name
		assert.Equal(t, want, ReadPod(pod, nil).Retryable, name)
	}
}

func TestAHugeGraceDoesNotOverflow(t *testing.T) {
	pod := stepPod()
	pod.Spec.TerminationGracePeriodSeconds = ptr.To[int64](math.MaxInt64)
	assert.Equal(t, 365*24*time.Hour, ReadPod(pod, nil).Grace)
}

func TestStoppedImages(t *testing.T) {
	zero := "@sha256:" + strings.Repeat("0", 64)
	for image, want := range map[string][]string{
		"proxy":                        {"proxy@stopped", "proxy" + zero},
		"example.com:5000/proxy":       {"example.com:5000/proxy@stopped", "example.com:5000/proxy" + zero},
		"example.com:5000/a/proxy:1.2": {"example.com:5000/a/proxy:1.2@stopped", "example.com:5000/a/proxy" + zero},
		"proxy:1@sha256:abc":           {"proxy:1@sha256:abc@stopped", "proxy" + zero},
		"proxy:1@stopped":              {"proxy:1@stopped", "proxy" + zero},
	} {
		assert.Equal(t, want, StoppedImages(image))
	}
}

func readRecord(text, image string) *StopRecord {
	pod := stepPod()
	pod.Annotations["stop.podsweep/injected"], pod.Spec.Containers[3].Image = text, image
	return ReadPod(pod, nil).Containers[3].Stop
}

// Pods keep this text across upgrades, so it must never change.
const recordVersion1 = `{"v":1,"uid":"pod-uid","term":"2030-01-01T00:00:00Z","undeliverable":"no shell","retried":"2030-01-01T00:00:00Z","kubeletStop":"2030-01-01T00:00:00Z",` +
	`"image":"proxy:1","refused":"2030-01-01T00:00:00Z","refusal":"unsigned","deadline":"2030-01-01T00:00:00Z"}`

func TestVersion1OfTheRecordOpensWhole(t *testing.T) {
	record := StopRecord{Term: moment, Undeliverable: "no shell", Retried: moment, KubeletStop: moment, Image: "proxy:1", Refused: moment, Refusal: "unsigned", Deadline: moment}
	assert.Equal(t, &record, readRecord(recordVersion1, "proxy:1@stopped"))
	key, value, err := record.Annotation("pod-uid", "injected")
	require.NoError(t, err)
	assert.Equal(t, "stop.podsweep/injected", key)
	assert.Equal(t, recordVersion1, value)
}

func TestARecordIsBelievedOnlyAsFarAsThePodBearsItOut(t *testing.T) {
	assert.Nil(t, readRecord(strings.Replace(recordVersion1, "pod-uid", "forged", 1), "proxy:1"))
	assert.Nil(t, readRecord("{", "proxy:1"))
	assert.Nil(t, readRecord(recordVersion1+strings.Repeat(" ", maxRecordBytes), "proxy:1"))
	assert.Zero(t, readRecord(recordVersion1, "proxy:1").KubeletStop, "the image was not patched")
}

func TestARecordIsReadUpToItsLimit(t *testing.T) {
	full := recordVersion1 + strings.Repeat(" ", 16<<10-len(recordVersion1))
	assert.NotNil(t, readRecord(full, "proxy:1"))
	assert.Nil(t, readRecord(full+" ", "proxy:1"))
}

// A record that was written and could not be read back would repeat TERM for good.
// One that was read and could not be written again would block each later step.
func FuzzRecord(f *testing.F) {
	f.Add(recordVersion1, "no shell")
	f.Add("null", strings.Repeat("\x00", 1<<16))
	f.Add(`{"v":2,"uid":"pod-uid","term":1}`, "\xff\u2028<")
	f.Add(`{"v":1,"uid":"pod-uid","term":"2030-01-01T00:00:00+24:00"}`, "")
	f.Fuzz(func(t *testing.T, annotation, cause string) {
		if record := readRecord(annotation, cause); record != nil {
			assert.False(t, record.Term.IsZero() && record.KubeletStop.IsZero() && record.Refused.IsZero())
			_, value, err := record.Annotation("pod-uid", "injected")
			require.NoError(t, err)
			again := readRecord(value, cause)
			require.NotNil(t, again)
			assert.True(t, again.Term.Equal(record.Term))
		}
		_, value, err := StopRecord{Term: moment, Undeliverable: cause, Refusal: cause, Image: cause}.Annotation("pod-uid", "injected")
		require.NoError(t, err)
		assert.NotNil(t, readRecord(value, "proxy:1"))
	})
}

func FuzzTemplateAndStrategy(f *testing.F) {
	f.Add(`{"containerSet":{"containers":[{"name":"wait"}]}}`, "OnPodSuccess/5s")
	f.Add("offloaded", "OnPodCompletion/-9223372036854775808")
	f.Add(`{"containerSet":{"containers":[{"name":"declared"},{"name":"main"}]}}`, "OnWorkflowSuccess/90")
	f.Add(`{"script":{"source":"\"containerSet\""},"sidecars":[{"name":"declared"}]}`, "")
	f.Fuzz(func(t *testing.T, template, strategy string) {
		pod := stepPod()
		pod.Spec.InitContainers[0].Env[0].Value, pod.Annotations["workflows.argoproj.io/pod-gc-strategy"] = template, strategy
		facts := ReadPod(pod, nil)
		assert.Len(t, facts.Containers, 4)
		assert.True(t, facts.GC.Strategy.IsValid())
		assert.GreaterOrEqual(t, ptr.Deref(facts.GC.Delay, 0), time.Duration(0))
		assert.True(t, strings.HasPrefix(strategy, string(facts.GC.Strategy)))

		// For a template as Argo would write it, the mains are those that Argo says.
		var typed wfv1.Template
		if json.Unmarshal([]byte(template), &typed) != nil {
			return
		}
		written, err := json.Marshal(typed)
		if err != nil {
			return
		}
		pod.Spec.InitContainers[0].Env[0].Value = string(written)
		for _, c := range ReadPod(pod, nil).Containers {
			assert.Equal(t, typed.IsMainContainerName(c.Name), c.Role == Main, c.Name)
			assert.NotEqual(t, PossibleMain, c.Role)
		}
	})
}
