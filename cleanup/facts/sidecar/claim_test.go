package sidecar

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestAClaimIsNoJSONAndHidesNothingFromPodsweep(t *testing.T) {
	proxy := corev1.Container{Name: "istio-proxy"}
	for _, command := range []*string{nil, ptr.To(`["stop", "; was %d"]`), ptr.To(`["true"]`), ptr.To("")} {
		plain := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{proxy}}}
		if command != nil {
			plain.Annotations = map[string]string{KillKey(proxy.Name): *command}
		}
		for _, claim := range []Claim{Claimed, ClaimedLate} {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{KillKey(proxy.Name): claim.Annotation(command)}}, Spec: plain.Spec}
			require.False(t, json.Valid([]byte(claim.Annotation(command))), "Argo would make an exec")
			read, carried := ReadClaim(pod, proxy.Name)
			assert.Equal(t, claim, read)
			assert.Equal(t, command, carried)
			assert.Equal(t, Of(plain, &proxy, nil), Of(pod, &proxy, nil))
			want, _ := KillCommand(plain, proxy.Name, nil)
			got, _ := KillCommand(pod, proxy.Name, nil)
			assert.Equal(t, want, got)
		}
	}
}

func TestSomeContainersAreLeftToArgosCommand(t *testing.T) {
	for command, unclaimable := range map[string]bool{`["kill", "1"]`: false, `["true"]`: true, `["kill", "-%d", "%s%d"]`: true, "by hand": true} {
		assert.Equal(t, unclaimable, traitsOf(corev1.Container{Name: "a"}, map[string]string{killCmd + "a": command}).Unclaimable, command)
	}
	assert.False(t, traitsOf(corev1.Container{Name: strings.Repeat("a", 54)}, nil).Unclaimable)
	assert.True(t, traitsOf(corev1.Container{Name: strings.Repeat("a", 55)}, nil).Unclaimable)
}
