//go:build e2e

package differential

import (
	"context"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/s3"
)

// These count from the end of the node.
const (
	// statusLag is time enough to act on the stale status.
	statusLag = 4 * time.Second
	// uploadLag outlasts the grace period, which the kubelet begins only when the hook has ended.
	uploadLag = statusLag + (usualGrace+4)*time.Second
)

func (r *run) bucketName() string { return r.env.Namespace + "-" + r.name }

func (r *run) bucket() *s3.Bucket { return shared.S3.Bucket(r.bucketName()) }

// holdUpload points the workflow at the run's own bucket, and holds that until uploadLag has passed.
func (r *run) holdUpload(ctx context.Context, w *wfv1.Workflow) {
	w.Spec.Templates[0].ArchiveLocation.S3.Bucket = r.bucketName()
	release := r.bucket().Hold()
	go func() {
		defer release()
		r.awaitNodeEnd(ctx, uploadLag)
	}()
}

// holdHook keeps the sidecar's postStart hook running, and so the pod's status as it was before main started.
func (r *run) holdHook(ctx context.Context, pod *corev1.Pod) {
	r.held.CompareAndSwap(nil, &arrival{pod.Name, time.Now()})
	r.awaitNodeEnd(ctx, statusLag)
}

// awaitNodeEnd also returns when the run is over: the kubelet could not remove a pod whose hook never ends.
func (r *run) awaitNodeEnd(ctx context.Context, delay time.Duration) {
	await(ctx, func() bool {
		at := r.nodeEndedAt.Load()
		return at != nil && time.Since(*at) > delay || r.over.Load()
	})
}

// uploadsUnseen is the moment of these trials: main has exited and its log is on the way, in a pod that says Pending.
func (r *run) uploadsUnseen() bool {
	return r.bucket().Waiting() > 0 && len(r.pods) == 1 && r.pods[0].Status.Phase == corev1.PodPending
}

func (r *run) noteNodeEnd() {
	if r.workflow.Status.Nodes[r.name].Phase.Completed() {
		now := time.Now()
		r.nodeEndedAt.CompareAndSwap(nil, &now)
	}
}
