package differential

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/test/cluster"
)

const maxPods = 24

// needs are matched against a workflow as JSON, because these fields occur at many depths.
var needs = []struct {
	reason  string
	pattern *regexp.Regexp
}{
	{"needs a volume provisioner", regexp.MustCompile(`"(volumeClaimTemplates|persistentVolumeClaim)":`)},
	{"needs the network", regexp.MustCompile(`"(git|gcs|oss|azure|hdfs|artifactory)":\{|\b(apt|apt-get|apk|pip|git) (add|clone|install|update)|curl [^"]*https://|hooks\.slack`)},
	{"needs a Secret, ConfigMap or database that it does not create", regexp.MustCompile(
		`"(secretKeyRef|secretName|configMapKeyRef|configMap|artifactRepositoryRef|imagePullSecrets|database)":`)},
	{"needs other cluster nodes", regexp.MustCompile(`"(nodeSelector|affinity|schedulerName|priorityClassName|hostPath)":`)},
	{"sets images or resources in a podSpecPatch", regexp.MustCompile(`"podSpecPatch":"(\\.|[^"\\])*(image|resources|\{\{)`)},
	{"waits for a person", regexp.MustCompile(`"suspend":(\{\}|true)`)},
	{"keeps a cache between runs", regexp.MustCompile(`"memoize":`)},
	{"needs a Service, a CRD or a program that has no stand-in", regexp.MustCompile(`\\nkind: (Service|TFJob|Route|SparkApplication)\b|kubectl logs`)},
}

// obstacle says why a workflow cannot run on the test cluster, if it cannot.
func obstacle(e *example) string {
	switch {
	case e.dangling, strings.Contains(e.id, "/lintfail/"), strings.Contains(e.id, "/malformed/"):
		return "is invalid on purpose, or refers to a template that does not ship"
	case e.recursive:
		return "is recursive"
	case e.pods == 0:
		return "has no pods"
	}
	text := e.text()
	for _, need := range needs {
		if need.pattern.MatchString(text) {
			return need.reason
		}
	}
	for _, t := range e.templates {
		if t.Data != nil || slices.ContainsFunc(inputArtifacts(t), comesFromOutside) || slices.ContainsFunc(t.Outputs.Artifacts, goesOutside) {
			return "needs the network"
		}
		for _, c := range containers(t) {
			if _, known := entrypoint(c.Image); !known {
				return "needs a Service, a CRD or a program that has no stand-in"
			}
		}
	}
	if slices.ContainsFunc(e.spec.Arguments.Artifacts, comesFromOutside) {
		return "needs the network"
	}
	if e.pods > maxPods {
		return "fans out to too many pods"
	}
	return ""
}

// text is all that a run can reach, as JSON.
func (s survey) text() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	for _, spec := range s.specs {
		own := *spec
		own.Templates = nil
		_ = encoder.Encode(own) // It came from JSON.
	}
	_ = encoder.Encode(s.templates) // Likewise.
	return text.String()
}

func inputArtifacts(t *wfv1.Template) wfv1.Artifacts {
	all := slices.Clone(t.Inputs.Artifacts)
	if t.DAG != nil {
		for _, task := range t.DAG.Tasks {
			all = append(all, task.Arguments.Artifacts...)
		}
	}
	for _, group := range t.Steps {
		for _, step := range group.Steps {
			all = append(all, step.Arguments.Artifacts...)
		}
	}
	return all
}

func comesFromOutside(a wfv1.Artifact) bool { return a.HTTP != nil || a.S3 != nil && !a.Optional }

func goesOutside(a wfv1.Artifact) bool {
	return a.HTTP != nil || a.S3 != nil && a.S3.Endpoint != "" && a.S3.Endpoint != cluster.S3Address
}
