package testenv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/podsweep/podsweep/test/cluster"
)

// StepOptions describes a workflow that no controller runs, and its finished pods, which no kubelet has seen.
type StepOptions struct {
	// Name is the workflow's. Its pods are Name-0, Name-1 and so on, and their nodes have the same IDs.
	Name string
	// Count is the number of pods, and 1 if zero. A workflow has room for about 3,000.
	Count int
	PodGC *wfv1.PodGC
	// Age is how long ago the containers exited, and how long before Record the workflow ended.
	Age time.Duration
	// Small leaves out the init container, the environment and the volumes, which makes pods cheaper to write.
	Small bool
	// Workflow and Pod change an object before it is created. A pod comes with the status Succeeded.
	Workflow func(*wfv1.Workflow)
	Pod      func(i int, pod *corev1.Pod)
}

// Steps are a workflow and its pods, as they were last written.
type Steps struct {
	Workflow *wfv1.Workflow
	Pods     []*corev1.Pod

	env *Env
	age time.Duration
}

// CreateSteps makes the pods, and a Running workflow that has not recorded them yet.
// Do not start Argo in the same Env: it would run the workflow.
func (e *Env) CreateSteps(options StepOptions) *Steps {
	e.t.Helper()
	exited := metav1.NewTime(time.Now().Add(-options.Age))
	workflow := &wfv1.Workflow{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(options.Name, unique("steps")), Labels: map[string]string{}},
		Spec:       wfv1.WorkflowSpec{Entrypoint: stepTemplate().Name, Templates: []wfv1.Template{stepTemplate()}, PodGC: options.PodGC},
		Status:     wfv1.WorkflowStatus{Phase: wfv1.WorkflowRunning, StartedAt: exited},
	}
	if options.Workflow != nil {
		options.Workflow(workflow)
	}
	workflow, err := e.Workflows.Create(e.t.Context(), workflow, metav1.CreateOptions{})
	e.must(err)
	template, err := json.Marshal(stepTemplate())
	e.must(err)

	pods := e.CreateUnscheduled(max(options.Count, 1), func(i int) *corev1.Pod {
		pod := stepPod(workflow, fmt.Sprint(workflow.Name, "-", i), exited)
		if !options.Small {
			furnish(pod, string(template))
		}
		if options.Pod != nil {
			options.Pod(i, pod)
		}
		return pod
	})
	if options.Age > 0 {
		for i, pod := range pods {
			pods[i], err = e.Pods.Patch(e.t.Context(), pod.Name, types.JSONPatchType, backdate(pod, exited), metav1.PatchOptions{})
			e.must(err)
		}
	}
	return &Steps{Workflow: workflow, Pods: pods, env: e, age: options.Age}
}

// Record ends each pod's node, as Failed if the pod is and otherwise as Succeeded, and gives
// the workflow that phase, which may be Running. It is one write, after the changes.
func (s *Steps) Record(phase wfv1.WorkflowPhase, changes ...func(*wfv1.Workflow)) *Steps {
	e := s.env
	e.t.Helper()
	ended := metav1.NewTime(time.Now().Add(-s.age))
	e.must(retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		workflow := e.Workflow(s.Workflow.Name)
		status := &workflow.Status
		status.Phase, status.FinishedAt = phase, metav1.Time{}
		if phase.Completed() {
			status.FinishedAt = ended
		}
		status.Nodes, status.TaskResultsCompletionStatus = wfv1.Nodes{}, map[string]bool{}
		for _, pod := range s.Pods {
			id := pod.Annotations[common.AnnotationKeyNodeID]
			node := wfv1.NodeStatus{ID: id, Name: id, Type: wfv1.NodeTypePod, Phase: wfv1.NodeSucceeded, StartedAt: status.StartedAt, FinishedAt: ended}
			if pod.Status.Phase == corev1.PodFailed {
				node.Phase = wfv1.NodeFailed
			}
			status.Nodes[id], status.TaskResultsCompletionStatus[id] = node, true
		}
		for _, change := range changes {
			change(workflow)
		}
		if workflow, err = e.Workflows.Update(e.t.Context(), workflow, metav1.UpdateOptions{}); err == nil {
			s.Workflow = workflow
		}
		return err
	}))
	if s.age > 0 {
		workflow, err := e.Workflows.Patch(e.t.Context(), s.Workflow.Name, types.JSONPatchType, backdate(s.Workflow, ended), metav1.PatchOptions{})
		e.must(err)
		s.Workflow = workflow
	}
	return s
}

