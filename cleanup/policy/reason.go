package policy

// Reason is a stable code for why podsweep acts or waits. It appears in logs, Events and metrics.
type Reason string

// Why a stop is due.
const (
	MainExited        Reason = "MainExited"
	MainFailed        Reason = "MainFailed"
	NodeEnded         Reason = "NodeEnded"
	WorkflowCompleted Reason = "WorkflowCompleted"
	WorkflowShutDown  Reason = "WorkflowShutDown"
	WorkflowDeadline  Reason = "WorkflowDeadline"
	Requested         Reason = "Requested"
)

// How far a stop has come.
const (
	InGrace           Reason = "InGrace"
	TermIgnored       Reason = "TermIgnored"
	TermUndeliverable Reason = "TermUndeliverable"
	BadKillCommand    Reason = "BadKillCommand"
	SavingOutputs     Reason = "SavingOutputs"
	WaitUnreachable   Reason = "WaitUnreachable"
	WaitTimedOut      Reason = "WaitTimedOut"
	RefusalLifted     Reason = "RefusalLifted"
	KubeletStopping   Reason = "KubeletStopping"
	DeadlineSet       Reason = "DeadlineSet"
)

// Why a stop cannot go on as usual. Each is a reason for step 3, or for being stuck.
const (
	KubeletStopRefused  Reason = "KubeletStopRefused"
	KubeletStopDisabled Reason = "KubeletStopDisabled"
	KubeletStopIgnored  Reason = "KubeletStopIgnored"
	ContainerRestarts   Reason = "ContainerRestarts"
)

// Why a pod is stuck.
const (
	KubeletUnresponsive Reason = "KubeletUnresponsive"
	WaitStillRunning    Reason = "WaitStillRunning"
	SidecarCannotStart  Reason = "SidecarCannotStart"
	WorkflowUnreadable  Reason = "WorkflowUnreadable"
	TerminatingOverdue  Reason = "TerminatingOverdue"
	ResultOverdue       Reason = "ResultOverdue"
	HeldForResult       Reason = "HeldForResult"
	HeldByFinalizer     Reason = "HeldByFinalizer"
	ActionFailing       Reason = "ActionFailing"
)

// Why GC acts, now or later.
const (
	Kept           Reason = "Kept"
	ResultRecorded Reason = "ResultRecorded"
	PodGC          Reason = "PodGC"
	Retention      Reason = "Retention"
	AgentIdle      Reason = "AgentIdle"
	WorkflowGone   Reason = "WorkflowGone"
	HostLost       Reason = "HostLost"
)

// Why there is nothing to do.
const (
	StepWorking         Reason = "StepWorking"
	NotRecorded         Reason = "NotRecorded"
	NodesOffloaded      Reason = "NodesOffloaded"
	AwaitingPodEnd      Reason = "AwaitingPodEnd"
	AwaitingWorkflowEnd Reason = "AwaitingWorkflowEnd"
	KeepRequested       Reason = "KeepRequested"
	DeletionPaused      Reason = "DeletionPaused"
	Terminating         Reason = "Terminating"
	Orphaned            Reason = "Orphaned"
	NoWorkflow          Reason = "NoWorkflow"
	LeftToArgo          Reason = "LeftToArgo"
	GCOff               Reason = "GCOff"
	OtherInstance       Reason = "OtherInstance"
	NotArgoPod          Reason = "NotArgoPod"
)

// Message says the reason in one sentence, with the remedy if there is one.
func (r Reason) Message() string { return messages[r] }

