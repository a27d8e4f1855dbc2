package tell

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const badAnnotation = "BadAnnotation"

// badAnnotations tells of those that bear on a pod. A pod's own are told to its workflow, as all of its pods may have the same.
func (r *Reporter) badAnnotations(v store.View, setup policy.Setup) {
	if v.Decision.OutOfScope() || setup.NoDiagnosis {
		return
	}
	tell := func(about corev1.ObjectReference, whose string, asked *team.Settings) {
		if asked == nil {
			return
		}
		faults := asked.KeepFault
		if setup.TeamSettings {
			faults = strings.TrimSpace(faults + " " + asked.Fault)
		}
		if faults != "" {
			r.badAnnotation(about, whose, faults, setup.Writes())
		}
	}
	if n := v.Namespace; n != nil {
		// With the Namespace as its own namespace, the Event is among those that the team can read.
		tell(corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: n.Name, Name: n.Name, UID: n.UID}, "the Namespace", n.Team)
	}
	if w := v.OwnWorkflow(); w != nil {
		about := workflowOf(v.Pod)
		about.UID = w.UID
		tell(about, "the Workflow", w.Team)
		tell(about, "pod "+v.Pod.Name, v.Pod.Team)
	}
}

func (r *Reporter) badAnnotation(about corev1.ObjectReference, whose, faults string, writes bool) {
	warning := event.Warning{
		Pod: kube.PodRef{Namespace: about.Namespace, UID: about.UID}, Source: corev1.EventSource{Component: event.Source},
		Reason: badAnnotation, Subject: faults, Message: "On " + whose + ", " + faults,
	}
	if _, told := r.toldBad.Get(warning.Name()); told {
		return
	}
	r.toldBad.Add(warning.Name(), nil)
	log := r.log.WithField("namespace", about.Namespace).WithField("object", about.Kind+"/"+about.Name)
	log.WithField("detail", warning.Message).Warn("Found a label or an annotation that podsweep does not understand; using the mildest choice")
	if writes {
		e := warning.Event()
		e.InvolvedObject = about
		r.submit(e, log, func(ctx context.Context) error {
			_, err := r.client.CreateEvent(ctx, e)
			return err
		})
	}
}
