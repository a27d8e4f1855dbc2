//go:build e2e

package main

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/testenv"
)

// deleter empties a batch, and returns how many pods went in a second.
type deleter struct {
	name string
	run  func(*batch) float64
}

// deleteCosts adds to the bare client, one at a time, what podsweep does besides deleting. Each contender gets new pods, in turns.
func (b *bench) deleteCosts() {
	plain := func(s *batch) float64 { return s.rate(deleted, s.bareDelete) }
	contenders := []deleter{
		{"the bare client", plain},
		{"with preconditions", (*batch).deleteByUID},
		{"with a watch", func(s *batch) float64 {
			defer s.bareWatch()()
			return plain(s)
		}},
		// GC then has 24 requests in flight at most, which is fewer than the bare client. By default it has 36.
		{"podsweep " + unlimited + " --workers=21", func(s *batch) float64 { return s.deletedByPodsweep("--workers=21") }},
		{"podsweep " + unlimited, func(s *batch) float64 { return s.deletedByPodsweep() }},
	}
	rates := make([][]float64, len(contenders))
	for range b.rounds {
		for i, contender := range contenders {
			s := b.newBatch(b.small)
			s.bareLabel(s.pods, "true")
			rates[i] = append(rates[i], contender.run(s))
		}
	}
	for i, contender := range contenders {
		var each []string
		var shares []float64
		for round, rate := range rates[i] {
			each, shares = append(each, fmt.Sprintf("%.0f", rate)), append(shares, 100*rate/rates[0][round])
		}
		b.note(fmt.Sprintf("Deleting %d: %s", b.small, contender.name), "%s a second, %.0f%%", strings.Join(each, ", "), quantile(shares, 0.5))
	}
}

func (s *batch) deleteByUID() float64 {
	list, err := s.env.Pods.List(s.Context(), metav1.ListOptions{})
	s.must(err)
	bound := map[string]*metav1.Preconditions{}
	for _, pod := range list.Items {
		bound[pod.Name] = &metav1.Preconditions{UID: ptr.To(pod.UID), ResourceVersion: ptr.To(pod.ResourceVersion)}
	}
	return s.rate(deleted, func() {
		s.inParallel(s.pods, func(name string) *rest.Request {
			return s.bare.Delete().Body(&metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](corev1.DefaultTerminationGracePeriodSeconds), Preconditions: bound[name]})
		})
	})
}

// bareWatch decodes each change of the batch's pods, and does nothing with it.
func (s *batch) bareWatch() (stop func()) {
	list, err := s.env.Pods.List(s.Context(), metav1.ListOptions{Limit: 1})
	s.must(err)
	events, err := s.bare.Get().Namespace(s.env.Namespace).Resource("pods").
		VersionedParams(&metav1.ListOptions{Watch: true, ResourceVersion: list.ResourceVersion}, scheme.ParameterCodec).Watch(s.Context())
	s.must(err)
	go func() {
		for range events.ResultChan() {
		}
	}()
	return events.Stop
}

func (s *batch) deletedByPodsweep(args ...string) float64 {
	podsweep := s.env.StartPodsweepWith(testenv.Options{Args: append(args, unlimited), Direct: true})
	defer podsweep.Kill()
	return s.rate(deleted, s.collect)
}