var messages = map[Reason]string{
	MainExited:        "All main containers have exited, so the others are not needed.",
	MainFailed:        "A main container has failed, so the others are not needed.",
	NodeEnded:         "The step has ended in its workflow.",
	WorkflowCompleted: "The workflow has completed.",
	WorkflowShutDown:  "The workflow was stopped or terminated; its nodes are offloaded to a database.",
	WorkflowDeadline:  "The workflow is past its deadline; its nodes are offloaded to a database.",
	Requested:         "This was asked for.",

	InGrace:           "TERM was delivered, and the pod's grace period is running.",
	TermIgnored:       "The container outlived its grace period after TERM.",
	TermUndeliverable: "TERM could not be delivered by exec.",
	BadKillCommand:    "The container's kill command is malformed, so the next step is taken: mend it.",
	SavingOutputs:     "The wait container may still be saving outputs, so it and the sidecars are left alone.",
	WaitUnreachable:   "The wait container is waiting for an exit code that will never come, and exec cannot reach it.",
	WaitTimedOut:      "The wait container outlived --wait-container-timeout.",
	RefusalLifted:     "Admission now allows the image patch that it had refused.",
	KubeletStopping:   "The image is patched, and the kubelet is stopping the container.",
	DeadlineSet:       "The pod's deadline is set, and the kubelet is stopping it.",

	KubeletStopRefused:  "Admission refused or rewrote the image patch: allow it, or give the container a kill command that works.",
	KubeletStopDisabled: "TERM did not end the container and --kubelet-stop is off: turn it on, or give the container a kill command that works.",
	KubeletStopIgnored:  "The container outlived the image patch: check the kubelet and the runtime on its node.",
	ContainerRestarts:   "TERM did not end the container, and its restart policy rules out the image patch: use Never, or give it a kill command that works.",

	KubeletUnresponsive: "The container outlived the pod's deadline: check the kubelet and the runtime on its node.",
	WaitStillRunning:    "The wait container has run for long after the step's work: read its log, or set --wait-container-timeout.",
	SidecarCannotStart:  "The step's work is done but a container cannot start: mend its image or configuration, or stop the workflow; a delete would run the step again.",
	WorkflowUnreadable:  "The workflow cannot be read, so its pods are not collected: mend or delete it.",
	TerminatingOverdue:  "The pod is long past its deletion deadline: check its node; if that is lost, stop the workflow and see --force-delete-lost-after.",
	ResultOverdue:       "Argo has not recorded the step's result long after its containers exited: check Argo's controller.",
	HeldForResult:       "Argo's finalizer holds the pod because its result is not recorded: check Argo's controller.",
	HeldByFinalizer:     "A finalizer that is not Argo's holds the pod: check the controller that owns it.",
	ActionFailing:       "A request for the pod keeps failing, and is being retried: mend the cause that its error names.",

	Kept:           "podGC keeps this pod.",
	ResultRecorded: "The step's result is recorded in its workflow.",
	PodGC:          "The workflow's podGC deletes this pod after its delay.",
	Retention:      "The pod is deleted when its retention period ends.",
	AgentIdle:      "The agent's workflow has completed.",
	WorkflowGone:   "The pod's workflow no longer exists.",
	HostLost:       "The pod is past its deletion deadline, and its node is gone or not Ready.",

	StepWorking:         "The step has not ended.",
	NotRecorded:         "Argo has yet to record the step's result, or the wait container to exit.",
	NodesOffloaded:      "The workflow's nodes are offloaded to a database, so only the pod's containers and labels and the workflow's phase, shutdown and deadline count.",
	AwaitingPodEnd:      "podGC depends on how the pod ends.",
	AwaitingWorkflowEnd: "The pod stays until its workflow has completed.",
	KeepRequested:       "podsweep/keep is set on the pod or its workflow.",
	DeletionPaused:      "Deletion is paused until Argo's settings are known.",
	Terminating:         "The pod is being deleted.",
	Orphaned:            "The pod was orphaned on purpose.",
	NoWorkflow:          "No workflow is known for the pod, so it is left to Kubernetes' garbage collector.",
	LeftToArgo:          "Argo reads and removes its artifact-GC pods itself.",
	GCOff:               "No stop is due, and pod GC is off.",
	OtherInstance:       "The pod belongs to another Argo instance.",
	NotArgoPod:          "Argo's controller did not make this pod.",
}
