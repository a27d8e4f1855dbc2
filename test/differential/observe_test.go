//go:build e2e

package differential

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// general takes out of a text what only this run has.
func (r *run) general(text string) string {
	return strings.NewReplacer(r.env.Namespace, "NAMESPACE", r.name, "WORKFLOW").Replace(text)
}

// nodeOf names the pods that have no node, the agent's and those of artifact GC, by their component.
func (r *run) nodeOf(pod *corev1.Pod) string {
	return r.general(cmp.Or(pod.Annotations[common.AnnotationKeyNodeName], pod.Labels[common.LabelKeyComponent]))
}

func (r *run) observe() outcome {
	r.lab.runs.Delete(r.key())
	r.mu.Lock()
	defer r.mu.Unlock()
	o := outcome{
		phase: r.workflow.Status.Phase, reports: r.reports.Clone(), patched: len(r.patched),
		nodes: map[string]node{}, commands: map[string]command{}, pods: map[string]bool{},
	}
	for _, status := range r.workflow.Status.Nodes {
		o.nodes[r.general(status.Name)] = node{phase: status.Phase, outputs: r.outputs(status.Outputs), daemon: status.PodIP != ""}
	}
	for _, c := range r.calls {
		name := c.node + "/" + c.container
		o.commands[name] = command{o.commands[name].runs + 1, !r.spares(r.steps[c.node]) && o.nodes[c.node].phase != wfv1.NodeSucceeded}
	}
	for _, pod := range r.pods {
		o.pods[r.nodeOf(pod)] = o.pods[r.nodeOf(pod)] || !ended(pod)
	}
	if r.lags() {
		o.uploads = sets.New(r.bucket().Keys()...)
	}
	return o
}

// reportedStuck looks for podsweep's Event on a pod that has not ended.
func (r *run) reportedStuck(ctx context.Context) (bool, error) {
	for _, pod := range r.pods {
		events, err := shared.Kube.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=podsweep,involvedObject.uid=" + string(pod.UID)})
		if err != nil {
			return false, err
		}
		if !ended(pod) && slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return event.Action == "Stuck" }) {
			return true, nil
		}
	}
	return false, nil
}

// lostPatchedPod is true if a pod that was patched is gone.
func (r *run) lostPatchedPod() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := r.patched.Clone()
	for _, pod := range r.pods {
		gone.Delete(pod.UID)
	}
	return len(gone) > 0
}

func (r *run) outputs(outputs *wfv1.Outputs) map[string]string {
	values := map[string]string{}
	if outputs == nil {
		return values
	}
	add := func(name string, value *string) {
		if value != nil {
			values[name] = r.general(*value)
		}
	}
	add("the result", outputs.Result)
	add(exitCode, outputs.ExitCode)
	for _, parameter := range outputs.Parameters {
		add("parameter "+parameter.Name, (*string)(parameter.Value))
	}
	for _, artifact := range outputs.Artifacts {
		name := "artifact " + artifact.Name
		values[name] = ""
		if s3 := artifact.S3; s3 != nil && !artifact.Deleted {
			if content, found := shared.S3.Bucket(cmp.Or(s3.Bucket, r.env.Namespace)).Object(s3.Key); found {
				values["the content of "+name] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(r.general(unpack(content)))))
			}
		}
	}
	return values
}

// unpack leaves out an archive's times.
func unpack(content []byte) string {
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return string(content)
	}
	var files strings.Builder
	for archive := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err == nil {
			files.WriteString(header.Name)
			_, err = io.Copy(&files, archive)
		}
	}
	// The last error tells a whole archive from one that is cut short.
	return files.String() + err.Error()
}
