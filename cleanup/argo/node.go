package argo

import (
	"fmt"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Node is a workflow's node for one pod. The zero value is a node that has not ended.
type Node struct {
	// Ended is true when the phase is Succeeded, Failed or Error and the node is no live daemon.
	Ended     bool
	Succeeded bool
	// Saved is true when Argo expects no more outputs from the pod.
	Saved bool
}

type nodeDocument struct {
	Type             wfv1.NodeType  `json:"type"`
	Phase            wfv1.NodePhase `json:"phase"`
	Daemoned         bool           `json:"daemoned"`
	TaskResultSynced *bool          `json:"taskResultSynced"`
	RestartingPodUID types.UID      `json:"restartingPodUID"`
}

func (n nodeDocument) ended() bool {
	return n.Type == wfv1.NodeTypePod && n.Phase.Completed() && !n.Daemoned
}

func (n nodeDocument) atWork() bool {
	return n.Type == wfv1.NodeTypeContainer || (n.Type == wfv1.NodeTypePod && n.Phase == wfv1.NodeRunning)
}

func (n nodeDocument) restarting() bool {
	return n.Type == wfv1.NodeTypePod && n.Phase == wfv1.NodePending && n.RestartingPodUID != ""
}

func (n nodeDocument) matters() bool { return n.ended() || n.atWork() || n.restarting() }

// plainNodes keeps a fault in the nodes from spoiling the rest of the workflow.
type plainNodes struct {
	nodes map[string]nodeDocument
	err   error
}

func (p *plainNodes) UnmarshalJSON(data []byte) error {
	p.err = kjson.Unmarshal(data, &p.nodes)
	return nil
}

func (w *Workflow) readNodes(plain plainNodes, compressed string, completion map[string]bool) error {
	nodes, err := plain.nodes, plain.err
	if err != nil {
		return fmt.Errorf("status.nodes: %w", err)
	}
	if len(nodes) == 0 && compressed != "" {
		if nodes, err = decompressNodes(compressed); err != nil {
			return fmt.Errorf("status.compressedNodes: %w", err)
		}
	}

	w.Nodes = map[string]Node{}
	var atWork []string
	// Argo's own test is run on a status that holds one node at a time, as NodeStatus is large.
	status := wfv1.WorkflowStatus{TaskResultsCompletionStatus: completion, Nodes: wfv1.Nodes{}}
	for id, node := range nodes {
		switch {
		case node.ended():
			status.Nodes[id] = wfv1.NodeStatus{TaskResultSynced: node.TaskResultSynced}
			w.Nodes[id] = Node{Ended: true, Succeeded: node.Phase == wfv1.NodeSucceeded, Saved: !status.IsTaskResultIncomplete(id)}
			delete(status.Nodes, id)
		case node.atWork():
			atWork = append(atWork, id)
		case node.restarting():
			w.Restarting = append(w.Restarting, node.RestartingPodUID)
		}
	}
	if len(atWork) > 0 {
		w.atWork = sets.New(atWork...)
	}
	return nil
}
