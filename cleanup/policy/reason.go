package policy

// Reason is a stable code for why podsweep acts or waits. It appears in logs, Events and metrics, and no code branches on it.
//
// docs/reference/reasons.md is generated from this file.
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
	Unstartable       Reason = "Unstartable"
)

// How far a stop has come.
const (
	ArgoSignals       Reason = "ArgoSignals"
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
	RecipeSaysKubelet Reason = "RecipeSaysKubelet"
	NoShell           Reason = "NoShell"
	LeftToFinish      Reason = "LeftToFinish"
	StatusInDoubt     Reason = "StatusInDoubt"
)

// Why the kubelet stop fails. The pod then gets a deadline, or is stuck.
const (
	KubeletStopRefused  Reason = "KubeletStopRefused"
	KubeletStopDisabled Reason = "KubeletStopDisabled"
	KubeletStopIgnored  Reason = "KubeletStopIgnored"
	ContainerRestarts   Reason = "ContainerRestarts"
	RestartRules        Reason = "RestartRules"
	StopWouldLosePod    Reason = "StopWouldLosePod"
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
	StopWouldFailStep   Reason = "StopWouldFailStep"
	NotFinishing        Reason = "NotFinishing"
	UnknownLayout       Reason = "UnknownLayout"
	DelayUnknown        Reason = "DelayUnknown"
	NativeNotStarting   Reason = "NativeNotStarting"
	NativeStripped      Reason = "NativeStripped"
	CannotStart         Reason = "CannotStart"
	Unschedulable       Reason = "Unschedulable"
	ArtifactGCFailed    Reason = "ArtifactGCFailed"
	DaemonNotReady      Reason = "DaemonNotReady"
	AgentFailing        Reason = "AgentFailing"
	HostNotReady        Reason = "HostNotReady"
)

// Why a pod is not at work yet.
const (
	Queued          Reason = "Queued"
	NotScheduled    Reason = "NotScheduled"
	Starting        Reason = "Starting"
	StartFailing    Reason = "StartFailing"
	DaemonStarting  Reason = "DaemonStarting"
	AgentRestarting Reason = "AgentRestarting"
	HostSilent      Reason = "HostSilent"
)

// Why a workflow waits, where no pod is the cause.
const (
	ArgosTurn        Reason = "ArgosTurn"
	LockHeld         Reason = "LockHeld"
	LockQueue        Reason = "LockQueue"
	AwaitingChild    Reason = "AwaitingChild"
	ParallelismLimit Reason = "ParallelismLimit"
	Suspended        Reason = "Suspended"
	RetryBackoff     Reason = "RetryBackoff"
	CreationRefused  Reason = "CreationRefused"
	BeingDeleted     Reason = "BeingDeleted"
	OutOfSight       Reason = "OutOfSight"
	Unexplained      Reason = "Unexplained"
)

// Why a workflow is stuck, where no pod is stuck.
const (
	Deadlock          Reason = "Deadlock"
	HolderGone        Reason = "HolderGone"
	LockBroken        Reason = "LockBroken"
	QuotaFull         Reason = "QuotaFull"
	StillRefused      Reason = "StillRefused"
	ParallelismUsedUp Reason = "ParallelismUsedUp"
	NoController      Reason = "NoController"
	ArgoNotActing     Reason = "ArgoNotActing"
	LabelledCompleted Reason = "LabelledCompleted"
	FinalizerStays    Reason = "FinalizerStays"
	NobodyCleansUp    Reason = "NobodyCleansUp"
	NoProgress        Reason = "NoProgress"
)

// Why a container is claimed, or given back to Argo.
const (
	OneSignaller Reason = "OneSignaller"
	ArgoMayEndIt Reason = "ArgoMayEndIt"
)

// What a stop has caused.
const (
	SidecarFailedStep Reason = "SidecarFailedStep"
	PatchedPodDeleted Reason = "PatchedPodDeleted"
)

