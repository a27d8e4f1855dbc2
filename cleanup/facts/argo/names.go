package argo

import "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"

// Argo's workflow/common package has these names too, but importing it links a template engine. A test keeps them equal.

const (
	// WorkflowLabel names the workflow on every pod that Argo makes.
	WorkflowLabel = prefix + "workflow"
	// CompletedLabel is "true" on pods that Argo's controller no longer reads.
	CompletedLabel = prefix + "completed"
	// StatusFinalizer holds a pod until Argo has read its status.
	StatusFinalizer = prefix + "status"
	// ArtifactGCFinalizer holds a workflow until its artifacts are deleted.
	ArtifactGCFinalizer = prefix + "artifact-gc"
	// OutputsLabel is "true" on a WorkflowTaskResult to which the uploader has nothing more to add.
	OutputsLabel = prefix + "report-outputs-completed"
	// InstanceLabel names the controller that a workflow is for.
	InstanceLabel = prefix + "controller-instanceid"
	// ConfigMapName is the name of the controller's ConfigMap in Argo's own manifests.
	ConfigMapName = "workflow-controller-configmap"
)

const (
	prefix = workflow.WorkflowFullName + "/"

	nodeIDAnnotation   = prefix + "node-id"
	nodeNameAnnotation = prefix + "node-name"
	podGCAnnotation    = prefix + "pod-gc-strategy"
	cronLabel          = prefix + "cron-workflow"
	resubmittedLabel   = prefix + "resubmitted-from-workflow"
	componentLabel     = prefix + "component"
	onExitLabel        = prefix + "on-exit"

	templateVariable = "ARGO_TEMPLATE"
	executorPath     = "/var/run/argo"
	initName         = "init"
	mainName         = "main"
	waitName         = "wait"
)
