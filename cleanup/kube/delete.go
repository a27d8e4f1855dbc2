package kube

import (
	"context"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const acceptLittle = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON

// Deletion is how to delete one pod.
type Deletion struct {
	// Grace is raised to one second, because zero means force.
	Grace time.Duration
	// Force removes the object without waiting for the kubelet, whatever still runs.
	Force  bool
	DryRun bool
}

// DeletePod is the only place where podsweep deletes a pod. It reports whether
// the pod was there to delete: a successor of the same name counts as gone.
//
// There is no batch form. The API server changes the options of a request as it
// works, and sharing them across a DeleteCollection once gave running pods the
// zero grace of finished ones.
func (c *Client) DeletePod(ctx context.Context, ref PodRef, deletion Deletion) (found bool, err error) {
	if ref.UID == "" {
		return false, fmt.Errorf("delete pod %s: no UID to bind the request to", ref)
	}
	grace := max(int64(math.Ceil(deletion.Grace.Seconds())), 1)
	if deletion.Force {
		grace = 0
	}
	// There is no propagation policy: naming one would drop the finalizer of someone else's foreground or orphaning delete.
	options := metav1.DeleteOptions{
		GracePeriodSeconds: &grace,
		Preconditions:      &metav1.Preconditions{UID: &ref.UID},
		DryRun:             dryRun(deletion.DryRun),
	}
	if ref.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &ref.ResourceVersion
	}

	// The answer is not read, so the less of the pod the server encodes, the better.
	err = ref.address(c.core.Delete()).SetHeader("Accept", acceptLittle).Body(&options).Do(ctx).Error()
	if apierrors.IsConflict(err) {
		// Either precondition may have failed, and only the message says which.
		if pod, readErr := c.GetPod(ctx, ref); readErr == nil && pod == nil {
			return false, nil
		}
	}
	if absent(err, ref.Name) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("delete pod %s: %w", ref, err)
	}
	return true, nil
}