// Why pod GC acts, now or later.
const (
	Kept           Reason = "Kept"
	ResultRecorded Reason = "ResultRecorded"
	PodGC          Reason = "PodGC"
	Retention      Reason = "Retention"
	AgentIdle      Reason = "AgentIdle"
	WorkflowGone   Reason = "WorkflowGone"
	HostLost       Reason = "HostLost"
	StepRestarting Reason = "StepRestarting"
)

// What becomes of the work that an ended workflow owns.
const (
	StepCutShort    Reason = "StepCutShort"
	ParentRetried   Reason = "ParentRetried"
	LeftOnPurpose   Reason = "LeftOnPurpose"
	StepFailed      Reason = "StepFailed"
	StepUnknown     Reason = "StepUnknown"
	OwnersUnsound   Reason = "OwnersUnsound"
	StopOwnedOff    Reason = "StopOwnedOff"
	OtherKind       Reason = "OtherKind"
	InOtherHands    Reason = "InOtherHands"
	RetryNeedsChild Reason = "RetryNeedsChild"
	AlreadyHalted   Reason = "AlreadyHalted"
	JobsDenied      Reason = "JobsDenied"
)

// Why there is nothing to do.
const (
	StepWorking          Reason = "StepWorking"
	RunsToItsEnd         Reason = "RunsToItsEnd"
	NotRecorded          Reason = "NotRecorded"
	NodesOffloaded       Reason = "NodesOffloaded"
	AwaitingPodEnd       Reason = "AwaitingPodEnd"
	AwaitingWorkflowEnd  Reason = "AwaitingWorkflowEnd"
	KeepRequested        Reason = "KeepRequested"
	ArgoMayDelete        Reason = "ArgoMayDelete"
	Terminating          Reason = "Terminating"
	Orphaned             Reason = "Orphaned"
	NoWorkflow           Reason = "NoWorkflow"
	LeftToArgo           Reason = "LeftToArgo"
	GCOff                Reason = "GCOff"
	StopOff              Reason = "StopOff"
	OtherInstance        Reason = "OtherInstance"
	NotArgoPod           Reason = "NotArgoPod"
	NamespaceNotSelected Reason = "NamespaceNotSelected"
)

