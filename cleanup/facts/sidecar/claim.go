package sidecar

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Claim says whether podsweep has taken over the signalling of a container. Argo makes no exec for one whose kill-cmd annotation is not JSON.
type Claim uint8

// The claims.
const (
	Unclaimed Claim = iota
	// Claimed was in place before Argo was likely to signal.
	Claimed
	// ClaimedLate may have come after Argo's TERM.
	ClaimedLate
)

// The chart's admission policy has these words too.
var claimTexts = map[Claim]string{Claimed: "claimed by podsweep", ClaimedLate: "claimed late by podsweep"}

const beforeCommand = "; was "

// KillKey is the annotation in which Argo looks for a container's kill command.
func KillKey(container string) string { return killCommandPrefix + container }

// Annotation is the value of KillKey that makes the claim. It carries the command that it
// replaces, if there is one, so that admission can check that what is given back is what was taken.
func (c Claim) Annotation(command *string) string {
	if command == nil {
		return claimTexts[c]
	}
	return claimTexts[c] + beforeCommand + *command
}

// ReadClaim is the reverse of Annotation.
func ReadClaim(pod *corev1.Pod, container string) (_ Claim, command *string) {
	value, annotated := pod.Annotations[KillKey(container)]
	if !annotated {
		return Unclaimed, nil
	}
	head, rest, carries := strings.Cut(value, beforeCommand)
	for claim, text := range claimTexts {
		switch {
		case head == text && carries:
			return claim, &rest
		case head == text:
			return claim, nil
		}
	}
	return Unclaimed, &value
}

// unclaimed returns the pod as it would be had the container never been claimed.
func unclaimed(pod *corev1.Pod, container string) *corev1.Pod {
	claim, command := ReadClaim(pod, container)
	if claim == Unclaimed {
		return pod
	}
	plain := *pod
	plain.Annotations = maps.Clone(pod.Annotations)
	if delete(plain.Annotations, KillKey(container)); command != nil {
		plain.Annotations[KillKey(container)] = *command
	}
	return &plain
}

// keyFits is false for a name so long that no annotation can be about it.
func keyFits(container string) bool {
	return len("kill-cmd-")+len(container) <= validation.LabelValueMaxLength
}
