package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/text"
)

// The container's name is the whole name part of a record's key, since either may be 63 characters long.
const (
	// recordPrefix holds the progress of that container's stop. podsweep writes it on the pod.
	recordPrefix  = "stop.podsweep/"
	recordVersion = 1
	// maxRecordBytes leaves room for three causes and an image, all fully escaped.
	maxRecordBytes = 16 << 10
	maxFieldBytes  = 512

	unparsableSuffix = "@stopped"
	zeroDigestSuffix = "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
)

// StopRecord is how far the stop of one container has come. It is kept in a pod
// annotation.
type StopRecord struct {
	// Term is when TERM was delivered or, with Undeliverable, given up on. It is zero if the stop began with the kubelet or the deadline.
	Term          time.Time `json:"term,omitzero"`
	Undeliverable string    `json:"undeliverable,omitempty"`
	// Permanent is true when trying again cannot help.
	Permanent bool `json:"permanent,omitempty"`
	// NoShell is true when the cause is in the container, as with no shell, so that Argo's signal fails too.
	NoShell bool `json:"noShell,omitempty"`
	// Early is true when exec was given up after one timeout, because the kubelet can send TERM too.
	Early bool `json:"early,omitempty"`
	// Retried is when an undeliverable TERM was last tried again.
	Retried time.Time `json:"retried,omitzero"`
	// KubeletStop is when the image was patched, and Image what it was before.
	KubeletStop time.Time `json:"kubeletStop,omitzero"`
	Image       string    `json:"image,omitempty"`
	// Refused is when admission last turned down the image patch, and Refusal why.
	Refused time.Time `json:"refused,omitzero"`
	Refusal string    `json:"refusal,omitempty"`
	// Ephemeral is when an ephemeral container was asked to send TERM, and EphemeralFault why that has failed. It is asked once.
	Ephemeral      time.Time `json:"ephemeral,omitzero"`
	EphemeralFault string    `json:"ephemeralFault,omitempty"`
	// Deadline is when activeDeadlineSeconds was patched.
	Deadline time.Time `json:"deadline,omitzero"`
}

// storedRecord names the pod's UID, which nobody knows before the pod exists.
// So a record that comes from a template, or is copied from another pod, is void.
type storedRecord struct {
	Version int       `json:"v"`
	UID     types.UID `json:"uid"`
	StopRecord
}

// Annotation returns the annotation that keeps r for a container of the pod with this UID.
func (r StopRecord) Annotation(uid types.UID, container string) (key, value string, err error) {
	r.Undeliverable, r.Refusal, r.EphemeralFault, r.Image = clip(r.Undeliverable), clip(r.Refusal), clip(r.EphemeralFault), clip(r.Image)
	data, err := json.Marshal(storedRecord{Version: recordVersion, UID: uid, StopRecord: r})
	if err != nil {
		return "", "", fmt.Errorf("encode the stop record of container %q: %w", container, err)
	}
	return recordPrefix + container, string(data), nil
}

// StoppedImages returns the references that make the kubelet stop a container
// and fail to start it again, in the order in which to try them. The first causes
// no pull. The second parses, so more image policies accept it.
func StoppedImages(image string) []string {
	image = strings.TrimSuffix(image, unparsableSuffix)
	repository, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndexByte(repository, ':'); colon > strings.LastIndexByte(repository, '/') {
		repository = repository[:colon]
	}
	return []string{image + unparsableSuffix, repository + zeroDigestSuffix}
}

func isStopped(image string) bool { return slices.Contains(StoppedImages(image), image) }

// Patched names the containers that have had the kubelet stop.
func (p *Pod) Patched() (names []string) {
	for _, c := range p.Containers {
		if c.Stop != nil && !c.Stop.KubeletStop.IsZero() {
			names = append(names, c.Name)
		}
	}
	return names
}

// StopRecordOf returns a container's record, or an empty one.
func StopRecordOf(pod *corev1.Pod, container string) StopRecord {
	for i := range pod.Spec.Containers {
		if spec := &pod.Spec.Containers[i]; spec.Name == container {
			return ptr.Deref(readStopRecord(pod, spec), StopRecord{})
		}
	}
	return StopRecord{}
}

// readStopRecord treats a record that it cannot trust as absent. The stop then
// starts again from TERM, the mildest step, which also overwrites the record.
func readStopRecord(pod *corev1.Pod, container *corev1.Container) *StopRecord {
	value := pod.Annotations[recordPrefix+container.Name]
	if value == "" || len(value) > maxRecordBytes {
		return nil
	}
	var stored storedRecord
	if json.Unmarshal([]byte(value), &stored) != nil || stored.UID != pod.UID {
		return nil
	}
	// Each step writes the record again, and some times that parse cannot be written.
	if _, _, err := stored.Annotation(pod.UID, container.Name); err != nil {
		return nil
	}
	if !isStopped(container.Image) {
		stored.KubeletStop = time.Time{}
	}
	stored.EphemeralFault = cmp.Or(stored.EphemeralFault, ephemeralFault(pod, container.Name))
	if stored.Term.IsZero() && stored.KubeletStop.IsZero() && stored.Refused.IsZero() && stored.Deadline.IsZero() {
		return nil
	}
	return &stored.StopRecord
}

func clip(field string) string { return text.Clip(field, maxFieldBytes) }
