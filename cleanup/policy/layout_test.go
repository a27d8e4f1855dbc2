package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// capture is a workflow and its pod, as Argo v4.1.2 wrote them with init-less pods on.
type capture struct {
	t        *testing.T
	workflow *argo.Workflow
	pod      *corev1.Pod
}

func loadCapture(t *testing.T, name string) capture {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../facts/argo/testdata/v4.1", name+".json"))
	require.NoError(t, err)
	var list struct{ Items [2]json.RawMessage }
	require.NoError(t, json.Unmarshal(data, &list))
	c := capture{t: t}
	c.workflow, _, err = argo.ReadWorkflow(list.Items[0])
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(list.Items[1], &c.pod))
	return c
}

func (c capture) spec(name string) *corev1.Container {
	return &c.pod.Spec.Containers[slices.IndexFunc(c.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })]
}

func (c capture) exit(name string, code int32) {
	for i, status := range c.pod.Status.ContainerStatuses {
		if status.Name == name {
			c.pod.Status.ContainerStatuses[i].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(stopEpoch)}}
		}
	}
}

func (c capture) note(name string, record argo.StopRecord) {
	record.Term = stopEpoch
	key, value, err := record.Annotation(c.pod.UID, name)
	require.NoError(c.t, err)
	c.pod.Annotations[key] = value
}

// offloadTemplate does what Argo does to a template of over 128 KiB.
func (c capture) offloadTemplate() {
	for _, container := range c.pod.Spec.Containers {
		for i, env := range container.Env {
			if env.Name == "ARGO_TEMPLATE" {
				container.Env[i].Value = "offloaded"
			}
		}
	}
}

func (c capture) offloadNodes() capture {
	c.workflow = &argo.Workflow{UID: c.workflow.UID, Phase: c.workflow.Phase, Offloaded: true}
	return c
}

// expect decides a minute after whatever the test made happen, which is longer than the grace.
func (c capture) expect(action Action, reason Reason, containers ...string) Decision {
	c.t.Helper()
	now := stopEpoch.Add(time.Minute)
	facts := Facts{Pod: argo.ReadPod(c.pod, nil), Seen: stopEpoch, Workflow: c.workflow, WorkflowRead: now}
	facts.RulesRead = true
	d := Decide(facts, Setup{Policy: settings.Policy{Stop: settings.Enforce, GC: settings.Enforce, KubeletStop: true}}, now)
	assert.Equal(c.t, Plan{Action: action, Reason: reason, Containers: containers}, Plan{Action: d.Action, Reason: d.Reason, Containers: d.Containers})
	return d
}

func TestASupervisorsUploadOutlivesTheGraceAndAMeshOutlivesTheUpload(t *testing.T) {
	c := loadCapture(t, "slow-upload")
	c.expect(Term, MainExited, "supervisor")
	c.note("supervisor", argo.StopRecord{})
	c.expect(None, SavingOutputs, "supervisor")
	c.exit("supervisor", 0)
	c.expect(Term, MainExited, "mesh")
}

func TestAnInitlessContainerSetIsStoppedAfterAFailure(t *testing.T) {
	loadCapture(t, "container-set").expect(Term, MainFailed, "second")
}

func TestAnInitlessDeclaredSidecarIsStoppedAfterMain(t *testing.T) {
	c := loadCapture(t, "declared-sidecar")
	c.expect(None, StepWorking)
	c.exit("main", 0)
	c.exit("supervisor", 0)
	c.expect(Term, MainExited, "helper")
}

func TestAnInitlessResourceStepIsNotFailedByAKill(t *testing.T) {
	c := loadCapture(t, "resource")
	c.expect(Term, MainExited, "mesh")
	c.note("mesh", argo.StopRecord{})
	assert.True(t, c.expect(None, "StopWouldFailStep", "mesh").Stuck)
}

func TestTheNodesStandInForALargeTemplate(t *testing.T) {
	set := loadCapture(t, "container-set")
	set.offloadTemplate()
	set.expect(Term, MainFailed, "second")
	set.offloadNodes().expect(None, NodesOffloaded)

	plain := loadCapture(t, "declared-sidecar")
	plain.offloadTemplate()
	plain.exit("main", 0)
	plain.exit("supervisor", 1)
	plain.expect(Term, MainExited, "helper")
}

func TestTheUploadersExitStandsInForALargeTemplate(t *testing.T) {
	c := loadCapture(t, "declared-sidecar").offloadNodes()
	c.offloadTemplate()
	c.exit("main", 0)
	c.expect(None, NodesOffloaded)
	c.exit("supervisor", 137)
	c.expect(None, NodesOffloaded)
	c.exit("supervisor", 0)
	c.expect(Term, MainExited, "helper")
}

func TestNothingIsStoppedWhileAnUnknownPartOfArgoRuns(t *testing.T) {
	c := loadCapture(t, "slow-upload")
	c.spec("supervisor").Command[1] = "butler"
	assert.True(t, c.expect(None, "UnknownLayout", "supervisor").Stuck)
	c.exit("supervisor", 0)
	c.expect(Term, MainExited, "mesh")

	c.pod.Spec.InitContainers = []corev1.Container{{Name: "native", Command: []string{"/bin/argoexec"}, Args: []string{"butler"}}}
	c.pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "native", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	c.expect(None, "UnknownLayout", "native")
}

func TestAContainersOwnRestartPolicyWins(t *testing.T) {
	c := loadCapture(t, "slow-upload")
	c.exit("supervisor", 0)
	c.note("mesh", argo.StopRecord{})
	for _, pods := range []corev1.RestartPolicy{corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure} {
		c.pod.Spec.RestartPolicy = pods
		c.spec("mesh").RestartPolicy = ptr.To[corev1.ContainerRestartPolicy]("Never")
		c.expect(KubeletStop, TermIgnored, "mesh")
		c.spec("mesh").RestartPolicy = ptr.To[corev1.ContainerRestartPolicy]("OnFailure")
		c.expect(None, ContainerRestarts, "mesh")
	}
}

func TestTheUploadersTimeoutRunsInFullBesideADaemon(t *testing.T) {
	s := newScene(node(argo.Node{Succeeded: true}), record("wait", argo.StopRecord{}), func(s *scene) { s.WaitTimeout = ptr.To(2 * time.Hour) })
	due := stopEpoch.Add(2 * time.Hour)
	assert.Equal(t, None, Decide(s.Facts, s.Setup, due.Add(-1)).Action)
	assert.Equal(t, KubeletStop, Decide(s.Facts, s.Setup, due).Action)
}