// backdate changes the API server's notes of when the object was written. It would ignore a change of their times alone.
func backdate(object metav1.Object, to metav1.Time) []byte {
	var operations []string
	for i := range object.GetManagedFields() {
		operations = append(operations,
			fmt.Sprintf(`{"op": "replace", "path": "/metadata/managedFields/%d/time", "value": %q}`, i, to.UTC().Format(time.RFC3339)),
			fmt.Sprintf(`{"op": "replace", "path": "/metadata/managedFields/%d/manager", "value": %q}`, i, unique("earlier")))
	}
	return []byte("[" + strings.Join(operations, ",") + "]")
}

// FailStep is a change for StepOptions.Pod: main exited with 1.
func FailStep(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodFailed
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == common.MainContainerName {
			status.State.Terminated.ExitCode, status.State.Terminated.Reason = 1, "Error"
		}
	}
}

func stepTemplate() wfv1.Template {
	return wfv1.Template{Name: "work", Container: &corev1.Container{Image: cluster.BusyboxImage, Command: []string{"true"}}}
}

func stepPod(workflow *wfv1.Workflow, name string, exited metav1.Time) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          map[string]string{common.LabelKeyWorkflow: workflow.Name, common.LabelKeyCompleted: "false"},
			Annotations:     map[string]string{common.AnnotationKeyNodeID: name, common.AnnotationKeyNodeName: name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(workflow, wfv1.SchemeGroupVersion.WithKind("Workflow"))},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
			{Name: common.WaitContainerName, Image: cluster.ArgoexecImage, Command: []string{"argoexec", "wait"}},
			{Name: common.MainContainerName, Image: cluster.BusyboxImage, Command: []string{"/var/run/argo/argoexec", "emissary", "--", "true"}},
		}},
		Status: corev1.PodStatus{Phase: corev1.PodSucceeded, StartTime: &exited},
	}
	if id, ok := workflow.Labels[common.LabelKeyControllerInstanceID]; ok {
		pod.Labels[common.LabelKeyControllerInstanceID] = id
	}
	if gc := workflow.Spec.PodGC; gc != nil {
		pod.Annotations[common.AnnotationKeyPodGCStrategy] = fmt.Sprintf("%s/%s", gc.Strategy, cmp.Or(gc.DeleteDelayDuration, "5s"))
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, exitedStatus(container, exited))
	}
	return pod
}

func exitedStatus(container corev1.Container, at metav1.Time) corev1.ContainerStatus {
	digest := strings.Repeat("5", 64)
	return corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, ImageID: "sha256:" + digest, ContainerID: "containerd://" + digest,
		State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: at, FinishedAt: at}},
	}
}

// furnish adds what Argo and the kubelet add to every step's pod.
func furnish(pod *corev1.Pod, template string) {
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	spec, status := &pod.Spec, &pod.Status
	spec.InitContainers = []corev1.Container{{Name: common.InitContainerName, Image: cluster.ArgoexecImage, Command: []string{"argoexec", "init"}}}
	for _, name := range []string{"var-run-argo", "tmp-dir-argo", "kube-api-access"} {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	for _, container := range []*corev1.Container{&spec.InitContainers[0], &spec.Containers[0], &spec.Containers[1]} {
		container.Env = []corev1.EnvVar{
			field(common.EnvVarPodName, "metadata.name"), field(common.EnvVarPodUID, "metadata.uid"),
			{Name: common.EnvVarWorkflowName, Value: pod.OwnerReferences[0].Name},
			{Name: common.EnvVarWorkflowUID, Value: string(pod.OwnerReferences[0].UID)},
			{Name: common.EnvVarContainerName, Value: container.Name},
			{Name: common.EnvVarTemplate, Value: template},
			{Name: common.EnvVarNodeID, Value: pod.Name},
			{Name: common.EnvVarIncludeScriptOutput, Value: "false"},
			{Name: common.EnvVarDeadline, Value: time.Time{}.Format(time.RFC3339)},
			{Name: common.EnvVarProgressFile, Value: common.ArgoProgressPath},
		}
		for _, volume := range spec.Volumes {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/var/run/" + volume.Name})
		}
	}
	status.InitContainerStatuses = []corev1.ContainerStatus{exitedStatus(spec.InitContainers[0], *status.StartTime)}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady} {
		status.Conditions = append(status.Conditions,
			corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodCompleted", LastTransitionTime: *status.StartTime})
	}
}
