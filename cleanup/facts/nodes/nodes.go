// Package nodes reads from a workflow's status the nodes that bear on cleanup and those that it waits at, within fixed limits.
package nodes

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// largeBytes is the size of about forty nodes. Up to there, reading all of them costs less than keeping track of which are needed.
const largeBytes = 32 << 10

// Text is the fields of a status that hold its nodes, not yet decoded.
type Text struct {
	// Plain and Completion are JSON: status.nodes, and status.taskResultsCompletionStatus.
	Plain, Completion string
	Compressed        string
}

// Large is true if reading all of the nodes may cost much time or memory.
func (t Text) Large() bool { return t.Compressed != "" || len(t.Plain)+len(t.Completion) > largeBytes }

// Node is a workflow's node for one pod. The zero value is a node that has not ended.
type Node struct {
	// Ended is true when the phase is Succeeded, Failed or Error and the node is no live daemon.
	Ended     bool
	Succeeded bool
	// Saved is true when Argo expects no more outputs from the pod.
	Saved bool
	// PodDeleted is true when it ended because its pod was gone.
	PodDeleted bool
}

// Table is what was read. It is never changed once made.
type Table struct {
	// Ended holds the pod nodes that have ended, by ID.
	Ended map[string]Node
	// EndedAt says when, by the clock of Argo's controller, where that is known.
	EndedAt map[string]time.Time
	// AtWork holds the IDs of the pod nodes that are Running, and of the members of container sets.
	AtWork sets.Set[string]
	// Restarting holds the pods that Argo replaces once they are gone.
	Restarting []types.UID
	// Fault says why nothing could be read.
	Fault error
}

// Filter selects nodes by ID.
type Filter func(id []byte) bool

// All selects every node.
func All([]byte) bool { return true }

// Among selects some nodes. Unlike a call of Has, it makes no copy of each ID that it is asked about.
func Among(ids sets.Set[string]) Filter {
	return func(id []byte) bool {
		_, found := ids[string(id)]
		return found
	}
}

type document struct {
	Type             wfv1.NodeType  `json:"type"`
	Phase            wfv1.NodePhase `json:"phase"`
	PodDeleted       podDeleted     `json:"message"`
	Daemoned         bool           `json:"daemoned"`
	TaskResultSynced *bool          `json:"taskResultSynced"`
	RestartingPodUID types.UID      `json:"restartingPodUID"`
	FinishedAt       string         `json:"finishedAt"`
	BoundaryID       string         `json:"boundaryID"`
	PodIP            string         `json:"podIP"`
}

// podDeleted reads a node's message without keeping it, as that may be long.
type podDeleted bool

func (p *podDeleted) UnmarshalJSON(message []byte) error {
	*p = string(message) == `"pod deleted"`
	return nil
}

// ended goes by the enclosing template for a daemon, which alone has a podIP. Its own finishedAt is when it became ready.
func (d document) ended(all map[string]document) time.Time {
	if d.PodIP != "" {
		d = all[d.BoundaryID]
	}
	at, _ := time.Parse(time.RFC3339, d.FinishedAt)
	return at
}

// Read decodes the nodes that are wanted.
func (t Text) Read(wanted Filter) Table {
	// Of two nodes with one ID the last counts.
	documents := map[string]document{}
	if err := each(t, wanted, nil, func(id string, node *document) { documents[id] = *node }); err != nil {
		return Table{Fault: err}
	}
	completion, err := t.completion(wanted)
	if err != nil {
		return Table{Fault: fmt.Errorf("status.taskResultsCompletionStatus: %w", err)}
	}

	table := Table{Ended: map[string]Node{}}
	var atWork []string
	endedAt := map[string]time.Time{}
	// Argo's own test is run on a status that holds one node at a time, as NodeStatus is large.
	status := wfv1.WorkflowStatus{TaskResultsCompletionStatus: completion, Nodes: wfv1.Nodes{}}
	for id, node := range documents {
		switch pod := node.Type == wfv1.NodeTypePod; {
		case pod && node.Phase.Completed() && !node.Daemoned:
			status.Nodes[id] = wfv1.NodeStatus{TaskResultSynced: node.TaskResultSynced}
			table.Ended[id] = Node{Ended: true, Succeeded: node.Phase == wfv1.NodeSucceeded, Saved: !status.IsTaskResultIncomplete(id), PodDeleted: bool(node.PodDeleted)}
			if at := node.ended(documents); !at.IsZero() {
				endedAt[id] = at
			}
			delete(status.Nodes, id)
		case pod && node.Phase == wfv1.NodeRunning, node.Type == wfv1.NodeTypeContainer:
			atWork = append(atWork, id)
		case pod && node.Phase == wfv1.NodePending && node.RestartingPodUID != "":
			table.Restarting = append(table.Restarting, node.RestartingPodUID)
		}
	}
	if len(atWork) > 0 {
		table.AtWork = sets.New(atWork...)
	}
	if len(endedAt) > 0 {
		table.EndedAt = endedAt
	}
	return table
}

// Each decodes every node as a T, one at a time.
func Each[T any](t Text, take func(node *T)) error {
	return each(t, All, nil, func(_ string, node *T) { take(node) })
}

// each decodes as Argo does: plain nodes win, and only their fields are matched by case. It passes over a node whose text is not worth it.
func each[T any](t Text, wanted Filter, worth func(text []byte) bool, take func(id string, node *T)) error {
	decoding := func(unmarshal func([]byte, *T) error) func(string, []byte) error {
		return func(id string, text []byte) error {
			if worth != nil && !worth(text) {
				return nil
			}
			var node T
			err := unmarshal(text, &node)
			take(id, &node)
			return err
		}
	}
	anyPlain := false
	noting := func(id []byte) bool {
		anyPlain = true
		return wanted(id)
	}
	if err := eachPresent(t.Plain, noting, decoding(func(text []byte, node *T) error { return kjson.Unmarshal(text, node) })); err != nil {
		return fmt.Errorf("status.nodes: %w", err)
	}
	if anyPlain || t.Compressed == "" {
		return nil
	}

	text, err := decompress(t.Compressed)
	if err == nil {
		defer text.Close()
		err = eachWanted(text, wanted, decoding(func(text []byte, node *T) error { return json.Unmarshal(text, node) }))
	}
	if err != nil {
		return fmt.Errorf("status.compressedNodes: %w", err)
	}
	return nil
}

// completion returns nil if the field is absent.
func (t Text) completion(wanted Filter) (saved map[string]bool, _ error) {
	if present(t.Completion) {
		saved = map[string]bool{}
	}
	return saved, eachPresent(t.Completion, wanted, func(id string, text []byte) error {
		var done bool
		err := kjson.Unmarshal(text, &done)
		saved[id] = done
		return err
	})
}

func present(field string) bool { return field != "" && field != "null" }

func eachPresent(object string, wanted Filter, take func(id string, text []byte) error) error {
	if !present(object) {
		return nil
	}
	return eachWanted(strings.NewReader(object), wanted, take)
}
