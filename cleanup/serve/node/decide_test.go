package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/kube"
)

var (
	firstDelete = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	covered     = labels.Set{"team": "data"}
)

func after(seconds int64) time.Time { return firstDelete.Add(time.Duration(seconds) * time.Second) }

// deleted is a pod with 30 s of grace in its spec, as the API server shows it after a delete.
func deleted(grace int64, changes ...func(*corev1.Pod)) *pod {
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: covered, DeletionTimestamp: &metav1.Time{Time: after(grace)}, DeletionGracePeriodSeconds: &grace},
		Spec:       corev1.PodSpec{TerminationGracePeriodSeconds: ptr.To[int64](30)},
	}
	for _, change := range changes {
		change(object)
	}
	return readPod(object)
}

// clampedTo is what a delete writes when its own deadline has already passed.
func clampedTo(seconds int64) func(*corev1.Pod) {
	return func(object *corev1.Pod) { object.DeletionTimestamp.Time = after(seconds) }
}

func TestDecide(t *testing.T) {
	s := scope{namespaces: []string{"ns", "excluded"}, excluded: []string{"excluded"}, selector: labels.SelectorFromSet(covered)}
	ref := kube.PodRef{Namespace: "ns"}
	box := sandbox{ref: ref, labels: covered, fromAPI: true}
	unlabelled := sandbox{ref: ref, fromAPI: true}
	alive := deleted(0, func(object *corev1.Pod) { object.DeletionTimestamp = nil })
	shortened := deleted(5).following(deleted(300))
	late := after(3600)

	for _, c := range []struct {
		name string
		box  sandbox
		pod  *pod
		now  time.Time
		want decision
	}{
		{"a pod that is gone is stopped", box, nil, late, decision{reason: podGone, stop: true}},
		{"a static pod only looks gone", sandbox{ref: ref, labels: covered}, nil, late, decision{reason: notFromAPI}},
		{"a mirror pod is spared", box, deleted(0, func(object *corev1.Pod) {
			object.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
		}), late, decision{reason: notFromAPI}},
		{"another namespace is spared", sandbox{ref: kube.PodRef{Namespace: "other"}, labels: covered, fromAPI: true}, nil, late, decision{reason: notCovered}},
		{"so is an excluded one", sandbox{ref: kube.PodRef{Namespace: "excluded"}, labels: covered, fromAPI: true}, nil, late, decision{reason: notCovered}},
		{"a gone pod goes by its sandbox's labels", unlabelled, nil, late, decision{reason: notCovered}},
		{"a pod that left the selector is spared", box, deleted(0, func(object *corev1.Pod) { object.Labels = nil }), late, decision{reason: notCovered}},
		{"a pod that joined the selector is covered", unlabelled, shortened, late, decision{graceShortened, true, after(5)}},
		{"a pod that is not deleted is spared", box, alive, late, decision{reason: notDeleted}},
		{"an ordinary delete is the kubelet's however late", box, deleted(30).following(alive), late, decision{reason: ordinaryDelete}},
		{"so is one whose spec has no grace", box, deleted(0, func(object *corev1.Pod) {
			*object.Spec.TerminationGracePeriodSeconds = 0
		}), late, decision{reason: ordinaryDelete}},
		{"a shortened grace is given in full", box, shortened, after(5).Add(-time.Nanosecond), decision{graceShortened, false, after(5)}},
		{"and ends at its deadline", box, shortened, after(5), decision{graceShortened, true, after(5)}},
		{"a long grace cut to the spec's is shortened", box, deleted(30).following(deleted(300)), after(30), decision{graceShortened, true, after(30)}},
		{"an unrelated update forgets nothing", box, deleted(5).following(shortened), after(5), decision{graceShortened, true, after(5)}},
		{"a deadline clamped to the present is due", box, deleted(1, clampedTo(100)).following(deleted(300)), after(100), decision{graceShortened, true, after(100)}},
		{"a later delete does not lengthen it", box, deleted(1, clampedTo(9)).following(shortened), after(8), decision{graceShortened, true, after(5)}},
		{"a read older than the cache does not either", box, deleted(300).following(shortened), after(5), decision{graceShortened, true, after(5)}},
		{"the kubelet has its chance at a first delete's own grace", box, deleted(5).following(alive), after(15).Add(-time.Nanosecond), decision{graceOverrun, false, after(15)}},
		{"a grace shortened unseen ends after that", box, deleted(5), after(15), decision{graceOverrun, true, after(15)}},
		{"also one that is still longer than the spec's", box, deleted(60), after(70), decision{graceOverrun, true, after(70)}},
		{"a forced pod that a finalizer holds is stopped", box, deleted(0, func(object *corev1.Pod) {
			object.Finalizers = []string{"example.com/hold"}
		}), after(0), decision{podForced, true, after(0)}},
		{"one that nothing holds counts as gone", box, deleted(0), after(0), decision{podGone, true, after(0)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := decide(s, c.box, c.pod, c.now)
			assert.Equal(t, c.want, got)
			if got.stop {
				assert.Contains(t, causes, got.reason)
			}
		})
	}
}

func TestARelistShowsAShortenedGraceAndDropsWhatIsGone(t *testing.T) {
	named := func(object *corev1.Pod) { object.UID = "kept" }
	var cache podCache
	_, listed := cache.get("kept")
	assert.False(t, listed)

	cache.replace([]*pod{deleted(300, named), {uid: "dropped"}})
	cache.replace([]*pod{deleted(5, named)})
	kept, _ := cache.get("kept")
	assert.True(t, kept.shortened)
	dropped, listed := cache.get("dropped")
	assert.Nil(t, dropped)
	assert.True(t, listed)
}
