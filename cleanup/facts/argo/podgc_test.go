package argo

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func TestPodGCDelaysAreReadAsArgoReadsThem(t *testing.T) {
	for delay, want := range map[string]PodGC{
		"":                              {},
		"1d":                            {},
		"-1s":                           {},
		"0s":                            {Delay: ptr.To[time.Duration](0)},
		"90":                            {Delay: ptr.To(90 * time.Second)},
		"1h30m":                         {Delay: ptr.To(90 * time.Minute)},
		"{{workflow.parameters.delay}}": {DelayOnPods: true},
	} {
		got, err := readPodGC(&wfv1.PodGC{DeleteDelayDuration: delay})
		require.NoError(t, err)
		assert.Equal(t, want, got, delay)
	}
}

func TestAPodGCSelectorTakesLabelsAndExpressions(t *testing.T) {
	gc, err := readPodGC(&wfv1.PodGC{LabelSelector: &metav1.LabelSelector{
		MatchLabels:      map[string]string{"team": "data"},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "debug", Operator: metav1.LabelSelectorOpDoesNotExist}},
	}})
	require.NoError(t, err)
	assert.True(t, gc.Selector.Matches(labels.Set{"team": "data"}))
	assert.False(t, gc.Selector.Matches(labels.Set{"team": "data", "debug": ""}))
	assert.False(t, gc.Selector.Matches(labels.Set{}))
}

func TestAMalformedPodGCIsAnErrorThatNamesTheField(t *testing.T) {
	_, err := readPodGC(&wfv1.PodGC{Strategy: "Sometimes"})
	require.ErrorContains(t, err, `strategy "Sometimes"`)
	_, err = readPodGC(&wfv1.PodGC{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}})
	require.ErrorContains(t, err, "podGC.labelSelector")
}

func TestAPodGCAnnotationThatDoesNotParseDeletesNothing(t *testing.T) {
	for annotation, want := range map[string]PodGC{
		"OnPodSuccess/1m0s":  {Strategy: wfv1.PodGCOnPodSuccess, Delay: ptr.To(time.Minute)},
		"OnPodSuccess/":      {Strategy: wfv1.PodGCOnPodSuccess},
		"OnPodSuccess":       {Strategy: wfv1.PodGCOnPodSuccess},
		"":                   {},
		"Sometimes/5s":       {},
		"OnPodSuccess/soon":  {},
		"OnPodSuccess/-5s":   {},
		"OnPodSuccess/5s/5s": {},
	} {
		assert.Equal(t, want, annotatedPodGC(annotation), annotation)
	}
}
