package pause

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestAResumeLiftsOnlyWhatItNames(t *testing.T) {
	install := state.Install{Name: types.NamespacedName{Namespace: "argo"}, Asked: policy.Pause{Stop: true, GC: true, Cap: true, Teams: sets.New("argo", "ml")}}
	for _, c := range []struct {
		request Resumption
		lifts   []string
	}{
		{Resumption{Request: Request{Stop: true, GC: true}}, []string{"capReached", "pauseGC", "pauseStop"}},
		{Resumption{Request: Request{Stop: true}, AllNamespaces: true}, []string{"pauseStop"}},
		{Resumption{Request: Request{GC: true}, AllNamespaces: true}, []string{"capReached", "capReached.argo", "capReached.ml", "pauseGC"}},
		{Resumption{Request: Request{Stop: true, GC: true, Namespace: "argo"}}, []string{"capReached", "capReached.argo", "pauseGC", "pauseStop"}},
		{Resumption{Request: Request{Stop: true, GC: true, Namespace: "ml"}}, []string{"capReached.ml"}},
		{Resumption{Request: Request{Stop: true, GC: true, Namespace: "argo"}, Cap: true}, []string{"capReached.argo"}},
		{Resumption{Request: Request{Stop: true, GC: true}, Cap: true}, []string{"capReached"}},
		{Resumption{Request: Request{Stop: true, GC: true, Namespace: "etl"}}, []string{}},
	} {
		parts, _ := c.request.parts(install)
		assert.Equal(t, c.lifts, state.Keys(parts), "%+v", c.request)
	}
}

func TestARolloutLastsUntilNoOldPodIsLeft(t *testing.T) {
	deployment := func(generation int64, status appsv1.DeploymentStatus) *appsv1.Deployment {
		d := &appsv1.Deployment{Status: status}
		d.Generation = generation
		return d
	}
	assert.True(t, rollsOut(deployment(2, appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, UpdatedReplicas: 1})))
	assert.True(t, rollsOut(deployment(2, appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 1})))
	assert.False(t, rollsOut(deployment(2, appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, UnavailableReplicas: 1})))
}
