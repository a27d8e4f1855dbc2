//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/podsweep/podsweep/test/cluster"
)

type chartObject struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Rules    []rbacv1.PolicyRule
	Data     map[string]string
	Spec     json.RawMessage
}

type chartObjects []chartObject

func (objects chartObjects) one(t *testing.T, kind, name string) chartObject {
	t.Helper()
	i := slices.IndexFunc(objects, func(o chartObject) bool { return o.Kind == kind && o.Metadata.Name == name })
	require.GreaterOrEqual(t, i, 0, "no %s %s", kind, name)
	return objects[i]
}

func templateChart(t *testing.T, chart string, flags ...string) cluster.Result {
	return runTool(t, "helm", append([]string{"template", chartRelease, chart, "--namespace", "argo", "--kube-version", "1.34.0"}, flags...)...)
}

func renderChart(t *testing.T, values ...string) chartObjects {
	t.Helper()
	return decodeChart(t, templateChart(t, chartDir, chartValues(values...)...))
}

func decodeChart(t *testing.T, rendered cluster.Result) (objects chartObjects) {
	t.Helper()
	require.NoError(t, rendered.Err())
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(rendered.Stdout)); ; {
		var object chartObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects = append(objects, object)
	}
}