// What holds an action back. In podsweep status, these stand beside its reason.
const (
	Paused          Reason = "Paused"
	CapReached      Reason = "CapReached"
	DeletionPaused  Reason = "DeletionPaused"
	NamespaceUnread Reason = "NamespaceUnread"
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
	Requested:         "Someone asked for this, with podsweep stop or a plugin step.",
	Unstartable:       "The step could not start within --fail-unstartable-after (Helm: config.failUnstartableAfter) or podsweep/fail-unstartable-after, so it is failed.",

	ArgoSignals:       "Argo may have sent TERM, or may yet, so podsweep waits before it acts.",
	InGrace:           "TERM was delivered, and the pod's grace period is running.",
	TermIgnored:       "The container got TERM, and still ran when its grace period ended.",
	TermUndeliverable: "TERM could not be delivered by exec.",
	BadKillCommand:    "The container's kill command is malformed, so podsweep sends no TERM: fix the command.",
	SavingOutputs:     "The wait or supervisor container may still be saving outputs, so it and the sidecars are left alone.",
	WaitUnreachable:   "The wait container is waiting for an exit code that will never come, and exec cannot reach it.",
	WaitTimedOut:      "The wait container ran for longer than --wait-container-timeout (Helm: config.waitContainerTimeout).",
	RefusalLifted:     "Admission now allows the image patch that it had refused.",
	KubeletStopping:   "The image is patched, and the kubelet is stopping the container.",
	DeadlineSet:       "The pod's deadline is set, and the kubelet is stopping it.",
	RecipeSaysKubelet: "The container's recipe says to have the kubelet stop it.",
	NoShell:           "Exec cannot signal the container, as when it has no shell. It may still be at work, so podsweep waits: see --unknown-sidecar-wait (Helm: config.unknownSidecarWait).",
	LeftToFinish:      "The container is left to finish by itself, as its recipe, its kill command or podsweep/let-finish asks, or as others of its kind have.",
	StatusInDoubt:     "The pod says Pending, but its work may have begun since. podsweep waits for a new status, or for the kubelet's word that it has not. If this lasts, check the kubelet.",

	KubeletStopRefused:  "Admission refused or rewrote the image patch: allow it, or give the container a kill command that works.",
	KubeletStopDisabled: "TERM did not end the container and --kubelet-stop (Helm: config.kubeletStop) is off: turn it on, or give the container a kill command that works.",
	KubeletStopIgnored:  "The container still runs after the image patch: check the kubelet and the runtime on its node.",
	ContainerRestarts:   "TERM did not end the container for good, and its restart policy rules out the image patch: use Never, or give it a kill command that works.",
	RestartRules:        "The container has restartPolicyRules, which its exit could set off, so podsweep does not signal it: take the rules out, or stop the workflow.",
	StopWouldLosePod:    "TERM did not end the container, and the image patch could make the step run again: give the container a kill command that works, make it native, or stop the workflow.",

	KubeletUnresponsive: "The container still runs after the pod's deadline: check the kubelet and the runtime on its node.",
	WaitStillRunning:    "The wait container still runs long after the step's work ended: read its log, or set --wait-container-timeout (Helm: config.waitContainerTimeout).",
	SidecarCannotStart:  "The step's work is done, but a container cannot start: fix its image or configuration, or stop the workflow. Deleting the pod would run the step again.",
	WorkflowUnreadable:  "The workflow cannot be read, so its pods are not labelled or deleted: fix or delete the workflow.",
	TerminatingOverdue:  "The pod is long past its deletion deadline: check its node. If the node is lost, stop the workflow and see --force-delete-lost-after (Helm: config.forceDeleteLostAfter).",
	ResultOverdue:       "The step's containers have exited, but Argo has not recorded its result, so the workflow waits: check that Argo's controller runs.",
	HeldForResult:       "Argo's finalizer holds the pod because its result is not recorded: check Argo's controller.",
	HeldByFinalizer:     "A finalizer that is not Argo's holds the pod: check the controller that owns it.",
	ActionFailing:       "A request keeps failing, and podsweep is still retrying it: fix the cause that the error names.",
	StopWouldFailStep:   "The step worked, but it has no wait container, so Argo would fail it if this sidecar were killed: make the sidecar native, give it a kill command that ends it with 0, keep it out of this step, or set archiveLogs on a resource step.",
	NotFinishing:        "A container that is left to finish by itself still runs after 30 minutes: read its log, or end it with podsweep stop --container.",
	UnknownLayout:       "Argo runs a container here that this podsweep does not know, so it stops nothing in the pod while that runs: upgrade podsweep.",
	DelayUnknown:        "podGC.deleteDelayDuration is a variable whose value podsweep cannot see, so only Argo deletes the pod: write a plain duration, or upgrade Argo to 3.6.",
	NativeNotStarting:   "A native sidecar has not started, and the step's containers wait for it: read its log, and check that its startup probe does not need them.",
	NativeStripped:      "A sidecar that podsweep's webhook moved has lost its restartPolicy, so the step's containers wait for it to exit: stop the workflow, and run podsweep doctor.",
	CannotStart:         "The kubelet cannot start a container: fix what it names, or stop the workflow. podsweep/fail-unstartable-after can fail such a step.",
	Unschedulable:       "No cluster node can take the pod, and not for lack of room: fix what the scheduler names, or stop the workflow.",
	ArtifactGCFailed:    "Argo could not delete the workflow's artifacts and does not try again, so its finalizer keeps the workflow from being deleted.",
	DaemonNotReady:      "The daemon has not become Ready in 15 minutes, and the steps after it wait for that: fix it or its probe, or stop the workflow.",
	AgentFailing:        "The agent that runs HTTP and plugin steps keeps exiting: read its log. Often its service account may not list, watch or patch workflowtasksets.",
	HostNotReady:        "The pod's cluster node is not Ready, and Argo waits for the pod for as long as that lasts: bring the cluster node back, or fail the pod.",

	Queued:          "The pod waits for room in the cluster, or for its turn.",
	NotScheduled:    "No cluster node can take the pod at present. One may yet be added.",
	Starting:        "The kubelet is starting the pod.",
	StartFailing:    "The kubelet has failed to start the pod, and is trying again.",
	DaemonStarting:  "The daemon runs, and the steps after it wait until it is Ready.",
	AgentRestarting: "The agent that runs HTTP and plugin steps has exited, and the kubelet starts it again.",
	HostSilent:      "The pod's cluster node is not Ready. It may yet come back.",

	ArgosTurn:        "Argo's controller has yet to take the next step.",
	LockHeld:         "The workflow waits for a mutex or a semaphore.",
	LockQueue:        "Argo gives a free lock only to the first in line, and has yet to do so.",
	AwaitingChild:    "A resource step waits for the workflow that it has made.",
	ParallelismLimit: "Argo runs as many workflows as its parallelism, or that of the namespace, allows. This one waits its turn.",
	Suspended:        "The workflow waits for argo resume, or for the duration of a suspend step to pass.",
	RetryBackoff:     "A step has failed, and Argo waits before it tries again.",
	CreationRefused:  "A pod or a volume claim was refused, and Argo keeps trying to create it.",
	BeingDeleted:     "The workflow has been deleted, and waits for a finalizer.",
	OutOfSight:       "What the workflow waits for cannot be read with these rights, or is in another cluster.",
	Unexplained:      "podsweep cannot name what the workflow waits for. The log of Argo's controller may.",

	Deadlock:          "Each waits for a lock that only another can give up: delete one of them. In most releases of Argo, a stop or a terminate does not end such a wait.",
	HolderGone:        "No workflow that runs holds the lock, and Argo does not hand it on. A restart of Argo's controller rebuilds its locks. If it has just had one, the workflow may only wait under its parallelism.",
	LockBroken:        "Argo cannot give the lock to anyone: fix the semaphore's ConfigMap, or restart Argo's controller if the lock is poisoned.",
	QuotaFull:         "The quota will not have room by itself: finished pods fill it, or the request is larger than all of it. Raise it, or make room.",
	StillRefused:      "A pod or a volume claim has been refused for 15 minutes, and not by a quota: fix what the refusal names.",
	ParallelismUsedUp: "The workflow's daemons use up its parallelism, so no step can start: stop it, and submit it with a higher one.",
	NoController:      "No controller has taken the workflow: check its instance ID, and that Argo's controller runs and serves its namespace.",
	ArgoNotActing:     "Argo has not touched the workflow since its pod ended: check that Argo's controller runs, and read its log.",
	LabelledCompleted: "The workflow has not ended, but it is labelled completed, so Argo ignores it.",
	FinalizerStays:    "The workflow has been deleted, and nobody removes its finalizer: check the controller that owns it, or remove it.",
	NobodyCleansUp:    "A container has long outlived its step, or a pod has to make way, and nobody sees to it: check that podsweep runs, serves the pod and does not only observe.",
	NoProgress:        "Nothing of the workflow runs, and Argo has not changed it in over one of its 20-minute rounds: read the log of Argo's controller. A variable that cannot be resolved does this.",

	OneSignaller: "podsweep keeps Argo from signalling the container, so that it gets one TERM, in its turn.",
	ArgoMayEndIt: "podsweep cannot or may not end the container, so Argo may signal it again.",

	SidecarFailedStep: "The step's work succeeded, but this sidecar exited with an error after it was told to stop, so Argo fails the step.",
	PatchedPodDeleted: "Someone deleted the pod after podsweep had patched an image in it, and before Argo had recorded its result. So no later pod of this workflow is patched.",

	Kept:           "podGC keeps this pod.",
	ResultRecorded: "The step's result is recorded in its workflow.",
	PodGC:          "The workflow's podGC deletes this pod after its delay.",
	Retention:      "The pod is deleted when its retention period ends.",
	AgentIdle:      "This is an agent pod, and its workflow has completed.",
	WorkflowGone:   "The pod's workflow no longer exists.",
	HostLost:       "The pod is past its deletion deadline, and its node is gone or not Ready.",
	StepRestarting: "The pod failed before its work began, and Argo restarts the step once it is gone.",

	StepCutShort:    "The step that was waiting for it was cut short by its workflow's shutdown or deadline.",
	ParentRetried:   "podsweep had suspended the Job, and its workflow has been retried, or a later one has applied it.",
	LeftOnPurpose:   "The step that made it succeeded, or did not wait for it.",
	StepFailed:      "The step that was waiting for it failed by itself. podsweep stops only what a shutdown or a deadline has cut off.",
	StepUnknown:     "podsweep cannot tell which resource step made it, if any did, and so leaves it.",
	OwnersUnsound:   "Its owner references do not simply lead to this workflow, so podsweep leaves it.",
	StopOwnedOff:    "It was cut off, and runs on: see --stop-owned (Helm: config.stopOwned), podsweep/stop-owned and podsweep/stop.",
	OtherKind:       "It was cut off, but podsweep stops only Jobs and workflows.",
	InOtherHands:    "It was cut off, but somebody else has a say in whether it runs, so podsweep leaves it.",
	RetryNeedsChild: "It was cut off, but its step applies it by name: a retry of the parent would wait for this very child, and a shutdown cannot be undone.",
	JobsDenied:      "The workflow's Jobs may run on, as podsweep may not list Jobs: its operator has to grant that (Helm: rbac.stopOwned), or run podsweep stop wf/NAME --owned.",
	AlreadyHalted:   "It has been suspended, shut down or deleted, or has ended. Its pods may take their grace period, and a child runs its exit handlers.",

	StepWorking:          "The step has not ended.",
	RunsToItsEnd:         "The step or its workflow has ended, but Argo lets this pod's work run to its end, and so does podsweep.",
	NotRecorded:          "Argo has not recorded the step's result yet, or the wait container still runs.",
	NodesOffloaded:       "The workflow's nodes are offloaded to a database or cannot be read, so only the pod's containers and labels and the workflow's phase, shutdown and deadline count.",
	AwaitingPodEnd:       "podGC depends on how the pod ends.",
	AwaitingWorkflowEnd:  "The pod stays until its workflow has completed.",
	KeepRequested:        "podsweep/keep is set on the pod, its workflow or its namespace, or a key that podsweep does not understand: see the BadAnnotation Events.",
	ArgoMayDelete:        "podsweep/keep spares the pod only from podsweep. The workflow's podGC selects it, so Argo deletes it after its delay, unless Argo's cleanup is off or the pod was labelled completed before that fell due: take it out of podGC to keep it.",
	Terminating:          "The pod is being deleted.",
	Orphaned:             "The pod's workflow was deleted with --cascade=orphan, so the pod stays.",
	NoWorkflow:           "No workflow is known for the pod, so it is left to Kubernetes' garbage collector.",
	LeftToArgo:           "Argo reads and removes its artifact-GC pods itself.",
	GCOff:                "No stop is due, and pod GC is off.",
	StopOff:              "The step's work is done and containers are left, but stopping is off: see --stop (Helm: config.stop) and podsweep/stop.",
	OtherInstance:        "The pod belongs to another Argo instance.",
	NotArgoPod:           "Argo's controller did not make this pod.",
	NamespaceNotSelected: "The labels of the pod's namespace do not match --namespace-selector (Helm: config.namespaceSelector).",

	Paused:          "podsweep is paused until someone runs podsweep resume.",
	CapReached:      "Deletes have reached --max-deletes (Helm: config.maxDeletes), and wait until someone runs podsweep resume, with -n NAMESPACE for those that a team has asked for.",
	DeletionPaused:  "Deletion is paused until podsweep can read Argo's settings.",
	NamespaceUnread: "podsweep may not read the pod's Namespace, which may say to keep the pod: grant it get, list and watch on namespaces.",
}
