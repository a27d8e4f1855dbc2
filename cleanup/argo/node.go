package argo

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
)

// maxNodesBytes bounds what a megabyte of gzip may expand to. Argo's own
// packer has no such bound, which is why it is not used here.
const maxNodesBytes = 64 << 20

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
}

func (n nodeDocument) ended() bool {
	return n.Type == wfv1.NodeTypePod && n.Phase.Completed() && !n.Daemoned
}

func endedNodes(nodes map[string]nodeDocument, completion map[string]bool) map[string]Node {
	ended := map[string]Node{}
	// Argo's own test is run on a status that holds one node at a time, as NodeStatus is large.
	status := wfv1.WorkflowStatus{TaskResultsCompletionStatus: completion, Nodes: wfv1.Nodes{}}
	for id, node := range nodes {
		if !node.ended() {
			continue
		}
		status.Nodes[id] = wfv1.NodeStatus{TaskResultSynced: node.TaskResultSynced}
		ended[id] = Node{Ended: true, Succeeded: node.Phase == wfv1.NodeSucceeded, Saved: !status.IsTaskResultIncomplete(id)}
		delete(status.Nodes, id)
	}
	return ended
}

// decompressNodes returns the nodes that have ended.
func decompressNodes(encoded string) (map[string]nodeDocument, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: unzipped, N: maxNodesBytes + 1}
	nodes, err := decodeNodes(limited)
	if limited.N == 0 {
		return nil, fmt.Errorf("larger than %d MiB when decompressed", maxNodesBytes>>20)
	}
	return nodes, err
}

// decodeNodes holds the text of one node at a time.
func decodeNodes(in io.Reader) (map[string]nodeDocument, error) {
	decoder := json.NewDecoder(fillingReader{in})
	if open, err := decoder.Token(); err != nil {
		return nil, err
	} else if open != json.Delim('{') {
		return nil, errors.New("not a JSON object")
	}
	nodes := map[string]nodeDocument{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var node nodeDocument
		if err := decoder.Decode(&node); err != nil {
			return nil, err
		}
		if id, _ := key.(string); node.ended() {
			nodes[id] = node
		} else {
			// Of two nodes with one ID, Argo goes by the last.
			delete(nodes, id)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	// gzip verifies its checksum only at the end of the stream.
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("more follows the JSON object"))
	}
	return nodes, nil
}

// fillingReader makes no short reads. After each read a json.Decoder scans a run of
// space from its start again, which takes quadratic time unless the reads grow with its buffer.
type fillingReader struct{ io.Reader }

func (r fillingReader) Read(buffer []byte) (filled int, err error) {
	// io.ReadFull would report the end of the stream in the same way as gzip does a truncated one.
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Reader.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}
