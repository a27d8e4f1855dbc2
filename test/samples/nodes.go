package samples

import (
	"encoding/json"
	"fmt"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/util/file"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// FanOut is the nodes that Argo records for a loop whose steps have all succeeded, each with an input and a log.
func FanOut(workflow string, steps int) wfv1.Nodes {
	owner := wfv1.Workflow{ObjectMeta: metav1.ObjectMeta{Name: workflow}}
	nodes := wfv1.Nodes{}
	for i := range steps {
		name := fmt.Sprintf("%s[0].work(%d:%d)", workflow, i, i)
		id, began := owner.NodeID(name), time.Date(2020, 1, 1, 0, 0, i, 0, time.UTC)
		log := wfv1.Artifact{Name: "main-logs", ArtifactLocation: wfv1.ArtifactLocation{S3: &wfv1.S3Artifact{Key: workflow + "/" + id + "/main.log"}}}
		nodes[id] = wfv1.NodeStatus{
			ID: id, Name: name, DisplayName: name[len(workflow+"[0]."):], Type: wfv1.NodeTypePod, Phase: wfv1.NodeSucceeded,
			TemplateName: "work", TemplateScope: "local/" + workflow, BoundaryID: workflow, HostNodeName: fmt.Sprint("node-", i%50),
			StartedAt: metav1.NewTime(began), FinishedAt: metav1.NewTime(began.Add(time.Duration(5+i%20) * time.Second)),
			Progress: "1/1", ResourcesDuration: wfv1.ResourcesDuration{"cpu": 1, "memory": wfv1.ResourceDuration(5 + i%20)}, TaskResultSynced: ptr.To(true),
			Inputs:  &wfv1.Inputs{Parameters: []wfv1.Parameter{{Name: "item", Value: wfv1.AnyStringPtr(i)}}},
			Outputs: &wfv1.Outputs{ExitCode: ptr.To("0"), Artifacts: wfv1.Artifacts{log}},
		}
	}
	return nodes
}

// Compressed is the value of status.compressedNodes, by Argo's own compressor.
func Compressed(nodes wfv1.Nodes) string {
	data, err := json.Marshal(nodes)
	if err != nil {
		panic(err)
	}
	return file.CompressEncodeString(string(data))
}
