//go:build compat

package compat

import (
	"encoding/json"
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
)

// schema is as much of a JSON schema as names values.
type schema struct {
	Ref         string `json:"$ref"`
	Definitions map[string]schema
	Properties  map[string]schema
	Items       *schema
	AllOf       []schema
	Enum        []json.RawMessage
}

// chartValues lists what the chart's schema allows. Helm refuses any other value.
func chartValues(t *testing.T) (lines []string) {
	data, err := os.ReadFile("../../charts/podsweep/values.schema.json")
	require.NoError(t, err)
	var root schema
	require.NoError(t, json.Unmarshal(data, &root))

	var walk func(at string, s schema)
	walk = func(at string, s schema) {
		if s.Ref != "" {
			walk(at, root.Definitions[path.Base(s.Ref)])
		}
		if s.Items != nil {
			walk(at+"[]", *s.Items)
		}
		for _, part := range s.AllOf {
			walk(at, part)
		}
		for _, choice := range s.Enum {
			lines = append(lines, at+" takes "+string(choice))
		}
		for key, property := range s.Properties {
			lines = append(lines, at+"."+key)
			walk(at+"."+key, property)
		}
	}
	walk("chart ", root)
	return lines
}
