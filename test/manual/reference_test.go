package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/test/metrics"
)

const root = "../../"

// constant is one that has a string literal for its value.
type constant struct {
	name, value string
	// doc is its own comment, and group that of its block.
	doc, group string
}

func constants(t *testing.T, path string) (found []constant) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	require.NoError(t, err)
	oneLine := func(comment *ast.CommentGroup) string { return strings.Join(strings.Fields(comment.Text()), " ") }
	for _, declaration := range file.Decls {
		block, ok := declaration.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST {
			continue
		}
		for _, spec := range block.Specs {
			spec, ok := spec.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			if !block.Lparen.IsValid() {
				spec.Doc = block.Doc
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				found = append(found, constant{spec.Names[0].Name, strings.Trim(literal.Value, `"`), oneLine(spec.Doc), oneLine(block.Doc)})
			}
		}
	}
	return found
}

func TestReferenceOfReasonsIsCurrent(t *testing.T) {
	page, group := Table("Reason", "Means"), ""
	for _, reason := range constants(t, root+"cleanup/policy/reason.go") {
		if reason.group != group {
			group = reason.group
			page += Row("**"+strings.TrimSuffix(group, ".")+"**", "")
		}
		message := policy.Reason(reason.value).Message()
		require.NotEmpty(t, message, reason.name)
		page += Row(Code(reason.value), message)
	}
	Check(t, root+"docs/reference/reasons.md", page)
}

// A key's row is the comment on its constant.
func TestReferenceOfAnnotationsIsCurrent(t *testing.T) {
	ours := regexp.MustCompile(`^(\w+\.)?podsweep/`)
	rows := map[string]string{}
	require.NoError(t, filepath.WalkDir(root+"cleanup", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		for _, key := range constants(t, path) {
			if !ours.MatchString(key.value) {
				continue
			}
			meaning, described := strings.CutPrefix(key.doc, key.name+" ")
			require.True(t, described, "%s: %s needs a comment for the manual", path, key.name)
			if strings.HasSuffix(key.value, "/") {
				key.value += "<container>"
			}
			rows[key.value] = Row(Code(key.value), Capital(meaning))
		}
		return nil
	}))
	page := Table("Key", "Meaning")
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		page += rows[key]
	}
	Check(t, root+"docs/reference/annotations.md", page)
}

func TestReferenceOfMetricsIsCurrent(t *testing.T) {
	declared, err := metrics.Declared()
	require.NoError(t, err)
	page := Table("Metric", "Labels", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		page += Row(Code(name), Code(declared[name].Labels...), declared[name].Help)
	}
	Check(t, root+"docs/reference/metrics.md", page)
}

func TestReferenceOfChartValuesIsCurrent(t *testing.T) {
	values, err := os.ReadFile(root + "charts/podsweep/values.yaml")
	require.NoError(t, err)
	page, parent := Table("Key", "Default", "Description"), ""
	for _, match := range regexp.MustCompile(`(?m)^(?:( *)# -- (.*)\n *)?(\w+): ?(.*)`).FindAllStringSubmatch(string(values), -1) {
		indent, description, key, value := match[1], match[2], match[3], Code(match[4])
		if indent == "" {
			parent = key
		} else {
			key = parent + "." + key
		}
		if value == "" {
			value = "See values.yaml"
		}
		if description != "" {
			page += Row(Code(key), value, description)
		}
	}
	Check(t, root+"charts/podsweep/README.md", page)
}
