package holdings

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

func TestANameStaysOneWordInItsCommand(t *testing.T) {
	const name = `it's; echo $HOME "x"`
	role := owned.Read(schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}, &metav1.ObjectMeta{Namespace: "data", Name: name})
	words, err := exec.Command("sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+ending(role, &argo.Workflow{})).Output()
	require.NoError(t, err)
	assert.Equal(t, []string{"delete", "-n", "data", "role.rbac.authorization.k8s.io/" + name, ""}, strings.Split(string(words), "\n"))
}

func TestWorkReservesWhatItsScheduledPodsRequest(t *testing.T) {
	pod := func(host string) *argo.Holder {
		return argo.ReadRunningPod(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{}}},
			Spec: corev1.PodSpec{NodeName: host, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("2"), "nvidia.com/gpu": resource.MustParse("4")},
			}}}},
		})
	}
	var h Holdings
	now := time.Now()
	plan := aftermath.Plan{Object: owned.Read(owned.JobKind, &metav1.ObjectMeta{})}
	h.addWork(&argo.Workflow{Finished: now.Add(-3 * time.Hour)}, plan, []*argo.Holder{pod("a"), pod("b"), pod("")}, now)
	assert.Equal(t, 3, h.Pods)
	assert.Equal(t, argo.Resources{CPU: 4, GPU: 8}, h.Work[0].Reserved)
	assert.Equal(t, argo.Resources{CPU: 12, GPU: 24}, h.ReservedHours)
}
