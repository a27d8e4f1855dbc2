package state

import (
	"context"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// A sync that replaces the ConfigMap takes the pause with it. So there is a spare on a Lease of the same name, which no manifest has.

// spareAnnotation is the spare of a pause, on the Lease that has the state ConfigMap's name. podsweep writes it.
const spareAnnotation = "podsweep/pause"

// Spare is a pause and its reason.
type Spare struct {
	Pause  policy.Pause
	Reason string
}

// ReadSpare returns the one of a state ConfigMap, which is empty if there is none.
func ReadSpare(ctx context.Context, client *kube.Client, name types.NamespacedName) (Spare, error) {
	lease, err := client.GetLease(ctx, name)
	if err != nil {
		return Spare{}, err
	}
	return parseSpare(lease.Annotations[spareAnnotation]), nil
}

func parseSpare(value string) Spare {
	var data map[string]string
	if value != "" && json.Unmarshal([]byte(value), &data) != nil {
		return Spare{policy.Pause{Stop: true, GC: true}, "the spare of the pause cannot be read"}
	}
	return Spare{ReadPause(data, policy.Pause{}), data[ReasonKey]}
}

// ChangeSpare makes no Lease until there is a pause to keep.
func ChangeSpare(ctx context.Context, client *kube.Client, name types.NamespacedName, change func(Spare) Spare) error {
	lease, err := client.GetLease(ctx, name)
	if err != nil {
		return err
	}
	before := maps.Clone(lease.Annotations)
	if spare := change(parseSpare(before[spareAnnotation])); spare.Pause.Any() {
		data := Set(spare.Pause, true)
		data[ReasonKey] = spare.Reason
		encoded, err := json.Marshal(data)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, spareAnnotation, string(encoded))
	} else {
		delete(lease.Annotations, spareAnnotation)
	}
	if maps.Equal(before, lease.Annotations) {
		return nil
	}
	return client.PutLease(ctx, lease)
}
